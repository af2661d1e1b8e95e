"""From a name and parameters to an estimator."""

from typing import Any

from acclimate.errors import InputError
from acclimate.methods.base import Method
from acclimate.methods.table import METHODS


def make_method(name: str, **params: Any) -> Method:
    """The estimator registered as `name`, with `params` in place of its defaults.

    Parameters
    ----------
    name
        A name that `acclimate methods` lists, in any letter case.
    **params
        Values for the estimator's parameters.

    Examples
    --------
    >>> acclimate.make_method("tca", n_components=20)
    TCA(n_components=20)
    """
    entry = METHODS.get(name.lower()) if isinstance(name, str) else None
    if entry is None:
        raise InputError(f"There is no method named {name!r}. Use one of {', '.join(METHODS)}.")
    return set_known_params(entry.load()(**entry.preset), params)


def set_known_params(method: Method, params: dict[str, Any]) -> Method:
    known = method.get_params()
    for key in params:
        if key not in known:
            takes = ", ".join(method.get_params(deep=False))
            raise InputError(f"{method.name} has no parameter {key!r}. It takes {takes}.")
    return method.set_params(**params)
