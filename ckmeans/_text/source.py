"""Find a sentence model's files: in a folder, in the hub's cache, or on the hub."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from .._support.extras import require
from .._support.progress import Progress
from .layout import TOKENIZER, WEIGHTS, Layout, bert_config, choose_files, files_in, first_line

HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w./-]*))?", re.ASCII)  # owner/name, and a revision
DIGEST = "@sha256:"  # between a folder and the digest of its files
DIGEST_DIGITS = 16  # it guards against a mistake, and not against a forger
LISTING_SECONDS = 20  # a network that drops packets would otherwise hang the call


class Source(NamedTuple):
    name: str  # on the hub, or the folder's path
    folder: Path
    layout: Layout
    commit: str | None = None  # on the hub

    def identity(self) -> str:
        if self.commit:
            return f"{self.name}@{self.commit}"
        return f"{self.folder}{DIGEST}{self.digest()}"

    def digest(self) -> str:
        whole = hashlib.sha256()
        for name in self.layout.names:
            with (self.folder / name).open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
        return whole.hexdigest()[:DIGEST_DIGITS]

    def unusable(self, reason: str) -> ValueError:
        return ValueError(f"cannot use the text model {self.name}: {reason}; name another sentence model")


def find_model(model: str, progress: Progress) -> Source:
    path, _, digest = model.partition(DIGEST)
    try:
        folder = Path(path).expanduser()
        if path and folder.is_dir():
            return _in_folder(folder.absolute(), digest)
    except (OSError, RuntimeError) as error:
        raise ValueError(f"cannot read the text model {path}: {first_line(error)}; check the path") from error
    if match := HUB_NAME.fullmatch(model):
        return _from_hub(require("huggingface_hub", "text"), match[1], match[2], progress)
    if digest:
        raise ValueError(f"the text model's folder {path} is gone; put it back there, or fit again")
    raise ValueError(
        f"the text model {model!r} is neither a folder nor a name on the Hugging Face hub; "
        "give a model's folder, or its name as owner/name"
    )


def _in_folder(folder: Path, digest: str) -> Source:
    source = Source(str(folder), folder, choose_files(files_in(folder), str(folder)))
    if digest and digest != source.digest():
        raise ValueError(f"the text model in {folder} has changed since the fit; put the old one back, or fit again")
    return source


def _from_hub(hub: ModuleType, name: str, revision: str | None, progress: Progress) -> Source:
    cached = _in_cache(hub, name, revision)
    with suppress(OSError):
        if cached and _receipt(hub, cached).exists():
            return cached
    try:
        listing = hub.model_info(name, revision=revision, timeout=LISTING_SECONDS)
    except Exception as error:  # the client's errors have no common base, and change with its HTTP library
        if cached:
            return cached
        raise _download_error(error, name, revision) from error
    layout = choose_files([file.rfilename for file in listing.siblings or []], name)
    if not cached or cached.commit != listing.sha or cached.layout != layout:
        progress(f"Downloading the text model {name}")
    folder = _download(hub, name, TOKENIZER, revision).parent  # named for its commit
    for file in layout.others:
        _download(hub, name, file, folder.name)
    if layout.network == WEIGHTS:
        bert_config(folder, name)  # which refuses what cannot be run, before the large file
    _download(hub, name, layout.network, folder.name)  # last, so that a download cut short is not taken for whole
    source = Source(name, folder, layout, folder.name)
    with suppress(OSError):
        _receipt(hub, source).touch()
    return source


def _download(hub: ModuleType, name: str, file: str, revision: str | None) -> Path:
    try:
        return Path(hub.hf_hub_download(name, file, revision=revision))
    except Exception as error:
        raise _download_error(error, name, revision) from error


def _in_cache(hub: ModuleType, name: str, revision: str | None) -> Source | None:
    with suppress(ValueError, OSError):
        tokenizer = hub.try_to_load_from_cache(name, TOKENIZER, revision=revision)
        if isinstance(tokenizer, str):
            folder = Path(tokenizer).parent
            return Source(name, folder, choose_files(files_in(folder), name), folder.name)
    return None


def _receipt(hub: ModuleType, source: Source) -> Path:
    """It says that the cache has all the files. Another program may have fetched the network without its settings."""
    folder = hub.cached_assets_path("ckmeans", source.name, str(source.commit))
    return Path(folder, Path(source.layout.network).name + ".complete")


def _download_error(error: Exception, name: str, revision: str | None) -> ValueError:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):  # the hub does not tell a private model from none
        model = f"{name}@{revision}" if revision else name
        return ValueError(
            f"there is no folder {model}, and the Hugging Face hub has no such text model or refuses it "
            f"(HTTP {status}); check the name, or set HF_TOKEN for a private model"
        )
    return ValueError(
        f"cannot download the text model {name}: {first_line(error)}; "
        "try again with a network and room on the disk, or give a folder that holds the model"
    )
