"""GRAB's Z-step: maximise tr(Zᵀ A Z) over rows of norm at most 1 and ‖Z‖₂ ≤ τ."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.compiled import kernel
from blockggm.numerics.lanes import LANES, lanes_like, load, padded, store, total
from blockggm.solvers.solution import Solution

_STEPS_PER_CHECK = 20


@dataclass(frozen=True)
class Membership(Solution[Floats]):
    """A feasible Z. The problem is not convex, so `residual` measures only stationarity.

    `multipliers` holds the row constraints' dual variables, v.
    """

    multipliers: Floats
    _weights: sparse.csr_array = field(repr=False)
    _radius: float = field(repr=False)

    @cached_property
    def upper_bound(self) -> float:
        """A value that no feasible Z exceeds: τ² Σ_{k≤K} max(0, λ_k(A − diag v)) + Σ v."""
        size, rank = self.estimate.shape
        shifted = self._weights.toarray() - np.diag(self.multipliers)
        top = linalg.eigvalsh(shifted, subset_by_index=(size - rank, size - 1))
        return float(self._radius**2 * top.clip(0).sum() + self.multipliers.sum())


def membership_step(
    weights: sparse.csr_array,
    start: Floats | Membership,
    radius: float,
    tol: float = 1e-6,
    max_iter: int = 5000,
) -> Membership:
    """Improve Z by splitting between the two constraints, each of which is easy alone.

    Parameters
    ----------
    weights : sparse array of shape (p, p)
        A: symmetric, with nothing negative.
    start : array of shape (p, K), or an earlier result
        The result is no worse than this, once it has been made feasible.
    radius : float
        τ. The constraint ‖Z‖_F ≤ τ √K follows from it.
    tol : float
        Bound on the residual: the last step's length over τ √K.
    """
    if isinstance(start, Membership):
        best, multipliers = feasible(start.estimate, radius), start.multipliers
    else:
        best, multipliers = feasible(start, radius), np.zeros(len(start))
    best_value, step = within_weight(weights, best), 1 / _spectral_bound(weights)
    adjacency = (
        weights.indptr.astype(np.uint32),
        weights.indices.astype(np.uint32),
        step * weights.data,
    )
    size, rank = best.shape
    state = padded(4 * size, rank, np.float64).reshape(4, size, -1)
    rows, excess = state[0, :, :rank], state[1, :, :rank]
    rows[:], excess[:] = best, best * (step * multipliers)[:, None]
    residual, n_iter = np.inf, 0
    while residual > tol and n_iter < max_iter:
        residual = _split(adjacency, state, rank, radius) / (radius * np.sqrt(rank))
        n_iter += _STEPS_PER_CHECK
        candidate = _clip_singular_values(rows, radius)
        if (value := within_weight(weights, candidate)) >= best_value:
            best, best_value = candidate, value
    multipliers = np.linalg.norm(excess, axis=1) / step
    return Membership(
        best, bool(residual <= tol), n_iter, residual, best_value, multipliers, weights, radius
    )


@kernel
def _split(adjacency: tuple[Ints, Ints, Floats], state: Floats, rank: int, radius: float) -> float:
    """Take some steps of Davis and Yin's splitting in place; return the length of the last.

    `state` holds Z, what its rows were shortened by, and workspace for two more such matrices.
    Their columns beyond `rank` are zero.
    """
    starts, neighbours, weights = adjacency
    rows, excess, ahead, spread = state[0], state[1], state[2], state[3]
    size, width = rows.shape
    for _ in range(_STEPS_PER_CHECK):
        for i in range(size):
            for k in range(0, width, LANES):
                moved = load(rows[i], k) - load(excess[i], k)
                for a in range(starts[i], starts[i + 1]):
                    moved += weights[a] * load(rows[neighbours[a]], k)
                store(ahead[i], k, moved)
        np.dot(ahead, _clipping(ahead.T @ ahead, rank, radius), spread)
        distance = lanes_like(rows, 0)
        for i in range(size):
            squares = lanes_like(rows, 0)
            for k in range(0, width, LANES):
                wanted = load(excess[i], k) + load(spread[i], k)
                squares += wanted * wanted
            factor = 1 / np.sqrt(max(total(squares), 1.0))
            for k in range(0, width, LANES):
                wanted = load(excess[i], k) + load(spread[i], k)
                value = factor * wanted
                change, apart = value - load(rows[i], k), value - load(spread[i], k)
                distance += change * change + apart * apart
                store(rows[i], k, value)
                store(excess[i], k, wanted - value)
    return float(np.sqrt(total(distance)))


def within_weight(weights: sparse.csr_array, membership: Floats) -> float:
    """Return tr(Zᵀ A Z)."""
    return float(np.vdot(membership, weights @ membership))


def feasible(membership: Floats, radius: float) -> Floats:
    """Meet both constraints. Clipping singular values never lengthens a row."""
    lengths = np.linalg.norm(membership, axis=1, keepdims=True)
    return _clip_singular_values(membership / np.maximum(lengths, 1), radius)


def _clip_singular_values(matrix: Floats, radius: float) -> Floats:
    return matrix @ _clipping(matrix.T @ matrix, matrix.shape[1], radius)


@kernel
def _clipping(gram: Floats, rank: int, radius: float) -> Floats:
    """Return what to multiply a matrix by to clip its singular values, given its Gram matrix."""
    squares, vectors = np.linalg.eigh(gram[:rank, :rank])
    clipping = np.zeros(gram.shape)
    for k in range(rank):
        factor = radius / np.sqrt(squares[k]) if squares[k] > radius**2 else 1.0
        for i in range(rank):
            for j in range(rank):
                clipping[i, j] += factor * vectors[i, k] * vectors[j, k]
    return clipping


def _spectral_bound(weights: sparse.csr_array) -> float:
    """Bound ‖A‖₂ by the root of the largest row sum of A²."""
    return float(np.sqrt((weights @ weights.sum(axis=1)).max())) or 1.0
