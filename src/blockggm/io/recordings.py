"""Turn what was read into recordings: series with a row for each step in time."""

from dataclasses import replace

import numpy as np

from blockggm.data.containers import Recordings
from blockggm.errors import InputError, counted, quoted
from blockggm.io.grids import refuse_vast_padding, simplest_grid
from blockggm.io.layout import Reading
from blockggm.io.parts import Part
from blockggm.numerics.arrays import Floats

# Written times are rounded, so a step may be off by this share.
_JITTER = 0.3


def as_series(part: Part) -> Part:
    """Return curves as recordings, with a row of NaN for each step that their times skip."""
    if part.times is None:
        return part
    values, times = simplest_grid(part.values, part.times)
    if times.ndim == 3:
        raise InputError(
            f"The variables of {part.source} were observed at different times, so they make no "
            "recording. Resample them to common times, or leave out `recordings`."
        )
    grids = np.broadcast_to(times, (len(values), times.shape[-1]))
    series = [_evenly(own.T, grid, part.source) for own, grid in zip(values, grids, strict=True)]
    return replace(part.with_series(series), times=None, dated=False)


def _evenly(values: Floats, times: Floats, source: str) -> Floats:
    seen = np.flatnonzero(~np.isnan(values).all(axis=1))
    if len(seen) < 2:
        return values[seen]
    seen = seen[np.argsort(times[seen])]
    steps = np.diff(times[seen])
    steps /= np.quantile(steps, 0.25, method="lower")
    if (uneven := (steps < 3) & (abs(steps - np.maximum(steps.round(), 1)) > _JITTER)).any():
        raise InputError(
            f"The times in {source} are uneven after {times[seen][uneven.argmax()]:g}, and a "
            "recording has one sampling rate. Resample it, or leave out `recordings`."
        )
    rows = np.concatenate([[0], steps.round().cumsum()]).astype(np.intp)
    refuse_vast_padding((rows[-1] + 1, values.shape[1]), used=values.size)
    series = np.full((rows[-1] + 1, values.shape[1]), np.nan)
    series[rows] = values[seen]
    return series


def recordings_of(part: Part, reading: Reading) -> Recordings:
    """Return the checked recordings, without the variables that none of them has."""
    assert part.series is not None
    empty = np.all([np.isnan(series).all(axis=0) for series in part.series], axis=0)
    if empty.any():
        names = quoted(np.array(part.names)[empty])
        reading.notes.append(f"Left out the column(s) of no values: {names}.")
    if not reading.layout.has_recordings:
        reading.notes.append(
            f"Read {counted(len(part.series), 'recording')}, with a row for each time. If they "
            "are all aligned to an event, give `curves=True`."
        )
    kept = part.with_variables(np.flatnonzero(~empty))
    return Recordings(kept.series, kept.names, reading.layout.sampling_rate)
