"""The penalty's proximal step on one pair, in a diagonal metric."""

import numpy as np

from blockggm.numerics.arrays import Floats
from blockggm.numerics.compiled import inner_kernel, keep_small, shaped
from blockggm.numerics.small import norm
from blockggm.solvers.glasso.blockwise.fusion import fuse
from blockggm.solvers.glasso.blockwise.groups import Groups, dimensions
from blockggm.solvers.glasso.blockwise.penalty import BLOCKS, CURVATURE, LINEAR, SPARE, Terms
from blockggm.solvers.shrink import shrink_block, soft_threshold

_MOST_SECANTS = 40


@inner_kernel
def shrink_pair(
    pair: Floats, duals: Floats, groups: Groups, terms: Terms, looseness: float
) -> None:
    """Replace the blocks by the x that minimises ½ Σ h x² − g·x + the penalty, for g in LINEAR.

    Their old values are a guess at x. Afterwards g − h x is within the penalty's bounds.
    """
    keep_small()
    n_groups, size = dimensions(groups)
    if n_groups > 1 and terms.coupling != 0:
        _shrink_coupled(pair, duals, groups, terms, terms.kind, looseness)
    elif size == 1:
        _shrink_numbers(pair, n_groups, terms, looseness)
    else:
        for q in range(n_groups):
            _shrink_row(pair, q, pair[CURVATURE, q], terms.sparsity, looseness)


@inner_kernel
def _shrink_coupled(
    pair: Floats, duals: Floats, groups: Groups, terms: Terms, kind: int | None, looseness: float
) -> None:
    """Numba compiles only one side of a test for None, if that is on an argument."""
    keep_small()
    n_groups, size = dimensions(groups)
    if kind is not None:
        fuse(pair, duals, groups, terms, looseness)
    elif size == 1:
        _shrink_numbers(pair, n_groups, terms, looseness)
    else:
        _shrink_together(pair, terms, looseness)


@inner_kernel
def _shrink_row(pair: Floats, q: int, curvature: Floats, weight: float, looseness: float) -> None:
    guess = norm(pair[BLOCKS, q])
    for i in range(pair.shape[2]):
        pair[BLOCKS, q, i] = pair[LINEAR, q, i]
    shrink_block(pair[BLOCKS, q], curvature, weight, guess, looseness)


@inner_kernel
def _shrink_numbers(pair: Floats, n_groups: int, terms: Terms, looseness: float) -> None:
    """Threshold each number, then shrink them all as one block."""
    numbers, curvature = shaped(pair[BLOCKS], (n_groups,)), shaped(pair[CURVATURE], (n_groups,))
    guess = norm(numbers)
    for q in range(n_groups):
        numbers[q] = soft_threshold(pair[LINEAR, q, 0], terms.sparsity)
    shrink_block(numbers, curvature, terms.coupling, guess, looseness)


@inner_kernel
def _shrink_together(pair: Floats, terms: Terms, looseness: float) -> None:
    """With t = ‖x‖, each group's part of x / t is its own step at the curvature h t + λ₂.

    The reciprocal of those parts' joint norm is nearly linear in t, so secants find where it is 1.
    """
    keep_small()
    _, n_groups, size = pair.shape
    blocks = shaped(pair[BLOCKS], (n_groups * size,))
    excess = 0.0
    for q in range(n_groups):
        excess += max(norm(pair[LINEAR, q]) - terms.sparsity, 0.0) ** 2
    earlier, earlier_miss = 0.0, terms.coupling / np.sqrt(excess) - 1
    t = (norm(blocks) or terms.coupling / pair[CURVATURE, 0, 0]) * (earlier_miss < 0)
    enough = 1e-14
    for i in range(len(blocks)):
        blocks[i] = blocks[i] / t if t else 0.0
    for attempt in range(_MOST_SECANTS if t else 0):
        for q in range(n_groups):
            for i in range(size):
                pair[SPARE, q, i] = pair[CURVATURE, q, i] * t + terms.coupling
            _shrink_row(pair, q, pair[SPARE, q], terms.sparsity, 1e-7)
        miss = 1 / norm(blocks) - 1
        enough += abs(miss) * looseness**2 * (attempt == 0)
        if abs(miss) <= enough or miss == earlier_miss or attempt == _MOST_SECANTS - 1:
            break
        root = t - miss * (t - earlier) / (miss - earlier_miss)
        earlier, earlier_miss, t = t, miss, root if root > 0 else t / 10
    for i in range(len(blocks)):
        blocks[i] *= t
