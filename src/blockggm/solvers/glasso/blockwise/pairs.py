"""Visit the pairs of variables: to find those that need a non-zero block, or to certify a point."""

import numpy as np

from blockggm.arrays import Floats, Mask
from blockggm.compiled import allocating_kernel, inner_kernel, keep_small, kernel
from blockggm.solvers.glasso.blockwise.groups import Groups, dimensions
from blockggm.solvers.glasso.blockwise.penalty import (
    BLOCKS,
    CURVATURE,
    N_LAYERS,
    PULL,
    Penalty,
    penalty_value,
    terms_of,
)
from blockggm.solvers.glasso.blockwise.proximal import shrink_pair

# A short step leaves Θ nearly where it is, and puts W on its bound wherever Θ is not zero.
_CAUTION = 10.0


@kernel
def find_excess(
    offsets: Floats, first: int, skipped: Mask, groups: Groups, penalty: Penalty
) -> Floats:
    """Return each block's squared distance beyond the bound that keeps Θ zero there.

    `offsets` holds each group's rows of W − S, from variable `first` onwards. The `skipped`
    variables get zero.
    """
    n_groups, size = dimensions(groups)
    excess = np.zeros((offsets.shape[1] // size, len(penalty.sparsity)))
    pair, duals = new_room(groups)
    for j in range(len(excess)):
        for l in range(excess.shape[1]):
            terms = terms_of(penalty, first + j, l)
            if skipped[l] or largest_square(offsets, groups, j, l) <= terms.sparsity**2:
                continue
            scale = load_offsets(pair, offsets, groups, j, l)
            clear(duals, groups)
            shrink_pair(pair, duals, groups, terms, 1e-3)
            for q in range(n_groups):
                for i in range(size * size):
                    excess[j, l] += (pair[BLOCKS, q, i] * scale) ** 2
    return excess


@inner_kernel
def largest_square(offsets: Floats, groups: Groups, j: int, l: int) -> float:
    n_groups, size = dimensions(groups)
    largest = 0.0
    for q in range(n_groups):
        square = 0.0
        for a in range(size):
            for b in range(size):
                square += offsets[q, np.uint64(j * size + a), np.uint64(l * size + b)] ** 2
        largest = max(largest, square * groups.weights[q] ** 2)
    return largest


@inner_kernel
def load_offsets(pair: Floats, offsets: Floats, groups: Groups, j: int, l: int) -> float:
    """Set up a step from zero in a round metric, free of the data's units. Return its curvature."""
    n_groups, size = dimensions(groups)
    curvature = largest_square(offsets, groups, j, l)
    for q in range(n_groups):
        for a in range(size):
            for b in range(size):
                offset = offsets[q, np.uint64(j * size + a), np.uint64(l * size + b)]
                i = np.uint64(a * size + b)
                pair[PULL, q, i] = groups.weights[q] * offset
                pair[BLOCKS, q, i], pair[CURVATURE, q, i] = 0.0, curvature
    return curvature


@kernel
def certify_pairs(
    precision: Floats, dual: Floats, pair_duals: Floats, groups: Groups, penalty: Penalty
) -> tuple[Floats, Floats, float]:
    """Take one proximal step from the mean of Θ and Θᵀ.

    Returns a symmetric Θ with exact zeros and ties, a feasible W, and Σ tr(SΘ) plus the penalty.
    """
    keep_small()
    primal, feasible, linear = np.zeros(dual.shape), dual.copy(), 0.0
    pair, _ = new_room(groups)
    for j in range(len(penalty.sparsity)):
        for l in range(j + 1):
            terms = terms_of(penalty, j, l)
            # Most pairs are zero and within their bounds, and stay as they are.
            if not _load(pair, precision, dual, groups, j, l) < terms.sparsity**2:
                shrink_pair(pair, pair_duals[j, l], groups, terms, 1e-7)
                trace = _store(pair, primal, feasible, groups, j, l)
                linear += (1 + (l != j)) * (trace + penalty_value(pair[BLOCKS], terms))
    return primal, feasible, linear


@inner_kernel
def _load(pair: Floats, precision: Floats, dual: Floats, groups: Groups, j: int, l: int) -> float:
    """Set up the pair's step, and return the largest squared pull on one group's block."""
    keep_small()
    n_groups, size = dimensions(groups)
    largest = 0.0
    for q in range(n_groups):
        square = 0.0
        for a in range(size):
            for b in range(size):
                row, column = np.uint64(j * size + a), np.uint64(l * size + b)
                steepness = _CAUTION * dual[q, row, row] * dual[q, column, column]
                offset = dual[q, row, column] - groups.covariances[q, row, column]
                value = (precision[q, row, column] + precision[q, column, row]) / 2
                weight, i = groups.weights[q], np.uint64(a * size + b)
                pair[BLOCKS, q, i], pair[CURVATURE, q, i] = value, weight * steepness
                pair[PULL, q, i] = weight * (offset + steepness * value)
                square += np.inf if value else pair[PULL, q, i] ** 2
        largest = max(largest, square)
    return largest


@inner_kernel
def _store(pair: Floats, primal: Floats, dual: Floats, groups: Groups, j: int, l: int) -> float:
    """Write the pair's blocks of Θ and W, and return their share of Σ tr(SΘ)."""
    keep_small()
    n_groups, size = dimensions(groups)
    trace = 0.0
    for q in range(n_groups):
        for a in range(size):
            for b in range(size):
                row, column, i = j * size + a, l * size + b, a * size + b
                value, centre = pair[BLOCKS, q, i], groups.covariances[q, row, column]
                offset = (pair[PULL, q, i] - pair[CURVATURE, q, i] * value) / groups.weights[q]
                primal[q, row, column] = primal[q, column, row] = value
                dual[q, row, column] = dual[q, column, row] = centre + offset
                trace += groups.weights[q] * centre * value
    return trace


@allocating_kernel
def new_room(groups: Groups) -> tuple[Floats, Floats]:
    n_groups, size = dimensions(groups)
    return np.empty((N_LAYERS, n_groups, size**2)), np.empty((n_groups, n_groups, 2 * size**2))


@inner_kernel
def clear(duals: Floats, groups: Groups) -> None:
    keep_small()
    n_groups, size = dimensions(groups)
    for q in range(n_groups):
        for r in range(n_groups):
            for i in range(size * size):
                duals[q, r, i] = 0
