"""The table of methods. The command line, the docs and the shared tests all read it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import acclimate
from acclimate.errors import InputError

if TYPE_CHECKING:
    from acclimate.methods.base import Method


@dataclass(frozen=True)
class MethodEntry:
    class_name: str  # as exported by the package
    family: str  # its page under docs/methods
    use: str
    cost: str  # time, for n rows of d features in C classes
    reference: str
    preset: dict[str, Any] = field(default_factory=dict)


METHODS = {
    "auto": MethodEntry("AutoAdapt", "auto", "The default; needs no settings", "n^2", "ours"),
    "source-only": MethodEntry("SourceOnly", "auto", "No adaptation: the baseline to beat", "n d C", ""),
}


def make_method(name: str, **params: Any) -> "Method":
    """The estimator registered as `name`, with `params` in place of its defaults."""
    entry = METHODS.get(name.lower()) if isinstance(name, str) else None
    if entry is None:
        raise InputError(f"There is no method named {name!r}. Use one of {', '.join(METHODS)}.")
    return with_params(getattr(acclimate, entry.class_name)(**entry.preset), params)


def with_params(method: "Method", params: dict[str, Any]) -> "Method":
    known = method.get_params()
    for key in params:
        if key not in known:
            takes = ", ".join(method.get_params(deep=False))
            raise InputError(f"{method_name(method)} has no parameter {key!r}. It takes {takes}.")
    return method.set_params(**params)


def method_name(method: "Method") -> str:
    """The registered name whose class and preset fit this estimator best."""
    params = method.get_params(deep=False)
    names = [
        name
        for name, entry in METHODS.items()
        if entry.class_name == type(method).__name__ and entry.preset.items() <= params.items()
    ]
    return max(names, key=lambda name: len(METHODS[name].preset), default=type(method).__name__)
