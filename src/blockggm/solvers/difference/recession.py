"""Prove that a D-trace problem is unbounded, from the direction in which its iterates run away."""

import numpy as np
from scipy.linalg import lapack

from blockggm.numerics.arrays import Floats, block_norms

# A variable whose unexplained share of variance is below this is a combination of others.
_SINGULAR = 1e-10


class Recession:
    """Along a D with S_X D S_Y = 0 the objective is linear: it falls if the penalty is too low."""

    def __init__(self, s_x: Floats, s_y: Floats, linear: Floats, block_size: int) -> None:
        self._left, self._right = _projector(s_x), _projector(s_y)
        self._linear, self._block_size = linear, block_size

    @property
    def possible(self) -> bool:
        return self._left is not None or self._right is not None

    def critical_penalty(self, direction: Floats) -> float:
        """Return a penalty below which the problem is certainly unbounded."""
        curved = direction
        if self._left is not None:
            curved = self._left[0] @ (self._left[1] @ curved)
        if self._right is not None:
            curved = (curved @ self._right[1].T) @ self._right[0].T
        flat = direction - curved
        size = block_norms(flat, self._block_size).sum()
        if not size > 1e-6 * block_norms(direction, self._block_size).sum():
            return 0.0
        return float(np.vdot(flat, self._linear) / size)


def _projector(covariance: Floats) -> tuple[Floats, Floats] | None:
    """Return the two factors of a projector P with S P = S, or None if S is not singular."""
    scale = np.sqrt(np.abs(covariance.diagonal()))
    scale[scale <= 1e-7 * np.median(scale)] = 1
    factor, pivots, rank, _ = lapack.dpstrf(
        covariance / np.outer(scale, scale), tol=_SINGULAR, lower=True
    )
    if rank == len(covariance):
        return None
    basis = np.linalg.qr(np.tril(factor[:, :rank])[np.argsort(pivots)]).Q
    return basis / scale[:, None], basis.T * scale
