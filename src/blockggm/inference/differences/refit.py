"""The unpenalised, symmetric D-trace estimate on a few blocks, with a score for each candidate."""

from collections.abc import Sequence
from math import isqrt
from typing import NamedTuple

import numpy as np
from scipy import sparse

from blockggm.inference.differences.sides import Comparison, Side
from blockggm.numerics.arrays import (
    Floats,
    Ints,
    diagonal_blocks,
    score_indices,
    sparse_block_norms,
)
from blockggm.numerics.compiled import kernel
from blockggm.samples.sample import Sample
from blockggm.solvers.solution import Solution

# A refit is a dense system in this many unknowns at most.
MOST_UNKNOWNS = 3000
# Keeps a refit solvable where the user has asked for no shrinkage.
_LEAST_SHRINKAGE = 1e-6
# More units than this are pooled into so many batches, whose variance is known well enough.
_MOST_UNITS = 1000
_TOL = 1e-6


class BlockScores(NamedTuple):
    """For each of K candidates, the gradient that is left if only the other chosen ones are fitted.

    Attributes
    ----------
    gradients : array of shape (K, M²)
    influence : array of shape (K, M², units)
        Each unit's share in their sampling error.
    curvatures : array of shape (K, M², M²)
        The loss's, with the other chosen blocks free.
    """

    gradients: Floats
    influence: Floats
    curvatures: Floats


def shrunk_covariance(group: Sample, shrinkage: float) -> Floats:
    """Return (1 − ρ) S + ρ blockdiag(S)."""
    covariance = (1 - shrinkage) * group.covariance
    diagonal_blocks(covariance, group.block_size)[:] = group.full_rank_blocks(shrinkage)
    return covariance


def dtrace_loss(delta: sparse.csr_array, sides: Comparison) -> float:
    """Return ½ tr(Δᵀ S_X Δ S_Y) − tr(Δᵀ (S_Y − S_X)) without forming a covariance."""
    x, y = sides.x.rows, sides.y.rows
    x_delta = x @ delta
    return float(((x_delta @ y.T) ** 2).sum() / 2 - np.vdot(y @ delta, y) + np.vdot(x_delta, x))


def support_of(delta: sparse.csr_array, block_size: int) -> Ints:
    """Return the pairs j ≤ l with a non-zero block on either side, strongest first."""
    norms = sparse_block_norms(delta, block_size)
    upper = sparse.triu(norms + norms.T)
    return np.column_stack(upper.coords)[np.argsort(-upper.data, kind="stable")]


def batches_of(comparisons: Sequence[Comparison]) -> Ints:
    """Return each subject's batch. They are dealt by size, so their order does not matter."""
    sides = [side for each in comparisons for side in (each.x, each.y)]
    subjects = np.concatenate([side.scores.design.subjects for side in sides])
    sizes = np.concatenate([np.einsum("ij,ij->i", side.rows, side.rows) for side in sides])
    return np.argsort(np.argsort(np.bincount(subjects, sizes))) % _MOST_UNITS


class _Local:
    """One side's part in the candidates' variables."""

    def __init__(self, side: Side, variables: Ints, shrinkage: float, batches: Ints) -> None:
        self.covariance = shrunk_covariance(side.scores.of_variables(variables), shrinkage)
        own = batches[side.scores.design.subjects]
        order, n_batches = np.argsort(own, kind="stable"), batches.max() + 1
        self.starts = np.searchsorted(own[order], np.arange(n_batches + 1))
        self.weights = np.bincount(own, side.weights, n_batches)
        columns = side.rows.T[score_indices(variables, side.scores.size)]
        self.columns = (columns.take(order, axis=1) * np.sqrt(1 - shrinkage)).astype(np.float32)
        sums = sparse.csr_array(
            (np.ones(len(own)), (np.arange(len(own)), own)), (len(own), n_batches)
        )
        self.scale_errors = side.scale_errors(variables) @ sums
        # A residual is smaller than the error behind it.
        self.inflation = (
            side.scores.spare_share * max(1 - float(self.weights @ self.weights), 0.1)
        ) ** -0.5


