"""Each group's mean curves."""

from dataclasses import dataclass, replace

import numpy as np

from blockggm.numerics.arrays import Floats
from blockggm.samples.curves.bases import Basis
from blockggm.samples.curves.smoothing import times_of

# A pointwise mean of fewer values than this would absorb much of each.
_FEWEST_PER_TIME = 5
_MOST_FUNCTIONS = 100


@dataclass(frozen=True)
class MeanCurves:
    """One mean curve per variable, tabulated on a grid."""

    grid: Floats
    values: Floats  # (p, len(grid))

    def at(self, times: Floats) -> Floats:
        """Evaluate at times of shape (1, 1, T), (n, 1, T) or (n, p, T)."""
        if times.shape[:2] == (1, 1) and np.array_equal(times[0, 0], self.grid):
            return self.values[None]
        order = np.argsort(self.grid)
        curves = [
            np.interp(times_of(times, j), self.grid[order], mean[order])
            for j, mean in enumerate(self.values)
        ]
        return np.stack(curves, axis=1)


def fit_means(curves: Floats, times: Floats, domain: Basis) -> MeanCurves:
    """Average pointwise if the curves share a well-filled grid, and else fit a spline to all."""
    if times.shape[:2] == (1, 1):
        means = curves.mean(axis=0)
        if not np.isnan(means).any():
            return MeanCurves(times[0, 0], means)
        counts = (~np.isnan(curves)).sum(axis=0)
        if counts.min() >= min(_FEWEST_PER_TIME, len(curves)):
            return MeanCurves(times[0, 0], np.nansum(curves, axis=0) / counts)
    grid = np.linspace(domain.start, domain.stop, 10 * _MOST_FUNCTIONS)
    each = (
        _pooled_fit(curves[:, j], times_of(times, j), domain, grid) for j in range(curves.shape[1])
    )
    return MeanCurves(grid, np.array(list(each)))


def _pooled_fit(curves: Floats, times: Floats, domain: Basis, grid: Floats) -> Floats:
    observed = ~np.isnan(curves)
    values, level = curves[observed], curves[observed].mean()
    # Binning on the fine grid makes the cost independent of the number of curves.
    position = (np.broadcast_to(times, curves.shape)[observed] - grid[0]) / (grid[1] - grid[0])
    bins = position.round().astype(int)
    counts = np.bincount(bins, minlength=len(grid))
    totals = np.bincount(bins, values - level, minlength=len(grid))
    size = min(
        int(np.count_nonzero(counts)), len(values) // (2 * _FEWEST_PER_TIME), _MOST_FUNCTIONS
    )
    basis = replace(domain, kind="bspline", size=max(size, 2))
    design = basis(grid)
    gram = design.T @ (counts[:, None] * design) + 0.01 / basis.size * basis.roughness
    fitted: Floats = level + design @ np.linalg.solve(gram, design.T @ totals)
    return fitted
