"""Progress on standard error: a bar in a terminal, an occasional line in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

_SECONDS_BETWEEN_LOG_LINES = 15


@contextmanager
def progress(title: str, total: int, unit: str, *, show: bool) -> Iterator[Callable[..., None]]:
    """Yield a function that takes how many more units are done, and how many turned out not to be needed."""
    if not show:
        yield lambda count, spared=0: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    console = Console(stderr=True, markup=False, highlight=False)
    columns = TextColumn(title, markup=False), BarColumn(), TextColumn("{task.description}")
    started = logged = time.monotonic()
    done = 0

    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task(f"0/{total}", total=total)

        def advance(count: int, spared: int = 0) -> None:
            nonlocal done, logged, total
            done, total = done + count, total - spared
            now = time.monotonic()
            rate = max(done, 1) / max(now - started, 1e-3)
            left = timedelta(seconds=round((total - done) / rate))
            state = f"{done}/{total}, {rate:.1f} {unit}/s, {left} left"
            bar.update(task, completed=done, total=total, description=state)
            due = done == total or now - logged > _SECONDS_BETWEEN_LOG_LINES
            if due and not console.is_terminal:
                console.print(f"{title}: {state}", soft_wrap=True)
                logged = now

        yield advance
