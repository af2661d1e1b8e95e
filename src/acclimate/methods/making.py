"""From a name and parameters, or from a user's own estimator, to one of our estimators."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from sklearn.base import clone

from acclimate.errors import InputError, cause, check_choice
from acclimate.methods.base import Method
from acclimate.methods.foreign import Foreign
from acclimate.methods.table import METHODS


def make_method(name: str, *, preset: str | None = None, **params: Any) -> Method:
    """The estimator registered as `name`, with `params` in place of its defaults.

    Parameters
    ----------
    name
        A name that `acclimate methods` lists, in any letter case.
    preset
        "paper" starts from the settings of the method's paper. tclr, lmllc, fda, mmf and two-stream have one.
    **params
        Values for the estimator's parameters.

    Examples
    --------
    >>> acclimate.make_method("tca", n_components=20)
    TCA(n_components=20)
    >>> acclimate.make_method("mmf", preset="paper")
    MMF(preprocess='unit', shared=False)
    """
    entry = METHODS.get(name.lower()) if isinstance(name, str) else None
    if entry is None:
        raise InputError(f"There is no method named {name!r}. Use one of {', '.join(METHODS)}.")
    check_preset(preset, [name])
    return set_known_params(entry.load()(**entry.fixed), ((preset and entry.paper) or {}) | params)


def has_preset(method: Any) -> bool:
    return isinstance(method, str) and method.lower() in METHODS and METHODS[method.lower()].paper is not None


def check_preset(preset: str | None, methods: list[Any]) -> None:
    if preset is None:
        return
    check_choice("preset", preset, ("paper",))
    if not any(map(has_preset, methods)):
        raise InputError(f"Only {', '.join(filter(has_preset, METHODS))} have a preset, when given by name.")


def preset_for_images(method: Method, own_params: Mapping[str, Any]) -> dict[str, Any]:
    """The paper's settings that need the images, less those that the user set."""
    return {key: value for key, value in METHODS[method.name].paper_on_images.items() if key not in own_params}


def as_method(method: Any, preset: str | None = None) -> Method:
    """A new, unfitted estimator from a name, one of ours, or any other with skada's convention."""
    check_preset(preset, [method])
    if isinstance(method, Method):
        return clone(method)
    return Foreign(method) if hasattr(method, "fit") else make_method(method, preset=preset)


def by_name(methods: Any) -> dict[str, Any]:
    """Names and estimators, alone, in a list or under names of their own. This alone imports `module:Class`."""
    if isinstance(methods, Mapping):
        return {str(name): _found(method) for name, method in methods.items()}
    named: dict[str, Any] = {}
    for method in methods if isinstance(methods, list | tuple) else [methods]:
        found = _found(method)
        name = method.rpartition(":")[2] if isinstance(method, str) else as_method(found).name
        if name in named:
            raise InputError(f"Two of the methods are called {name}. In Python, give a dict that names each.")
        named[name] = found
    return named


def set_known_params(method: Method, params: dict[str, Any]) -> Method:
    known = method.get_params()
    for key in params:
        if key not in known:
            takes = ", ".join(known if isinstance(method, Foreign) else method.get_params(deep=False))
            raise InputError(f"{method.name} has no parameter {key!r}. It takes {takes}.")
    return method.set_params(**params)


def _found(method: Any) -> Any:
    """A class, or a function that makes an estimator, is called with no arguments."""
    found = method
    if isinstance(method, str):
        if ":" not in method:
            return method
        try:
            found = resolve_name(method)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"Cannot import {method}: {cause(error)}. Write it as package.module:Class.") from error
    if isinstance(found, type) or (callable(found) and not hasattr(found, "fit")):
        found = found()
    if not (hasattr(found, "fit") and hasattr(found, "predict")):
        raise InputError(f"{method!r} is no estimator. Give a method's name, or something with fit and predict.")
    return found
