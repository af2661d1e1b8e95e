"""The options of `adapt`, for Python and the command line alike."""

import functools
import inspect
import os
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ParamSpec, TypeVar

from acclimate.runtime.settings import Runtime

Keywords = ParamSpec("Keywords")
Gathered = TypeVar("Gathered")
Returned = TypeVar("Returned")


@dataclass(frozen=True, eq=False)
class Options:
    """`adapt` describes each."""

    source: Any
    target: Any
    _: KW_ONLY
    out: str | os.PathLike[str] | None = None
    classes: Any = None
    method: Any = "auto"
    preset: str | None = None
    params: dict[str, Any] | None = None
    backbone: Any = None
    finetune: bool = False
    labels: Any = None
    audit: Any = None
    target_accuracy: float | None = None
    unknown: str = "auto"
    bands: Any = None
    encoding: str | None = None
    device: str = "auto"
    precision: str = "auto"
    seed: int | None = None
    report: bool = True
    memory: bool = True
    cache: bool = True
    progress: bool = False
    ray: str | None = None
    distributed: bool = False

    @property
    def sources(self) -> list[Any]:
        return list(self.source) if isinstance(self.source, list | tuple) else [self.source]

    @property
    def runtime(self) -> Runtime:
        return Runtime(self.device, self.cache, self.progress, self.ray, self.distributed)


def called_with(
    options: Callable[Keywords, Gathered],
) -> Callable[[Callable[[Gathered], Returned]], Callable[Keywords, Returned]]:
    """Let a function of one options object be called with that object's fields."""

    def decorate(function: Callable[[Gathered], Returned]) -> Callable[Keywords, Returned]:
        @functools.wraps(function)
        def call(*arguments: Keywords.args, **keywords: Keywords.kwargs) -> Returned:
            return function(options(*arguments, **keywords))

        returned = inspect.signature(function).return_annotation
        vars(call)["__signature__"] = inspect.signature(options).replace(return_annotation=returned)
        return call

    return decorate