class Refit:
    """Δ = D + Dᵀ, where D may be non-zero on some of the candidate blocks `pairs`, j ≤ l."""

    def __init__(self, sides: Comparison, pairs: Ints, shrinkage: float, batches: Ints) -> None:
        size, shrinkage = sides.x.scores.size, max(shrinkage, _LEAST_SHRINKAGE)
        variables, local = np.unique(pairs, return_inverse=True)
        x, y = (_Local(side, variables, shrinkage, batches) for side in (sides.x, sides.y))
        self._x, self._y, self._area, self._pairs = x, y, size**2, local.reshape(pairs.shape)
        self._n_samples = min(sides.x.n_effective, sides.y.n_effective)
        down, across = np.divmod(np.arange(self._area), size)
        # The row and the column of each candidate's entries, as (candidates, M²) arrays.
        self._rows = self._pairs[:, :1] * size + down
        self._columns = self._pairs[:, 1:] * size + across
        self._linear = 2 * (y.covariance - x.covariance)[self._rows, self._columns]
        self._own = self._hessian(self._rows, self._columns, self._rows, self._columns)
        # A diagonal block's antisymmetric part does not reach Δ. This holds it at zero.
        unit = np.eye(self._area)
        pin = (unit - unit[across * size + down]) * x.covariance.diagonal().mean() ** 2
        self._own[pairs[:, 0] == pairs[:, 1]] += pin

    def solve(self, chosen: Ints) -> Solution[Floats]:
        """Return each candidate's block of the Δ that minimises the loss on the chosen ones."""
        hessian = self._cross(chosen, chosen).reshape(2 * [len(chosen) * self._area])
        hessian, linear = self._with_own(hessian, chosen), self._linear[chosen].ravel()
        values, size = np.linalg.solve(hessian, linear), isqrt(self._area)
        blocks = np.zeros((len(self._pairs), size, size))
        blocks[chosen] = values.reshape(-1, size, size)
        own = self._pairs[:, 0] == self._pairs[:, 1]
        blocks[own] += blocks[own].mT
        residual = np.abs(hessian @ values - linear).max(initial=0) / np.abs(linear).max(initial=1)
        return Solution(
            blocks, bool(residual < _TOL), 1, float(residual), float(-values @ linear / 2)
        )

    def scores(self, chosen: Ints) -> BlockScores:
        count, area = len(chosen), self._area
        cross = self._cross(np.arange(len(self._pairs)), chosen)
        inverse = np.linalg.inv(self._with_own(cross[chosen].reshape(2 * [count * area]), chosen))
        values = inverse @ self._linear[chosen].ravel()
        influence = self._influence(self._assemble(chosen, values))
        own = influence[chosen].reshape(count * area, influence.shape[2])
        outside = np.setdiff1d(np.arange(len(cross)), chosen)
        gradients, curvatures, cross = self._linear.copy(), self._own.copy(), cross[outside]
        slopes = cross.reshape(len(outside) * area, count * area) @ inverse
        gradients[outside] -= cross @ values
        influence[outside] -= (slopes @ own).reshape(len(outside), *influence.shape[1:])
        curvatures[outside] -= slopes.reshape(cross.shape) @ cross.mT
        inner = np.linalg.inv(np.einsum("kakb->kab", inverse.reshape(count, area, count, area)))
        curvatures[chosen] = inner
        gradients[chosen] = (inner @ values.reshape(count, area, 1))[..., 0]
        influence[chosen] = inner @ (inverse @ own).reshape(count, *influence.shape[1:])
        influence /= 1 - self._leverage(chosen)
        return BlockScores(gradients, influence, curvatures)

    def _leverage(self, chosen: Ints) -> float:
        """Return the share of a sample's noise that the fit absorbs: unknowns per score, over n.

        Left uncorrected, each block that is chosen makes all the others look more significant.
        """
        n_scores = len(np.union1d(self._rows[chosen], self._columns[chosen]))
        return min(2 * len(chosen) * self._area / max(n_scores, 1) / self._n_samples, 0.9)

    def _assemble(self, chosen: Ints, values: Floats) -> sparse.csr_array:
        places = self._rows[chosen].ravel(), self._columns[chosen].ravel()
        half = sparse.csr_array((values, places), self._x.covariance.shape)
        return sparse.csr_array(half + half.T)

    def _hessian(self, *entries: Ints) -> Floats:
        out = np.empty((*entries[0].shape, entries[2].shape[1]))
        _second_derivatives(self._x.covariance, self._y.covariance, entries, out)
        return out

    def _cross(self, some: Ints, chosen: Ints) -> Floats:
        """Second derivatives between some candidates' entries and the chosen ones'."""
        rows, columns = (own[chosen].reshape(1, -1) for own in (self._rows, self._columns))
        return self._hessian(self._rows[some], self._columns[some], rows, columns)

    def _with_own(self, hessian: Floats, chosen: Ints) -> Floats:
        diagonal_blocks(hessian, self._area)[:] = self._own[chosen]
        return hessian

    def _influence(self, delta: sparse.csr_array) -> Floats:
        """Each unit's share in the gradient's sampling error, of shape (K, M², units)."""
        x, y, used = self._x, self._y, np.flatnonzero(np.diff(delta.indptr))
        entries = self._rows.ravel(), self._columns.ravel()
        influence = np.zeros((*self._linear.shape, len(x.weights)))
        share = np.empty_like(influence)
        for side, other, sign in ((x, y, 1), (y, x, -1)):
            # Only variances come of this, so single precision is ample.
            mixing = other.covariance @ delta[:, used]
            partner = mixing.astype(np.float32) @ side.columns[used]
            (np.add if sign > 0 else np.subtract)(partner, side.columns, out=partner)
            _unit_products(
                side.columns, partner, entries, side.starts, share.reshape(-1, len(x.weights))
            )
            totals = share.sum(axis=2, keepdims=True)
            share -= totals * side.weights
            share -= totals * side.scale_errors[self._pairs].sum(axis=1)[:, None]
            share *= side.inflation
            influence += share
        return influence


@kernel
def _second_derivatives(s_x: Floats, s_y: Floats, entries: tuple[Ints, ...], out: Floats) -> None:
    """The second pair of index arrays has a row for each of the first, or one for all."""
    for k in range(out.shape[0]):
        rows, columns = entries[2][k % len(entries[2])], entries[3][k % len(entries[2])]
        for a in range(out.shape[1]):
            r, c = entries[0][k, a], entries[1][k, a]
            for b in range(out.shape[2]):
                u, v = rows[b], columns[b]
                straight = s_x[r, u] * s_y[c, v] + s_y[r, u] * s_x[c, v]
                out[k, a, b] = straight + s_x[r, v] * s_y[c, u] + s_y[r, v] * s_x[c, u]


@kernel
def _unit_products(
    own: Floats, partner: Floats, entries: tuple[Ints, Ints], starts: Ints, out: Floats
) -> None:
    for k in range(len(out)):
        r, c = entries[0][k], entries[1][k]
        for unit in range(out.shape[1]):
            total = np.float32(0)
            for i in range(np.uint64(starts[unit]), np.uint64(starts[unit + 1])):
                total += own[r, i] * partner[c, i] + own[c, i] * partner[r, i]
            out[k, unit] = total
