"""The commands that list what there is: `methods`, `backbones` and `cache`."""

from typing import Annotated

from typer import Option

from acclimate.cli.printing import printable, show_table
from acclimate.report.findings import count


def methods() -> None:
    """List the methods, and when to use each."""
    from acclimate.methods.table import METHODS

    rows = ([n, e.use, e.labels, "yes" if "unknown" in e.takes else "no", e.cost] for n, e in METHODS.items())
    show_table(["Method", "When to use it", "Target labels", "Rejects", "Time"], rows)


def backbones() -> None:
    """List the backbones, and when to use each."""
    from acclimate.features.table import BACKBONES

    rows = [[name, entry.use, entry.width, entry.size, entry.licence] for name, entry in BACKBONES.items()]
    show_table(["Backbone", "When to use it", "Features", "Pixels", "Licence"], rows)
    print("\nAny Hugging Face id or local model folder also works.")


def cache(
    clear: Annotated[bool, Option("--clear", help="Remove all cached features, graphs and checkpoints.")] = False,
) -> None:
    """Show the cache's place and size, or clear it."""
    from acclimate.storage.cache import cache_folder, cached_files, size_limit, trim

    if clear:
        trim(0)
    sizes = {path: facts.st_size for path, facts in cached_files().items()}
    print(printable(f"{'Folder':<12} {cache_folder()}"))
    for kind in ("features", "graphs", "checkpoints"):
        own = [size for path, size in sizes.items() if path.parent.name == kind]
        print(f"{kind.capitalize():<12} {sum(own) / 1e6:,.1f} MB in {count(len(own), 'file')}")
    print(f"{'Limit':<12} {size_limit() / 1e9:g} GB, set by ACCLIMATE_CACHE_GB")
