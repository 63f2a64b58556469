"""Whether curves are ongoing series, which no few components can hold.

Let K be a variable's matrix of second moments over time, net of white noise. Its effective rank,
r = (tr K)² / tr K², is the number of equal components that it is like. It is small for an evoked
response or a narrow rhythm, and grows with the length of a series that has no time origin. Both
traces have estimates from the products of different samples' curves, so r is known without
fitting a component, even from few samples (Chen, Zhang and Zhong 2010).
"""

from typing import NamedTuple

import numpy as np

from blockggm.data import Curves, Recordings
from blockggm.numerics.arrays import Floats
from blockggm.samples.curves.spectrum import Spectrum, even_grid, some_curves

_MOST_RANK = 15
_FEWEST_TIMES = 3 * _MOST_RANK
_MOST_EVOKED = 0.05
_STANDARD_ERRORS = 3
_MOST_VARIABLES = 128


class Moments(NamedTuple):
    """tr K, tr K² and its standard error, and the least that the mean curve carries.

    All are on the scale where the curves' mean square is 1.
    """

    trace: float
    square: float
    error: float
    evoked: float

    @property
    def is_held(self) -> bool:
        return self.square - _STANDARD_ERRORS * self.error > self.trace**2 / _MOST_RANK

    @property
    def is_white(self) -> bool:
        return self.square <= _STANDARD_ERRORS * self.error


def is_ongoing(curves: Curves) -> bool:
    """Return whether the curves lie on an even grid, have a high rank and no mean curve."""
    n, p, n_times = curves.values.shape
    if n < 2 or n_times < _FEWEST_TIMES or even_grid(curves.times) is None:
        return False
    values = some_curves(curves.values[:, :: -(-p // _MOST_VARIABLES)])
    observed = np.isfinite(values)
    filled = np.where(observed, values, 0)
    levels = filled.sum(axis=2, keepdims=True) / np.maximum(observed.sum(axis=2, keepdims=True), 1)
    # A scan's baseline would be one large component. It counts only if there is nothing else.
    moments = second_moments(values - levels)
    if moments.is_white:
        moments = second_moments(values - levels.mean(axis=0))
    return not moments.is_held and moments.evoked < _MOST_EVOKED


def as_recordings(curves: Curves) -> Recordings:
    """Leave out the padding of the shorter ones. Nothing is copied."""
    lengths = [len(np.trim_zeros(np.isfinite(own).any(axis=0), "b")) for own in curves.values]
    series = [own[:, :length].T for own, length in zip(curves.values, lengths, strict=True)]
    return Recordings(series, curves.names)


def second_moments(curves: Floats) -> Moments:
    """Average over the variables."""
    noise, found = Spectrum.of(curves).noise, []
    for own, variance in zip(curves.transpose(1, 0, 2), noise, strict=True):
        filled = np.nan_to_num(own)
        gram = filled @ filled.T
        energies = gram.diagonal().copy()
        pairs = energies.sum() ** 2 - energies @ energies
        if not pairs > 0:
            continue
        np.fill_diagonal(gram, 0)
        n_times, squares = own.shape[1], gram**2
        white = min(variance * np.isfinite(own).sum() / energies.sum(), 1)
        square = squares.sum() / pairs - white * (2 - white) / n_times
        # White noise would give each product this spread.
        error = 2 * np.sqrt((energies**2).sum() ** 2 - (energies**4).sum()) / (pairs * n_times)
        evoked = (gram.sum() - _STANDARD_ERRORS * np.sqrt(2 * squares.sum())) / (len(own) - 1)
        found.append((1 - white, square, error * white**2, evoked / energies.sum()))
    if not found:
        return Moments(0.0, 1.0, 0.0, 0.0)
    trace, square, error, evoked = np.mean(found, axis=0)
    return Moments(trace, square, error / np.sqrt(len(found)), evoked)
