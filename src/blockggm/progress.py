"""Progress bars on standard error. Long loops call `track`, which is silent by default."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

_display: ContextVar[Progress | None] = ContextVar("display", default=None)


@contextmanager
def showing_progress(enabled: bool = True) -> Iterator[None]:
    """Draw a bar for each tracked loop that runs inside this block."""
    if not enabled or _display.get() is not None:
        yield
        return
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    display = progress.Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    # Before version 14.3, Rich prints an empty line on stopping even if it is disabled.
    with display if console.is_terminal else nullcontext():
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, advancing a bar if progress is being shown."""
    display = _display.get()
    if display is None:
        yield from items
        return
    task = display.add_task(description, total=total)
    try:
        for item in items:
            yield item
            display.advance(task)
    finally:
        display.remove_task(task)


def announce(message: str) -> None:
    """Print one line above the bars or, if there are none, log it."""
    display = _display.get()
    if display is None:
        logging.getLogger("blockggm").warning(message)
    else:
        display.console.print(message, markup=False, highlight=False)
