"""Visit the pairs of variables: to find those that need a non-zero block, or to certify a point."""

import numpy as np

from blockggm.numerics.arrays import Floats, Mask
from blockggm.numerics.compiled import allocating_kernel, inner_kernel, keep_small, kernel, shaped
from blockggm.numerics.small import norm
from blockggm.solvers.glasso.blockwise.groups import Groups, dimensions
from blockggm.solvers.glasso.blockwise.penalty import (
    BLOCKS,
    CURVATURE,
    GROUP_LASSO,
    LINEAR,
    N_LAYERS,
    Penalty,
    Terms,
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
    _, size = dimensions(groups)
    excess = np.empty((offsets.shape[1] // size, len(penalty.sparsity)))
    for j in range(len(excess)):
        for l in range(excess.shape[1]):
            bound = excess_bound(offsets, groups, j, l, terms_of(penalty, first + j, l))
            excess[j, l] = 0.0 if skipped[l] else bound
    _tighten(excess, offsets, first, groups, penalty, penalty.kind)
    return excess


@inner_kernel
def excess_bound(offsets: Floats, groups: Groups, j: int, l: int, terms: Terms) -> float:
    """Return a block's excess: exactly for the group coupling, and as if a fusion were absent."""
    beyond = 0.0
    for q in range(len(groups.weights)):
        beyond += max(_linear_norm(offsets, groups, q, j, l) - terms.sparsity, 0.0) ** 2
    return max(_past_coupling(beyond, terms), 0.0) ** 2


@inner_kernel
def _past_coupling(beyond: float, terms: Terms) -> float:
    """From the squares by which the groups' linear terms exceed λ₁, take what λ₂ surely absorbs."""
    return float(np.sqrt(beyond) - terms.coupling * (terms.kind is GROUP_LASSO))


@allocating_kernel
def _tighten(
    excess: Floats, offsets: Floats, first: int, groups: Groups, penalty: Penalty, kind: int | None
) -> None:
    """Replace a fusion's bounds by the exact values."""
    keep_small()
    if kind is not None:
        pair, duals = new_workspace(groups)
        blocks = shaped(pair[BLOCKS], (pair[BLOCKS].size,))
        for j in range(len(excess)):
            for l in range(excess.shape[1]):
                if excess[j, l]:
                    scale = load_offsets(pair, offsets, groups, j, l)
                    clear(duals, groups)
                    shrink_pair(pair, duals, groups, terms_of(penalty, first + j, l), 1e-3)
                    excess[j, l] = (norm(blocks) * scale) ** 2


@inner_kernel
def _linear_norm(offsets: Floats, groups: Groups, q: int, j: int, l: int) -> float:
    _, size = dimensions(groups)
    square = 0.0
    for a in range(size):
        for b in range(size):
            square += offsets[q, np.uint64(j * size + a), np.uint64(l * size + b)] ** 2
    return float(np.sqrt(square) * groups.weights[q])


@inner_kernel
def load_offsets(pair: Floats, offsets: Floats, groups: Groups, j: int, l: int) -> float:
    """Set up a step from zero in a round metric, free of the data's units. Return its curvature."""
    n_groups, size = dimensions(groups)
    curvature = 0.0
    for q in range(n_groups):
        curvature += _linear_norm(offsets, groups, q, j, l) ** 2
    for q in range(n_groups):
        for a in range(size):
            for b in range(size):
                offset = offsets[q, np.uint64(j * size + a), np.uint64(l * size + b)]
                i = np.uint64(a * size + b)
                pair[LINEAR, q, i] = groups.weights[q] * offset
                pair[BLOCKS, q, i], pair[CURVATURE, q, i] = 0.0, curvature
    return curvature


def certify_pairs(
    precision: Floats, dual: Floats, pair_duals: Floats, groups: Groups, penalty: Penalty
) -> tuple[Floats, Floats, float]:
    """Take one proximal step from the mean of Θ and Θᵀ.

    Returns a symmetric Θ with exact zeros and ties, a feasible W, and Σ tr(SΘ) plus the penalty.
    """
    # NumPy asks for huge pages, which spares most of the time that filling these would take.
    primal, feasible = np.zeros(dual.shape), dual.copy()
    return primal, feasible, _step_pairs(primal, feasible, precision, pair_duals, groups, penalty)


@kernel
def _step_pairs(
    primal: Floats,
    dual: Floats,
    precision: Floats,
    pair_duals: Floats,
    groups: Groups,
    penalty: Penalty,
) -> float:
    keep_small()
    (pair, _), linear = new_workspace(groups), 0.0
    for j in range(len(penalty.sparsity)):
        for l in range(j + 1):
            terms = terms_of(penalty, j, l)
            # Most pairs are zero and within their bounds, and stay as they are.
            if _load(pair, precision, dual, groups, j, l, terms):
                shrink_pair(pair, pair_duals[j, l], groups, terms, 1e-7)
                trace = _store(pair, primal, dual, groups, j, l)
                linear += (1 + (l != j)) * (trace + penalty_value(pair[BLOCKS], terms))
    return linear


@inner_kernel
def _load(
    pair: Floats, precision: Floats, dual: Floats, groups: Groups, j: int, l: int, terms: Terms
) -> bool:
    """Set up the pair's step, and return whether it may end anywhere but at zero."""
    keep_small()
    n_groups, size = dimensions(groups)
    used, beyond = False, 0.0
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
                pair[LINEAR, q, i] = weight * (offset + steepness * value)
                used, square = used | (value != 0), square + pair[LINEAR, q, i] ** 2
        beyond += max(np.sqrt(square) - terms.sparsity, 0.0) ** 2
    return used or not _past_coupling(beyond, terms) <= 0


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
                offset = (pair[LINEAR, q, i] - pair[CURVATURE, q, i] * value) / groups.weights[q]
                primal[q, row, column] = primal[q, column, row] = value
                dual[q, row, column] = dual[q, column, row] = centre + offset
                trace += groups.weights[q] * centre * value
    return trace


@allocating_kernel
def new_workspace(groups: Groups) -> tuple[Floats, Floats]:
    n_groups, size = dimensions(groups)
    return np.empty((N_LAYERS, n_groups, size**2)), np.empty((n_groups, n_groups, 2 * size**2))


@inner_kernel
def clear(duals: Floats, groups: Groups) -> None:
    keep_small()
    n_groups, size = dimensions(groups)
    for q in range(n_groups if size > 1 else 0):
        for r in range(n_groups):
            for i in range(size * size):
                duals[q, r, i] = 0
