"""When in time an edge of curves lies."""

from typing import NamedTuple

import numpy as np

from blockggm.findings import Findings
from blockggm.numerics.arrays import Floats

# A window holds this share of the squared surface, in at most half the time that an even one needs.
_SHARE = 2 / 3
# A rhythm has less than this share of its power below so many cycles.
_SLOW_CYCLES, _SLOW_SHARE = 3, 0.05


class Course(NamedTuple):
    """An edge's size at each time of one of its variables. Its mean square is the weight's."""

    variable: str
    times: Floats
    sizes: Floats
    is_rhythm: bool

    @property
    def peak(self) -> float:
        return float(self.times[self.sizes.argmax()])

    @property
    def window(self) -> tuple[float, float] | None:
        """The shortest span that holds most of the edge, if there is a short one."""
        held = np.concatenate([[0], np.cumsum(self.sizes**2)])
        ends = np.searchsorted(held, held[:-1] + _SHARE * held[-1])
        lengths = np.where(ends < len(held), ends - np.arange(len(ends)), len(held))
        start = int(lengths.argmin())
        if not held[-1] or lengths[start] > _SHARE / 2 * len(self.times):
            return None
        return float(self.times[start]), float(self.times[ends[start] - 1])


def courses(result: Findings, source: str, target: str) -> tuple[Course, Course]:
    """Return the norms of the surface's rows and of its columns, on the scale of the weights."""
    groups = result.classes if len(result.matrices) > 1 else (None,)  # Signs must not cancel.
    surfaces = np.array([result.surface(source, target, group) for group in groups])
    weight = abs(result.graph.adjacency[tuple(result.index_of([source, target]))])
    assert result.times is not None
    return (
        _course(source, result.times, np.hstack(list(surfaces)), weight),
        _course(target, result.times, np.vstack(list(surfaces)).T, weight),
    )


def _course(variable: str, times: Floats, waves: Floats, weight: float) -> Course:
    power = (abs(np.fft.rfft(waves, axis=0)) ** 2).sum(axis=1)
    is_rhythm = bool(power[:_SLOW_CYCLES].sum() < _SLOW_SHARE * power.sum())
    if is_rhythm:  # The analytic signal, padded so that the start does not wrap round to the end.
        spectrum = np.fft.rfft(waves, 2 * len(times), axis=0)
        waves = abs(np.fft.ifft(spectrum, 2 * len(times), axis=0)[: len(times)])
    squares = (waves**2).sum(axis=1)
    return Course(variable, times, weight * np.sqrt(squares / (squares.mean() or 1)), is_rhythm)


def when(result: Findings, source: str, target: str) -> str:
    """Say in a sentence where the edge peaks, or that it has no window."""
    both, unit = courses(result, source, target), f" {result.time_unit}" * bool(result.time_unit)
    what = f"The {'change' if result.is_difference else 'connection'} between {source} and {target}"
    # A hundredth of the span is as exact as the grid.
    digits = max(int(np.ceil(-np.log10(np.ptp(both[0].times) / 100))), 0)
    peaks = [
        f"at {course.peak:.{digits}f}{unit} in {course.variable} (two thirds of it from "
        f"{window[0]:.{digits}f} to {window[1]:.{digits}f}{unit})"
        for course in both
        if (window := course.window)
    ]
    if not peaks:
        return f"{what} has no window: it is spread over the whole time."
    spread = "".join(f", and has no window in {c.variable}" for c in both if not c.window)
    return f"{what} peaks {' and '.join(peaks)}{spread}."
