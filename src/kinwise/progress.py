"""Progress bars on standard error, drawn only on a terminal and only once work has proved slow."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

Item = TypeVar("Item")

PATIENCE_SECONDS = 0.5


def track(items: Iterable[Item], description: str) -> Iterator[Item]:
    """Yield `items`, under a bar once they have taken a noticeable time."""
    total = len(items) if isinstance(items, Sized) else None
    remaining, started = iter(items), time.monotonic()
    for done, item in enumerate(remaining, 1):
        yield item
        if time.monotonic() - started > PATIENCE_SECONDS and sys.stderr and sys.stderr.isatty():
            yield from _under_bar(remaining, description, done, total)


def _under_bar(items: Iterator[Item], description: str, done: int, total: int | None) -> Iterator[Item]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total=total, completed=done, description=description)
