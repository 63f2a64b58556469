"""Lay observations out as curves, on the simplest grid that stays small."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blockggm.errors import InputError
from blockggm.numerics.arrays import Floats, Ints

# A shared grid is quicker to smooth, and is used if it is at most this much longer.
_MOST_GROWTH = 2
# Padding is refused once an array is both this large and this many times its contents.
_LARGE, _MOST_PADDING = 50_000_000, 20
_DAY = 86_400


def run_starts(*columns: NDArray[Any]) -> Ints:
    """Return the first row, and each row in which any column differs from the row before."""
    changes = np.ones(len(columns[0]), dtype=bool)
    np.not_equal(columns[0][1:], columns[0][:-1], out=changes[1:])
    for column in columns[1:]:
        changes[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(changes)


def refuse_vast_padding(shape: tuple[int, ...], used: int) -> None:
    """Raise if an array of this shape would be both large and nearly all padding."""
    size = math.prod(map(int, shape))
    if size > max(_LARGE, _MOST_PADDING * used):
        raise InputError(
            f"These {used:,} values would be padded to {size:,} ({8 * size / 1e9:.1f} GB), because "
            "a few curves are far longer than the rest or most samples lack most variables. "
            "Check `sample` and `variable`, or shorten the longest curves."
        )


def rows_by_curve(curves: Ints, times: Floats, n_curves: int) -> tuple[Ints, Floats]:
    """Return the rows of each curve and their times, in order of time, with -1 where none is."""
    starts = run_starts(curves)
    if len(starts) <= n_curves and np.bincount(curves[starts]).max() == 1:
        rows = _consecutive_rows(curves[starts], starts, len(curves), n_curves)
    elif on_one_grid := _rows_on_one_grid(curves, times, n_curves):
        return on_one_grid
    else:
        order = np.argsort(curves)
        starts = run_starts(curves[order])
        places = _consecutive_rows(curves[order[starts]], starts, len(curves), n_curves)
        rows = np.where(places < 0, -1, order[places])
    padded = taken(times, rows)
    if not (padded[:, 1:] < padded[:, :-1]).any():
        return rows, padded
    by_time = np.argsort(padded, axis=1)
    return np.take_along_axis(rows, by_time, 1), np.take_along_axis(padded, by_time, 1)


def taken(values: Floats, rows: Ints) -> Floats:
    """Return the values in these rows, along the last axis, with NaN for the row -1."""
    result = values.take(rows, axis=-1)
    if rows.min() < 0:
        result[..., rows < 0] = np.nan
    return result


def _consecutive_rows(curves: Ints, starts: Ints, n_rows: int, n_curves: int) -> Ints:
    firsts, lengths = np.zeros((2, n_curves, 1), dtype=np.intp)
    firsts[curves, 0], lengths[curves, 0] = starts, np.diff(starts, append=n_rows)
    steps = np.arange(lengths.max())
    refuse_vast_padding((n_curves, len(steps)), used=n_rows)
    rows: Ints = firsts + steps
    if lengths.min() < len(steps):
        rows[steps >= lengths] = -1
    return rows


def _rows_on_one_grid(curves: Ints, times: Floats, n_curves: int) -> tuple[Ints, Floats] | None:
    """Place rows without sorting them, if the curves share most times and no row repeats."""
    import pandas as pd

    limit = _MOST_GROWTH * len(curves) // n_curves
    if len(np.unique(times[: 4 * limit])) > limit:
        return None
    places, grid = pd.factorize(times, size_hint=limit)
    if len(grid) > limit:
        return None
    order = np.argsort(grid)
    rows = np.full((n_curves, len(grid)), -1, dtype=np.min_scalar_type(-len(curves)))
    places += np.multiply(curves, len(grid), dtype=np.intp)
    rows.ravel()[places] = np.arange(len(curves), dtype=rows.dtype)
    if np.count_nonzero(rows >= 0) < len(curves):
        return None
    return rows.take(order, axis=1), np.broadcast_to(grid[order], rows.shape)


def simplest_grid(values: Floats, times: Floats) -> tuple[Floats, Floats]:
    """Return the curves on one grid, or else a grid per sample, or else a grid per curve.

    `times` has the shape (n_samples, 1 or n_variables, n_times).
    """
    if (times == times[0, 0]).all():
        return values, times[0, 0].copy()
    limit = _MOST_GROWTH * times.shape[2]
    grids = []
    for sample in times:
        grids.append(np.unique(sample[~np.isnan(sample)]))
        if len(grids[-1]) > limit:
            return values, times
    longest = max(map(len, grids))
    shared = np.unique(np.concatenate(grids))
    if len(shared) <= limit:
        return _moved(values, times, [shared] * len(times)), shared
    own = [np.pad(grid, (0, longest - len(grid)), constant_values=np.nan) for grid in grids]
    return _moved(values, times, own), np.array(own)


def _moved(values: Floats, times: Floats, grids: list[Floats]) -> Floats:
    """Put each sample's values at their places on its grid."""
    length = len(grids[0])
    moved = np.full((*values.shape[:2], length), np.nan)
    for old, new, when, grid in zip(values, moved, times, grids, strict=True):
        seen = ~np.isnan(old)
        places = np.broadcast_to(np.searchsorted(grid, when), old.shape)
        new[np.nonzero(seen)[0], places[seen]] = old[seen]
    return moved


def elapsed(dates: Floats, notes: list[str]) -> tuple[Floats, str]:
    """Turn seconds since 1970 into time since the start, in days or in seconds."""
    starts = np.nanmin(dates, axis=(1, 2), keepdims=True)
    spans = np.nanmax(dates, axis=(1, 2), keepdims=True) - starts
    # Samples that each cover little of the calendar were recorded one after another.
    apart = np.median(spans) < (np.nanmax(dates) - starts.min()) / 2
    # Seconds since 1970 are exact to a microsecond only.
    seconds: Floats = np.round(dates - (starts if apart else starts.min()), 6)
    in_days = np.nanmax(seconds) >= 2 * _DAY
    origin = "each sample's own first date" if apart else "the earliest date"
    notes.append(f"Times are {'days' if in_days else 'seconds'} since {origin}.")
    return (seconds / _DAY, "days") if in_days else (seconds, "s")
