"""Checked containers for what the models learn from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blockggm.errors import InputError, quoted
from blockggm.numerics.arrays import Floats, Mask
from blockggm.numerics.matrices import ROUNDING, checked_covariance
from blockggm.numerics.memory import require_memory

if TYPE_CHECKING:
    from scipy import sparse


class Table:
    """Samples of named variables.

    Parameters
    ----------
    values : array or SciPy sparse array of shape (n_samples, n_variables)
        NaN means "not observed". Sparse values are kept as `sparse_values`, and are made dense
        only if `values` is read.
    names : sequence of str, optional
        Defaults to x0, x1, ….
    """

    def __init__(self, values: ArrayLike, names: Iterable[Any] | None = None) -> None:
        self.sparse_values = _checked_sparse(values) if hasattr(values, "tocsr") else None
        if self.sparse_values is None:
            self.values = _checked_values(values, ("samples", "variables"))
        stored = self.values if self.sparse_values is None else self.sparse_values
        self.n_rows, self.names = stored.shape[0], _checked_names(names, stored.shape[1])
        _refuse_infinities(stored, self.names)

    @cached_property
    def values(self) -> Floats:
        assert self.sparse_values is not None
        what = f"Making {self.n_rows:,} samples of {len(self.names):,} variables dense"
        require_memory(16.0 * self.n_rows * len(self.names), what, "Keep fewer of either")
        dense: Floats = self.sparse_values.astype(float).toarray()
        return dense

    def __repr__(self) -> str:
        return f"Table({self.n_rows} samples, {len(self.names)} variables)"


class Curves:
    """Samples of named curves, with the times at which they were observed.

    Parameters
    ----------
    values : array of shape (n_samples, n_variables, n_times)
        NaN means "not observed", and pads curves that are shorter than the longest.
    names : sequence of str, optional
        Defaults to x0, x1, ….
    times : array, optional
        Of shape (n_times,) for one grid, (n_samples, n_times) for a grid per sample, or the shape
        of `values` for a grid per curve. A time may be NaN where its values are. Defaults to an
        even grid on [0, 1].
    time_unit : str, optional
        Such as "ms", for figures and reports.

    Examples
    --------
    >>> Curves(np.zeros((20, 2, 50)), names=["Fz", "Cz"], times=np.arange(50) / 250)
    Curves(20 samples, 2 variables, 50 times)
    """

    def __init__(
        self,
        values: ArrayLike,
        names: Iterable[Any] | None = None,
        times: ArrayLike | None = None,
        time_unit: str | None = None,
    ) -> None:
        self.values = _checked_values(values, ("samples", "variables", "times"))
        self.names = _checked_names(names, self.values.shape[1])
        self.n_rows = len(self.values)
        _refuse_infinities(self.values, self.names)
        self.times, self.time_unit = _checked_times(times, self.values), time_unit

    def __repr__(self) -> str:
        return "Curves({} samples, {} variables, {} times)".format(*self.values.shape)


class Recordings:
    """Multichannel series that share no time origin, such as resting fMRI or ongoing EEG.

    Parameters
    ----------
    series : list of arrays or data frames of shape (n_times, n_variables)
        One for each recording, of any length, with evenly spaced rows. NaN means "not observed",
        as in a scrubbed frame. Arrays in single or double precision are not copied. Frames are
        aligned by their columns. One array or frame alone is one recording.
    names : sequence of str, optional
        Defaults to the frames' columns, else to x0, x1, ….
    sampling_rate : float, optional
        Rows per second.

    Examples
    --------
    >>> Recordings([np.zeros((150, 2)), np.zeros((200, 2))], ["V1", "M1"], sampling_rate=0.5)
    Recordings(2 recordings, 2 variables, 150 to 200 times)
    """

    def __init__(
        self, series: Any, names: Iterable[Any] | None = None, sampling_rate: float | None = None
    ) -> None:
        given = [series] if len(getattr(series, "shape", ())) == 2 else list(series)
        if not given:
            raise InputError("There are no recordings. Give a list of (times, variables) arrays.")
        columns = getattr(given[0], "columns", None)
        self.series = [_checked_series(each, k, columns) for k, each in enumerate(given, 1)]
        self.names = _checked_names(columns if names is None else names, self.series[0].shape[1])
        for number, values in enumerate(self.series, 1):
            if values.shape[1] != len(self.names):
                raise InputError(
                    f"Recording {number} has shape {values.shape}, and the first has "
                    f"{self.series[0].shape}. Give each a row for each time, and the same columns."
                )
            _refuse_infinities(values, self.names, f"recording {number}, row")
        self.n_rows, self.sampling_rate = len(given), checked_rate(sampling_rate)

    def __repr__(self) -> str:
        lengths = sorted({len(values) for values in self.series})
        times = f"{lengths[0]}" + f" to {lengths[-1]}" * (len(lengths) > 1)
        return f"Recordings({self.n_rows} recordings, {len(self.names)} variables, {times} times)"


class Covariance:
    """A covariance or correlation matrix, with the number of samples behind it.

    Parameters
    ----------
    matrix : array or data frame of shape (n_variables, n_variables)
    n_samples : int
    names : sequence of str, optional
        Defaults to a data frame's columns, else to x0, x1, ….
    """

    def __init__(
        self, matrix: ArrayLike, n_samples: int, names: Iterable[Any] | None = None
    ) -> None:
        values = _checked_values(matrix, ("variables", "variables"))
        names = getattr(matrix, "columns", None) if names is None else names
        self.names = _checked_names(names, values.shape[1])
        self.matrix = checked_covariance(values, names=self.names)
        if not isinstance(n_samples, int | np.integer) or n_samples < 2:
            raise InputError(
                f"The covariance's sample size is {n_samples!r}. Give the number of samples that "
                "it was computed from, a whole number of at least 2."
            )
        self.n_samples, self.n_rows = int(n_samples), 0

    def __repr__(self) -> str:
        return f"Covariance({len(self.names)} variables, from {self.n_samples} samples)"


def as_floats(values: Any) -> Floats:
    """Return real numbers as an array in double precision, with NaN for masked entries."""
    if hasattr(values, "tocsr"):
        raise InputError("Only a table can be sparse. Pass a dense array, from X.toarray().")
    try:
        array = np.asarray(values)
        floats = array if array.dtype.kind == "c" else array.astype(np.float64, copy=False)
    except ValueError as error:
        raise InputError(f"The data must be numbers, in a regular array: {error}.") from error
    if floats.dtype.kind == "c":
        raise InputError("Complex data not supported. Pass the real part or the amplitude.")
    return np.where(values.mask, np.nan, floats) if np.ma.isMaskedArray(values) else floats


def refuse_covariance(values: Floats, file: str | None = None) -> None:
    """Raise if a table of samples is square and symmetric, or a triangle, as only a matrix is."""
    if values.ndim != 2 or not 2 <= len(values) == values.shape[1]:
        return
    diagonal = values.diagonal()
    if not (diagonal > 0).all() or (values == diagonal[0]).all():
        return
    scale = np.sqrt(diagonal)
    symmetric = (np.abs(values - values.T) <= np.outer(ROUNDING * scale, scale)).all()
    if symmetric or _is_triangle(~np.isnan(values)):
        remedy = "`covariance=N`" if file else "Covariance(matrix, n_samples)"
        raise InputError(
            f"{file or 'The data'} is square and symmetric, so it looks like a covariance or "
            f"correlation matrix, not samples. Give the number of samples behind it, with {remedy}."
        )


def _is_triangle(filled: Mask) -> bool:
    lower = np.tri(len(filled), dtype=bool)
    return len(filled) > 2 and any(np.array_equal(filled, half) for half in (lower, lower.T))


def _checked_values(values: ArrayLike, axes: tuple[str, ...]) -> Floats:
    array = as_floats(values)
    if array.ndim == len(axes) and array.shape[1] == 0:
        raise InputError(  # In the words of scikit-learn, whose checks look for them.
            f"The data has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required. "
            "Pass at least one variable."
        )
    if array.ndim != len(axes) or array.size == 0:
        raise InputError(
            f"The data has shape {array.shape}. Reshape your data to ({', '.join(axes)}), "
            "with at least one of each."
        )
    return array


def _checked_series(series: Any, number: int, columns: Any) -> NDArray[np.floating[Any]]:
    if columns is not None and list(own := getattr(series, "columns", columns)) != list(columns):
        if unshared := sorted(map(str, set(own) ^ set(columns))):
            raise InputError(
                f"Only one of recordings 1 and {number} has {quoted(unshared)}. Give all the same "
                "variables, with NaN for one that was not recorded."
            )
        series = series[list(columns)]
    is_single = isinstance(series, np.ndarray) and series.dtype == np.float32
    values = np.asarray(np.ma.filled(series, np.nan)) if is_single else as_floats(series)
    if values.ndim != 2 or not values.size:
        raise InputError(
            f"Recording {number} has shape {values.shape}. Give a list of arrays of shape (times, "
            "variables), with at least one of each."
        )
    return values


def checked_rate(rate: Any) -> float | None:
    if rate is not None and not (isinstance(rate, Real) and 0 < float(rate) < np.inf):
        raise InputError(f"`sampling_rate` is {rate!r}. Give the rows per second, above 0.")
    return None if rate is None else float(rate)


def _checked_names(names: Iterable[Any] | None, count: int) -> list[str]:
    if names is None:
        return [f"x{index}" for index in range(count)]
    texts = [str(name) for name in names]
    if len(texts) != count:
        raise InputError(f"There are {len(texts)} names for {count} variables. Give one for each.")
    repeated = [name for name, uses in Counter(texts).items() if uses > 1]
    if repeated:
        raise InputError(f"More than one variable is named {quoted(repeated)}. Rename or drop one.")
    return texts


def _checked_sparse(values: Any) -> sparse.csr_array:
    """Return one entry for each value that is not zero. The user's own arrays never change."""
    from scipy import sparse

    if values.ndim != 2 or 0 in values.shape or values.dtype.kind == "c":
        _checked_values(values.toarray(), ("samples", "variables"))
    entries = sparse.csr_array(values)
    if not (entries.has_canonical_format and entries.data.all()):
        entries = entries.copy()
        entries.sum_duplicates()
        entries.eliminate_zeros()
    return entries


def _refuse_infinities(values: Any, names: list[str], row: str = "sample") -> None:
    if np.isinf(values if isinstance(values, np.ndarray) else values.data).any():
        sample, variable = (own[0] for own in (abs(values) == np.inf).nonzero()[:2])
        raise InputError(
            f"Variable {names[variable]!r} has an infinite value in {row} {sample + 1}. "
            "Correct it, or mark it as missing."
        )


def _checked_times(times: ArrayLike | None, values: Floats) -> Floats:
    n_samples, _, n_times = values.shape
    if times is None:
        return np.linspace(0.0, 1.0, n_times)
    grid = np.asarray(times, dtype=np.float64)
    shapes = [(n_times,), (n_samples, n_times), values.shape]
    if grid.shape not in shapes:
        raise InputError(
            f"The times have shape {grid.shape}. Give them one of the shapes {shapes}."
        )
    unknown = ~np.isfinite(grid[:, None] if grid.ndim == 2 else grid)
    if unknown.any() and (unknown & ~np.isnan(values)).any():
        raise InputError("An observed value has no finite time. Give its time, or drop the value.")
    return grid
