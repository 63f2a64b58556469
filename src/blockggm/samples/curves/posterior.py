"""The Gaussian posterior of one variable's coefficients, for curves with gaps or their own times.

Curves have shape (n, T) with NaN for gaps, and their times (1, T) or (n, T).
"""

from typing import NamedTuple

import numpy as np

from blockggm.numerics.arrays import Floats
from blockggm.samples.conditioning import condition
from blockggm.samples.curves.bases import Basis

# Filling the gaps takes a matrix over all pairs of time points.
_MOST_TIMES = 1000


class Posterior(NamedTuple):
    means: Floats  # n × L
    spread: Floats  # the sum of the curves' covariances
    squares: float  # the residual sum of squares


def normal_equations(basis: Basis, curves: Floats, times: Floats) -> tuple[Floats, Floats]:
    """Return BᵀB and Bᵀy over the observed points of each curve."""
    observed, design = ~np.isnan(curves), basis(times)
    filled = np.where(observed, curves, 0)
    if len(design) > 1:
        design *= observed[..., None]
        return design.mT @ design, (filled[:, None] @ design)[:, 0]
    grid = design[0]
    products = (grid[:, :, None] * grid[:, None]).reshape(len(grid), -1)
    return (observed @ products).reshape(-1, basis.size, basis.size), filled @ grid


class OwnSystems:
    """Solves a system of the basis's size for each curve."""

    def __init__(self, basis: Basis, curves: Floats, times: Floats) -> None:
        self._grams, self._moments = normal_equations(basis, curves, times)
        self._total = np.nansum(curves**2)

    def posterior(self, precision: Floats, noise: float) -> Posterior:
        """`precision` is the inverse of the coefficients' prior covariance."""
        spreads = np.linalg.inv(self._grams / noise + precision)
        means = (spreads @ self._moments[..., None])[..., 0] / noise
        fitted = np.vdot((self._grams @ means[..., None])[..., 0] - 2 * self._moments, means)
        return Posterior(means, spreads.sum(axis=0), float(self._total + fitted))


class FilledGaps:
    """Solves the complete grid's system once, and one of the size of its gaps for each curve."""

    def __init__(self, basis: Basis, curves: Floats, times: Floats) -> None:
        self._design, self._missing = basis(times[0]), np.isnan(curves)
        self._filled = np.where(self._missing, 0, curves)

    def posterior(self, precision: Floats, noise: float) -> Posterior:
        design, missing = self._design, self._missing
        spread = np.linalg.inv(design.T @ design / noise + precision)
        smoother = design @ spread / noise
        # The precision of a curve's values, times `noise`.
        unexplained = np.eye(len(design)) - smoother @ design.T
        one_group = np.zeros(len(missing), int)
        steps, omitted = condition(self._filled @ unexplained, missing, unexplained, one_group, 1)
        means = (self._filled + steps) @ smoother
        residuals = np.where(missing, 0, self._filled - means @ design.T)
        spreads = len(missing) * spread + noise * smoother.T @ omitted[0] @ smoother
        return Posterior(means, spreads, float(np.vdot(residuals, residuals)))


def evidence_of(basis: Basis, curves: Floats, times: Floats) -> OwnSystems | FilledGaps:
    """Return the quicker of two ways to the same posterior."""
    n, n_times = curves.shape
    n_gaps = np.isnan(curves).sum(axis=1).astype(float)
    # Each is roughly a count of operations, with matrix products counted as cheap.
    filling = (n_gaps**3).sum() + (n + basis.size) * n_times**2 / 4
    quicker = len(times) == 1 and n_times <= _MOST_TIMES and filling < 2 * n * basis.size**3
    return (FilledGaps if quicker else OwnSystems)(basis, curves, times)
