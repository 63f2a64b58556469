"""Time both sides of a comparison, each at its loosest tolerance that is accurate enough."""

import time
from collections.abc import Callable, Iterable
from typing import Any

_ENOUGH_SECONDS = 1.0
_MOST_RUNS = 7


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    """Return the time of one run, and its result."""
    start = time.perf_counter()
    result = run()
    return time.perf_counter() - start, result


def best_time(run: Callable[[], Any], first: float | None = None) -> float:
    """Return the least time over several runs; a slow function runs only once."""
    times = [timed(run)[0] if first is None else first]
    while len(times) < _MOST_RUNS and sum(times) < _ENOUGH_SECONDS:
        times.append(timed(run)[0])
    return min(times)


def time_at_accuracy(
    solve: Callable[[float], Any], tolerances: Iterable[float], accurate: Callable[[Any], bool]
) -> float:
    """Time `solve` at the first tolerance whose result is accurate; infinite if none is."""
    for tolerance in tolerances:
        seconds, result = timed(lambda tolerance=tolerance: solve(tolerance))
        if accurate(result):
            # After the check, BLAS's idle threads keep a core busy for about a tenth of a second.
            time.sleep(0.25)
            return best_time(lambda tolerance=tolerance: solve(tolerance), seconds)
    return float("inf")
