"""Make Ctrl-C immediate."""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

from blockggm.progress import showing_progress


@contextmanager
def working(progress: bool = True) -> Iterator[None]:
    """Let Ctrl-C end the process outright, so nothing inside this block may write results.

    Python's own handler would wait for compiled code and for every thread to return.
    """
    logging.getLogger("blockggm").disabled = not progress
    previous = signal.getsignal(signal.SIGINT)
    if previous is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        with showing_progress(progress):
            if progress:  # The bars hide the cursor, and would have no chance to restore it.
                Console(stderr=True).show_cursor()
            yield
    finally:
        signal.signal(signal.SIGINT, previous)
