"""A method's parameters are annotated attributes. Each annotation says which values `fit` accepts."""

import inspect
from dataclasses import dataclass, fields
from math import inf
from numbers import Integral, Real
from types import NoneType
from typing import Annotated, Any, Literal, TypeVar, dataclass_transform, get_args, get_origin

from acclimate.errors import InputError, check_choice
from acclimate.methods.docstrings import with_inherited_entries

Class = TypeVar("Class")


@dataclass(frozen=True)
class Bounds:
    low: float
    high: float = inf
    whole: bool = False
    above: bool = False  # leaves out `low` itself

    def check(self, name: str, value: Any) -> None:
        right_type = isinstance(value, Integral if self.whole else Real) and not isinstance(value, bool)
        if not (right_type and self.low <= value <= self.high and value < inf) or (self.above and value == self.low):
            span = f"{'above' if self.above else 'of at least'} {self.low}" + f" and at most {self.high}" * (
                self.high < inf
            )
            raise InputError(f"{name} is {value!r}; use a {'whole' if self.whole else 'finite'} number {span}.")


COUNT, SEED = Bounds(1, whole=True), Bounds(0, 2**32 - 1, whole=True)
Count = Annotated[int, COUNT]
Whole = Annotated[int, Bounds(0, whole=True)]
TwoOrMore = Annotated[int, Bounds(2, whole=True)]
Positive = Annotated[float, Bounds(0, above=True)]
NonNegative = Annotated[float, Bounds(0)]
Share = Annotated[float, Bounds(0, 1)]
UnknownMode = Literal["auto", "yes", "no"]


@dataclass_transform(eq_default=False)
def with_parameters(cls: type[Class]) -> type[Class]:
    """Make the annotated attributes a constructor that only stores them, as scikit-learn requires."""
    written = cls.__doc__
    method: Any = dataclass(eq=False, repr=False)(cls)
    method._written_doc = written
    method.__doc__ = with_inherited_entries(method, list(inspect.signature(method).parameters))
    return method


def check_parameters(method: Any) -> None:
    for field in fields(method):
        value, kind = getattr(method, field.name), field.type
        if NoneType in get_args(kind):
            kind = None if value is None else get_args(kind)[0]
        if kind is bool or get_origin(kind) is Literal:  # Unchecked, the text "no" would count as true.
            check_choice(field.name, value, get_args(kind) or (True, False))
        elif get_origin(kind) is Annotated:
            get_args(kind)[1].check(field.name, value)
