"""Progress on standard error: a bar in a terminal, and a line now and then in a CI log."""

import datetime
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

Item = TypeVar("Item")
_SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress(description: str, *, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the number of items just finished."""
    if total == 0 or not sys.stderr.isatty():
        yield _line_printer(description, total)
        return
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda count: bar.advance(task, count)


def _line_printer(description: str, total: int) -> Callable[[int], None]:
    started = printed = time.monotonic()
    done = 0

    def advance(count: int) -> None:
        nonlocal done, printed
        done += count
        now = time.monotonic()
        if now - printed < _SECONDS_BETWEEN_LINES and (done < total or now - started < 1):
            return
        printed = now
        left = datetime.timedelta(seconds=round((now - started) * (total - done) / done))
        ending = f"{left} left" if done < total else f"done in {now - started:.0f} s"
        print(f"{description}: {done}/{total}, {ending}", file=sys.stderr, flush=True)

    return advance


def track(items: Sequence[Item], description: str) -> Iterator[Item]:
    with progress(description, total=len(items)) as advance:
        for item in items:
            yield item
            advance(1)
