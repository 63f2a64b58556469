"""One recording's correlations, or its coherencies in a band, a chunk of its rows at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from blockggm.numerics.arrays import Floats, Mask

Matrices: TypeAlias = NDArray[Any]  # real, or complex for a band

_CHUNK = 4096
_BINS = 8
# Neighbouring frequencies of a Hann window, and windows that overlap by half, share this much.
_HANN_REDUNDANCY = 2.05
_FEWEST_ROWS = 4
_MOST_LAGS, _MOST_CHANNELS = 200, 32
# A spread below this share of the values' size is rounding error.
_FLAT = 1e-12


class Moments(NamedTuple):
    """`matrices` are those of consecutive pieces, whose mean has a unit diagonal.

    Together they are `worth` so many independent observations.
    """

    matrices: Matrices
    worth: float
    log_variances: Floats
    is_absent: Mask
    n_gaps: int


class Prewhitened:
    """Each channel's innovations under its own AR(1) model. A gap gives NaN."""

    def __init__(self, series: Floats, shares_filter: bool) -> None:
        self._series, self.n_rows, p = series, len(series) - 1, series.shape[1]
        chunks = [slice(first, first + _CHUNK) for first in range(0, len(series), _CHUNK)]
        self.counts = np.sum([(~np.isnan(series[own])).sum(axis=0) for own in chunks], axis=0)
        totals = np.sum([np.nansum(series[own], axis=0, dtype=float) for own in chunks], axis=0)
        self._means, squares, lagged = totals / self.counts.clip(1), np.zeros(p), np.zeros(p)
        for own in chunks:
            rows = np.nan_to_num(series[own.start : own.stop + 1] - self._means, copy=False)
            squares += np.einsum("tj,tj->j", rows[:_CHUNK], rows[:_CHUNK])
            lagged += np.einsum("tj,tj->j", rows[1:], rows[:-1])
        self.variances = squares / self.counts.clip(1)
        self.is_absent = (self.variances <= (_FLAT * self._means) ** 2) | (
            self.counts < max(self.counts.max() / 2, _FEWEST_ROWS)
        )
        self._slopes = lagged / np.where(self.is_absent, np.inf, squares)
        if shares_filter:  # Filters that differ would shift the phases between the channels.
            self._slopes = self._slopes.sum() / max(np.count_nonzero(~self.is_absent), 1)

    def rows(self, first: int, stop: int) -> Floats:
        centred = self._series[first : stop + 1] - self._means
        innovations: Floats = centred[1:] - self._slopes * centred[:-1]
        innovations[:, self.is_absent] = 0
        return innovations

    def design_effect(self) -> float:
        """Return how many rows are worth one for a correlation, by Bartlett's formula."""
        from scipy import fft

        channels = np.flatnonzero(~self.is_absent)
        rows = np.nan_to_num(
            self.rows(0, 2 * _CHUNK)[:, channels[:: -(-len(channels) // _MOST_CHANNELS)]]
        )
        size = fft.next_fast_len(2 * len(rows), real=True)
        power = np.abs(fft.rfft(rows / np.sqrt((rows**2).sum(axis=0) + 1e-300), size, axis=0)) ** 2
        lags = fft.irfft(power, size, axis=0)[1 : min(len(rows) // 4, _MOST_LAGS) + 1]
        count = rows.shape[1]
        # A channel's product with itself would add its sampling noise.
        shared = (lags.sum(axis=1) ** 2 - (lags**2).sum(axis=1)).sum() / max(count * (count - 1), 1)
        return max(1 + 2 * float(shared), 1)


def window_length(band: tuple[float, float]) -> int:
    """`band` is in cycles per row."""
    return int(np.ceil(_BINS / (band[1] - band[0])))


def moments_of(
    series: Floats, band: tuple[float, float] | None, most_pieces: int
) -> Moments | None:
    """Return None if the recording is too short, or has fewer than two channels that vary."""
    white, p = Prewhitened(series, band is not None), series.shape[1]
    if np.count_nonzero(~white.is_absent) < 2:
        return None
    length = min(window_length(band), white.n_rows) if band else 1
    hop = max(length // 2, 1)
    n_windows = (white.n_rows - length) // hop + 1
    n_pieces = np.clip(n_windows // (1 if band else _FEWEST_ROWS), 1, most_pieces)
    edges = np.linspace(0, n_windows, n_pieces + 1).astype(int)
    has_gaps = (white.counts[~white.is_absent] < len(series)).any()
    sums, together = np.zeros((n_pieces, p, p), complex if band else float), np.zeros((p, p))
    n_observations = n_rows = 0
    for piece, first, stop in _chunks(edges, max(_CHUNK // length, 1)):
        rows = white.rows(first * hop, (stop - 1) * hop + length)
        if has_gaps:
            observed = (~np.isnan(rows)).astype(np.float32)
            together, n_rows = together + observed.T @ observed, n_rows + len(rows)
            np.nan_to_num(rows, copy=False)
        observations = _fourier_terms(rows, length, hop, band) if band else rows
        sums[piece] += observations.T @ (observations.conj() if band else observations)
        n_observations += len(observations)
    powers = np.einsum("kjj->j", sums).real
    is_absent = white.is_absent | (powers <= 0)
    if np.count_nonzero(~is_absent) < 2:
        return None
    worth = n_observations / (_HANN_REDUNDANCY if band else white.design_effect())
    scale = np.where(is_absent, 0, np.maximum(powers, 1e-300) ** -0.5)
    sums *= np.outer(scale, scale) * (n_windows / np.diff(edges))[:, None, None]
    if has_gaps:
        own = np.sqrt(together.diagonal())
        sums *= np.outer(own, own) / np.maximum(together, np.outer(own, own) / 2 + 1e-9)
        worth *= together[np.ix_(~is_absent, ~is_absent)].mean() / n_rows
    variances = np.where(is_absent, np.nan, powers / n_observations if band else white.variances)
    n_gaps = int((len(series) - white.counts)[~is_absent].sum())
    return Moments(sums, max(worth, 1), np.log(variances), is_absent, n_gaps)


def _chunks(edges: NDArray[Any], most: int) -> Iterator[tuple[int, int, int]]:
    for piece in range(len(edges) - 1):
        for first in range(edges[piece], edges[piece + 1], most):
            yield piece, first, min(first + most, edges[piece + 1])


def _fourier_terms(rows: Floats, length: int, hop: int, band: tuple[float, float]) -> Matrices:
    """Return a row for each of Welch's windows at each frequency in the band."""
    from scipy import fft

    frequencies = fft.rfftfreq(length)
    inside = (frequencies >= band[0]) & (frequencies <= band[1]) & (frequencies % 0.5 > 0)
    taper = np.hanning(length + 1)[:-1] / np.sqrt(length)
    terms = fft.rfft(sliding_window_view(rows, length, axis=0)[::hop] * taper)[..., inside]
    flat: Matrices = terms.transpose(0, 2, 1).reshape(-1, rows.shape[1])
    return flat
