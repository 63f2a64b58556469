"""The spectrum of curves on an even grid: what is white noise, and what a basis would miss."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from blockggm.numerics.arrays import Floats
from blockggm.samples.curves.bases import Basis

# Fewer points cannot tell a flat spectrum from any other.
_FEWEST_TIMES = 16
_N_BANDS = 16
_MOST_CURVES = 200
_STANDARD_ERRORS = 3
_MOST_MISSED = 0.05
_HELD = 0.995


def even_grid(times: Floats) -> Floats | None:
    """Return the evenly spaced times that all curves share, but for padding, or else None."""
    rows = times.reshape(-1, times.shape[-1])
    grid: Floats = np.fmax.reduce(rows, axis=0)
    if len(grid) < _FEWEST_TIMES or not grid[-1] > grid[0]:
        return None
    even, step = np.linspace(grid[0], grid[-1], len(grid), retstep=True)
    # Times are often stored rounded.
    return None if (abs(rows - even) > step / 4).any() or np.isnan(grid).any() else grid


def some_curves(curves: Floats) -> Floats:
    """Return enough of the samples, spread evenly, to estimate their second moments."""
    return curves[:: -(-len(curves) // _MOST_CURVES)]


@dataclass(frozen=True)
class Spectrum:
    """Each variable's mean `power` at each cosine but the constant, over `counts` curves.

    White noise has its variance for its power at every one.
    """

    curves: Floats
    power: Floats  # p × (T − 1)
    counts: Floats

    @classmethod
    def of(cls, curves: Floats) -> "Spectrum":
        """Gaps count as zeros. That spreads some power evenly, and so errs towards noise."""
        from scipy.fft import dct

        curves = some_curves(curves)
        _, p, n_times = curves.shape
        power, counts = np.empty((p, n_times - 1)), np.empty(p)
        for j in range(p):
            counts[j] = max(np.isfinite(curves[:, j]).sum() / n_times, 1)
            terms = dct(np.nan_to_num(curves[:, j]), norm="ortho")[:, 1:]
            power[j] = np.einsum("nt,nt->t", terms, terms) / counts[j]
        return cls(curves, power, counts)

    @cached_property
    def _bands(self) -> tuple[Floats, Floats, Floats]:
        """Return the bands' widths and mean powers, and how far above noise chance can put one."""
        edges = np.linspace(0, self.power.shape[1], min(_N_BANDS, self.power.shape[1] // 2) + 1)
        starts, widths = edges[:-1].astype(int), np.diff(edges.astype(int))
        means = np.add.reduceat(self.power, starts, axis=1) / widths
        return widths, means, 1 + _STANDARD_ERRORS * np.sqrt(2 / np.outer(self.counts, widths))

    @cached_property
    def noise(self) -> Floats:
        """The spectrum's floor: the mean of all bands that are within chance of that mean."""
        widths, means, margins = self._bands
        floor: Floats = means.min(axis=1)
        for _ in range(3):
            flat = means <= margins * floor[:, None]
            floor = (flat * means) @ widths / (flat @ widths)
        return floor

    @cached_property
    def signal(self) -> Floats:
        """The power that stands clear of noise at each cosine, as a share, over all variables."""
        widths, means, margins = self._bands
        clear = np.repeat(means > margins * self.noise[:, None], widths.astype(int), axis=1)
        totals = np.maximum(self.power.sum(axis=1, keepdims=True), 1e-300)
        excess: Floats = (clear * (self.power - self.noise[:, None]) / totals).mean(axis=0)
        return excess

    def widened(self, basis: Basis, grid: Floats, least: int, most: int) -> Basis:
        """Return the basis or, if it misses some of the signal, enough cosines to hold it."""
        if (missed := self._missed_by(basis, grid)) <= _MOST_MISSED * self.signal.sum():
            return basis
        highest = int(np.argmax(self.signal.cumsum() >= _HELD * self.signal.sum())) + 1
        cosines = replace(basis, kind="cosine", size=max(min(highest + 1, most), least))
        return cosines if self._missed_by(cosines, grid) < missed else basis

    def _missed_by(self, basis: Basis, grid: Floats) -> float:
        """Return the share of the power that lies outside the basis, and is surely not noise."""
        axes, left = np.linalg.qr(basis(grid))[0], np.empty(len(self.power))
        for j, count in enumerate(self.counts):
            own = np.nan_to_num(self.curves[:, j])
            left[j] = ((own - own @ axes @ axes.T) ** 2).sum() / count
        spare = len(grid) - axes.shape[1]
        chance = self.noise * (spare + _STANDARD_ERRORS * np.sqrt(2 * spare / self.counts))
        return float(np.mean((left - chance) / np.maximum(self.power.sum(axis=1), 1e-300)))
