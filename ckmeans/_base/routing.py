"""scikit-learn's metadata routing, by which a pipeline or a search learns who wants `sample_weight`.

Only scikit-learn, or a user of it, calls any of this, so it may be imported here.
"""

import inspect
from typing import Any, Self, TypeAlias

Request: TypeAlias = bool | str | None  # wanted or not; wanted under another name; or an error if it is passed

METHODS = "fit", "partial_fit", "predict", "transform", "score"
NOT_METADATA = "X", "y"


class MetadataRouting:
    def get_metadata_routing(self) -> Any:
        """What each method has asked for, as a `MetadataRequest`."""
        from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

        if hasattr(self, "_metadata_request"):
            return get_routing_for_object(self._metadata_request)
        requests = MetadataRequest(owner=type(self).__name__)
        for method in METHODS:
            for name in self._metadata_of(method):
                getattr(requests, method).add_request(param=name, alias=None)
        return requests

    def set_fit_request(self, **requests: Request) -> Self:
        """Say whether scikit-learn's metadata routing is to pass `sample_weight` to `fit`."""
        return self._set_request("fit", requests)

    def _set_request(self, method: str, wanted: dict[str, Request]) -> Self:
        from sklearn import get_config
        from sklearn.utils.metadata_routing import UNCHANGED

        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                f"set_{method}_request is only available when metadata routing is enabled: "
                "use sklearn.set_config(enable_metadata_routing=True)"
            )
        taken = self._metadata_of(method)
        if unknown := sorted(set(wanted) - set(taken)):
            raise TypeError(f"Unexpected args: {', '.join(unknown)}; {method} takes {', '.join(taken)}")
        requests = self.get_metadata_routing()
        for name, request in wanted.items():
            if request != UNCHANGED:
                getattr(requests, method).add_request(param=name, alias=request)
        self._metadata_request: Any = requests  # the name that `clone` copies
        return self

    def _metadata_of(self, method: str) -> list[str]:
        """From the signature, so that a subclass's further arguments are routed too."""
        if not hasattr(self, method):
            return []
        return [name for name in named_parameters(getattr(self, method)) if name not in NOT_METADATA]


def named_parameters(function: Any) -> dict[str, Any]:
    """The default of each parameter, leaving out `*args` and `**kwargs`."""
    parameters = inspect.signature(function).parameters.values()
    variadic = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD
    return {parameter.name: parameter.default for parameter in parameters if parameter.kind not in variadic}
