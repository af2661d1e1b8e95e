"""`acclimate review`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from acclimate.cli.arguments import Device, MovedBackbone
from acclimate.cli.printing import say
from acclimate.report.findings import count


def review(
    run: Annotated[Path, Argument(metavar="RUN", help="The folder that adapt wrote.")],
    port: Annotated[int | None, Option(metavar="N", help="The port on 127.0.0.1.  [default: any free one]")] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    source: Annotated[list[Path] | None, Option(metavar="PATH", help="The source, if it moved; repeatable.")] = None,
    target: Annotated[Path | None, Option(metavar="PATH", help="The target, if it moved.")] = None,
    images: Annotated[Path | None, Option(metavar="DIR", help="The pictures of a target feature file.")] = None,
    source_images: Annotated[Path | None, Option(metavar="DIR", help="Those of a source feature file.")] = None,
    backbone: MovedBackbone = None,
    device: Device = "auto",
) -> None:
    """See a run's labels in a local page, correct them, and write the results again."""
    from acclimate.reviewing import server

    page = server.review(
        run,
        port=port,
        browser=not no_browser,
        source=source or None,
        target=target,
        images=images,
        source_images=source_images,
        backbone=backbone,
        device=device,
        wait=False,
    )
    say(f"Each answer is saved at once to {page.answers}. Press Ctrl-C to stop.")
    page.wait()
    if page.n_unwritten:
        say(f"The results lack {count(page.n_unwritten, 'saved answer')}. Review again, and press Write results.")
