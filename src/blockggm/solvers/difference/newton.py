"""Newton's method on the non-zero blocks, for small problems too ill-conditioned for descent."""

import numpy as np
from scipy.linalg import lapack

from blockggm.numerics.arrays import Floats, Ints, diagonal_blocks, score_indices

MOST_UNKNOWNS = 1500
_MOST_STEPS = 100


def block_hessian(s_x: Floats, s_y: Floats, rows: Ints, columns: Ints, size: int) -> Floats:
    """Return the loss's Hessian for the flattened blocks at (rows, columns)."""
    down = np.repeat(score_indices(rows, size), size)
    across = np.repeat(score_indices(columns, size).reshape(-1, size), size, axis=0).ravel()
    hessian: Floats = s_x[np.ix_(down, down)] * s_y[np.ix_(across, across)]
    return hessian


def newton_descent(hessian: Floats, gradient: Floats, values: Floats, penalty: float) -> Floats:
    """Lower the objective from `values`, one flattened block per row. No zero block comes back."""
    start = values

    def objective(point: Floats) -> float:
        change = (point - start).ravel()
        smooth = change @ (hessian @ change / 2 + gradient.ravel())
        return float(smooth + penalty * np.linalg.norm(point, axis=1).sum())

    for _ in range(_MOST_STEPS):
        slope = gradient + (hessian @ (values - start).ravel()).reshape(values.shape)
        step = _newton_step(hessian, slope, values, penalty)
        # The step stops where it first carries a block through zero, and that block is dropped.
        inward = -np.einsum("ki,ki->k", step, values)
        squares = (values**2).sum(axis=1)
        reach = np.divide(squares, inward, out=np.full(len(values), np.inf), where=inward > 0)
        length = min(reach.min(), 1.0)
        candidates = (
            np.where((reach <= t)[:, None], 0, values + t * step)
            for t in length * 0.5 ** np.arange(8)
        )
        now = objective(values)
        better = next((point for point in candidates if objective(point) < now), None)
        if better is None:
            break
        values = better
    return values


def _newton_step(hessian: Floats, slope: Floats, values: Floats, penalty: float) -> Floats:
    area, norms = values.shape[1], np.linalg.norm(values, axis=1)
    live, step = np.flatnonzero(norms), np.zeros_like(values)
    units, entries = values[live] / norms[live, None], score_indices(live, area)
    system = hessian[np.ix_(entries, entries)]
    across = np.eye(area) - units[:, :, None] * units[:, None]
    diagonal_blocks(system, area)[:] += across * (penalty / norms[live, None, None])
    if len(live):
        _, solution, failed = lapack.dposv(system, -(slope[live] + penalty * units).ravel())
        step[live] = 0 if failed else solution.reshape(-1, area)
    return step
