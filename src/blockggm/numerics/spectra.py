"""The directions in which a covariance most exceeds the inverse of a sparse precision matrix."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from blockggm.numerics.arrays import Floats


class Excess(NamedTuple):
    """Eigenpairs C Θ z = d z, largest first, with ZᵀΘZ = I.

    Attributes
    ----------
    ratios : array of shape (k,)
        d: the variance of each combination of the variables, over what Θ gives it.
    axes, filters : arrays of shape (p, k)
        Z, along which a combination moves the variables, and ΘZ, which computes it.
    """

    ratios: Floats
    axes: Floats
    filters: Floats

    def of(self, chosen: np.ndarray | slice) -> "Excess":
        return Excess(self.ratios[chosen], self.axes[:, chosen], self.filters[:, chosen])

    @property
    def loadings(self) -> Floats:
        """B, for which Θ⁻¹ + BBᵀ has the variances of C in these directions."""
        loadings: Floats = self.axes * np.sqrt(np.maximum(self.ratios - 1, 0))
        return loadings

    @property
    def gains(self) -> Floats:
        """What each direction takes off the Gaussian loss, tr(CΘ) − log det Θ."""
        ratios = np.maximum(self.ratios, 1)
        gains: Floats = ratios - 1 - np.log(ratios)
        return gains


def leading_excess(
    times_covariance: Callable[[Floats], Floats],
    precision: sparse.csr_array,
    start: Floats,
    depth: int,
) -> Excess:
    """Improve on the axes `start`, by Rayleigh and Ritz's method on a block Krylov space."""
    (p, count), blocks = start.shape, [start]
    if count * (depth + 1) >= p:
        basis: Floats = np.eye(p)
    else:
        for _ in range(depth):
            blocks.append(times_covariance(precision @ blocks[-1]))
            blocks[-1] /= np.linalg.norm(blocks[-1], axis=0) + 1e-300
        basis = linalg.qr(np.hstack(blocks), mode="economic", check_finite=False)[0]
    filters = precision @ basis
    ratios, mixtures = linalg.eigh(
        filters.T @ times_covariance(filters), filters.T @ basis, check_finite=False
    )
    mixtures = mixtures[:, ::-1][:, :count]
    return Excess(ratios[::-1][:count], basis @ mixtures, filters @ mixtures)


def any_axes(p: int, count: int) -> Floats:
    """Return a start that is the same every time."""
    return np.random.default_rng(0).normal(size=(p, min(count, p)))
