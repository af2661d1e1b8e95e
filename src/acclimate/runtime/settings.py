"""Where and how a job runs, as against what it computes."""

from collections.abc import Callable
from dataclasses import dataclass

from acclimate.runtime.memo import Memo, Value


@dataclass(frozen=True)
class Runtime:
    device: str = "auto"
    cache: bool = True
    progress: bool = False
    ray: str | None = None  # the address of a cluster that embeds the images, or "local"
    distributed: bool = False  # whether this is one of torchrun's processes, which share the job
    leads: bool = True  # whether it is the first of them, which writes the results
    memo: Memo | None = None  # for a job that is repeated on the same inputs with other labels

    def once(self, step: str, make: Callable[[], Value]) -> Value:
        """The result of a slow step that no label affects. A repeated job reuses it."""
        return make() if self.memo is None else self.memo.get(step, make)

    @property
    def cluster(self) -> str | None:
        """This machine's cores need no Ray, which cannot be started without probing the clouds' metadata addresses."""
        return None if self.ray == "local" else self.ray or None
