"""Import the optional libraries on use."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """If an import in the block fails, say in one line which extra brings it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(
            f"{error.name} is not installed; it comes with the '{extra}' extra: pip install '.[{extra}]' in a checkout"
        ) from None


def require(module: str, extra: str) -> ModuleType:
    with needing(extra):
        return import_module(module)
