"""The samples of one file, and how several files' samples become one set."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from blockggm.data.names import Texts, positions
from blockggm.errors import InputError, quoted
from blockggm.io.grids import refuse_vast_padding
from blockggm.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    from blockggm.io.formats.sheet import Sheet


@dataclass(frozen=True)
class Part:
    """Samples that are read but not yet checked.

    `times` is None for a table, and of shape (n_samples, 1 or n_variables, n_times) for curves.
    If `dated`, it counts seconds since 1970. `annotations` has a row for each sample.
    Recordings are not padded: they are in `series`, and `values` has no times.
    """

    source: str
    values: Floats
    names: list[str]
    times: Floats | None = None
    dated: bool = False
    ids: Texts | None = None
    labels: Texts | None = None
    subjects: Texts | None = None
    covariates: dict[str, NDArray[Any]] = field(default_factory=dict)
    annotations: "Sheet | None" = None
    series: list[Floats] | None = None
    time_unit: str | None = None

    @property
    def is_sparse(self) -> bool:
        """A table's `values` may be a SciPy sparse array."""
        return not isinstance(self.values, np.ndarray)

    def with_series(self, series: list[Floats]) -> "Part":
        """Return these recordings, of the same variables."""
        return replace(self, values=np.empty((len(series), len(self.names), 0)), series=series)

    def with_variables(self, kept: Ints | list[int]) -> "Part":
        """Return these variables, in this order."""
        if np.array_equal(kept, np.arange(len(self.names))):
            return self
        times = self.times
        if times is not None and times.shape[1] > 1:
            times = times[:, kept]
        names = [self.names[index] for index in kept]
        series = self.series and [each[:, kept] for each in self.series]
        return replace(self, values=self.values[:, kept], names=names, times=times, series=series)


def stacked(parts: Sequence[Part]) -> Part:
    """Return the samples of all the parts, with variables in the order of the first."""
    first = parts[0]
    if len(parts) == 1:
        return first
    parts = [_aligned(part, first) for part in parts]
    times = [part.times for part in parts if part.times is not None]
    return replace(
        first,
        values=_stacked_values(parts),
        times=_padded(times) if times else None,
        series=first.series and [each for part in parts for each in part.series or ()],
        ids=_joined([part.ids for part in parts]),
        labels=_joined([part.labels for part in parts]),
        subjects=_joined([part.subjects for part in parts]),
        covariates={
            name: np.concatenate([part.covariates[name] for part in parts])
            for name in first.covariates
        },
    )


def _stacked_values(parts: Sequence[Part]) -> Any:
    values: list[Any] = [part.values for part in parts]
    if not any(part.is_sparse for part in parts):
        return _padded(values)
    from scipy import sparse

    return sparse.vstack([sparse.csr_array(own) for own in values], format="csr")


def _aligned(part: Part, first: Part) -> Part:
    if _kind(part) != _kind(first):
        raise InputError(
            f"{first.source} holds {_kind(first)} but {part.source} holds {_kind(part)}. "
            "Give files of one kind."
        )
    if unshared := sorted(part.covariates.keys() ^ first.covariates.keys()):
        raise InputError(
            f"Only one of {first.source} and {part.source} has {quoted(unshared)}. Add the column."
        )
    if part.names == first.names:
        return part
    _places(part, within=first)
    return part.with_variables(_places(first, within=part))


def _places(part: Part, within: Part) -> list[int]:
    places = positions(part.names, within.names)
    if extra := [name for name, place in zip(part.names, places, strict=True) if place is None]:
        raise InputError(
            f"{part.source} has values for {quoted(extra)} but {within.source} has none. "
            "Give both the same variables, or choose shared ones with `columns` or `drop`."
        )
    return [place for place in places if place is not None]


def _kind(part: Part) -> str:
    if part.times is None:
        return "a table" if part.series is None else "a series without times"
    return "curves over dates" if part.dated else "curves"


def _padded(arrays: list[Floats]) -> Floats:
    """Concatenate samples, filling the ends of shorter curves with NaN."""
    if arrays[0].ndim == 2:
        return np.concatenate(arrays)
    _, width, length = np.max([array.shape for array in arrays], axis=0)
    ends = np.cumsum([len(array) for array in arrays])
    refuse_vast_padding((ends[-1], width, length), used=sum(array.size for array in arrays))
    whole = np.full((ends[-1], width, length), np.nan)
    for array, end in zip(arrays, ends, strict=True):
        whole[end - len(array) : end, :, : array.shape[2]] = array
    return whole


def _joined(texts: list[Texts | None]) -> Texts | None:
    known = [text for text in texts if text is not None]
    return np.concatenate(known) if len(known) == len(texts) else None
