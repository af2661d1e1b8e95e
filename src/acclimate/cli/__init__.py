"""The command line. A command parses, calls and prints, and loads nothing heavy until it runs."""

import io
import os
import sys
import warnings
from typing import Annotated

import typer
from typer import Option

from acclimate.cli import adapt, bench, compare, embed, evaluate, export, listings, match, predict, review, sort
from acclimate.cli.printing import say
from acclimate.errors import InputError, explained
from acclimate.runtime import process
from acclimate.version import __version__

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def main() -> None:
    process.prepare()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names may hold what the terminal cannot show.
    try:
        with warnings.catch_warnings(), explained("finish"):
            warnings.showwarning = lambda message, *_, **__: say(f"Note: {message}")
            try:
                app(prog_name="acclimate")
            finally:
                _flush_results()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def _flush_results() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python would try again as it exits.
        raise


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"acclimate {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Adapt an image classifier from a labelled source to an unlabelled target. Start with `acclimate demo`."""


_JOBS = adapt.adapt, review.review, predict.predict, sort.sort, export.export
_TOOLS = evaluate.evaluate, embed.embed, match.match, compare.compare, bench.bench
for _command in (*_JOBS, *_TOOLS, listings.methods, listings.backbones, listings.cache, adapt.demo):
    app.command()(_command)
