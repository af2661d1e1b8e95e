"""Where and how a job runs, as against what it computes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Runtime:
    device: str = "auto"
    cache: bool = True
    progress: bool = False
    ray: str | None = None  # the address of a cluster that embeds the images, or "local"
    distributed: bool = False  # whether this is one of torchrun's processes, which share the job
    leads: bool = True  # whether it is the first of them, which writes the results

    @property
    def cluster(self) -> str | None:
        """This machine's cores need no Ray, which cannot be started without probing the clouds' metadata addresses."""
        return None if self.ray == "local" else self.ray or None
