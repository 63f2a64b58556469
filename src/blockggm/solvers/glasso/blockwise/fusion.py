"""The proximal step of the fused couplings."""

from blockggm.arrays import Floats
from blockggm.compiled import inner_kernel, keep_small
from blockggm.solvers.glasso.blockwise.penalty import (
    BEFORE,
    BLOCKS,
    CURVATURE,
    FUSED,
    LAST_DUAL,
    PULL,
    SPARE,
    Terms,
)
from blockggm.solvers.glasso.blockwise.small import norm
from blockggm.solvers.shrink import shrink_block, soft_threshold

_MOST_PASSES = 200


@inner_kernel
def fuse_two_numbers(pair: Floats, terms: Terms) -> None:
    """The first is above the second, or below it, or they are one number."""
    g, h = (pair[PULL, 0, 0], pair[PULL, 1, 0]), (pair[CURVATURE, 0, 0], pair[CURVATURE, 1, 0])
    first = second = soft_threshold(g[0] + g[1], 2 * terms.sparsity) / (h[0] + h[1])
    for sign in (-1.0, 1.0):
        one = soft_threshold(g[0] - sign * terms.coupling, terms.sparsity) / h[0]
        other = soft_threshold(g[1] + sign * terms.coupling, terms.sparsity) / h[1]
        if sign * (one - other) > 0:
            first, second = one, other
    pair[BLOCKS, 0, 0], pair[BLOCKS, 1, 0] = first, second


@inner_kernel
def fuse_blocks(pair: Floats, duals: Floats, terms: Terms, looseness: float) -> None:
    """The penalty is a sum of norms. Each has a dual variable, and those are updated in turn.

    `duals`, Q × Q × M², may hold those of a similar step. [q, q] is for group q's own norm and
    [q, r] for the difference of groups q > r, while [r, q] holds that difference itself.
    """
    keep_small()
    _, n_groups, size = pair.shape
    for q in range(n_groups):
        for i in range(size):
            pull = pair[PULL, q, i]
            for r in range(n_groups):
                pull -= duals[q, r, i] if r <= q else -duals[r, q, i]
            pair[BEFORE, q, i] = pair[BLOCKS, q, i]
            pair[BLOCKS, q, i] = pull / pair[CURVATURE, q, i]
    enough, run = 1e-26, 0
    for passes in range(_MOST_PASSES):
        _leap(pair, duals, max(run - 1, 0) / (run + 2))
        moved = _update_differences(pair, duals, terms, looseness)
        own, overshot = _update_own(pair, duals, terms.sparsity, looseness)
        moved, run = moved + own, 0 if overshot else run + 1
        step = total = 0.0
        for q in range(n_groups):
            for i in range(size):
                step += pair[CURVATURE, q, i] * (pair[BLOCKS, q, i] - pair[BEFORE, q, i]) ** 2
                total += abs(pair[BLOCKS, q, i])
        # Blocks that stay zero make no step to compare with, so the first pass counts too.
        enough += moved * looseness**4 * (passes == 0)
        if total == 0 or not moved > looseness**2 * step + enough:
            break
    _tie(pair, duals)


@inner_kernel
def _leap(pair: Floats, duals: Floats, momentum: float) -> None:
    """Carry the groups' own duals further. Without momentum they crawl where a block is tiny."""
    keep_small()
    for q in range(len(duals)):
        for i in range(pair.shape[2]):
            leap = momentum * (duals[q, q, i] - pair[LAST_DUAL, q, i]) if momentum else 0.0
            pair[LAST_DUAL, q, i] = duals[q, q, i]
            duals[q, q, i] += leap
            pair[BLOCKS, q, i] -= leap / pair[CURVATURE, q, i]


@inner_kernel
def _update_own(pair: Floats, duals: Floats, weight: float, looseness: float) -> tuple[float, bool]:
    """Return the squared length of the step, and whether it went against the momentum."""
    keep_small()
    moved = against = 0.0
    for q in range(len(duals)):
        x, h, new, dual = pair[BLOCKS, q], pair[CURVATURE, q], pair[SPARE, q], duals[q, q]
        for i in range(len(x)):
            new[i] = dual[i] = dual[i] + h[i] * x[i]
        shrink_block(new, h, weight, norm(x), looseness)
        for i in range(len(x)):
            moved += h[i] * (new[i] - x[i]) ** 2
            dual[i] -= h[i] * new[i]
            against += (new[i] - x[i]) * (dual[i] - pair[LAST_DUAL, q, i])
            x[i] = new[i]
    return moved, against > 0


@inner_kernel
def _update_differences(pair: Floats, duals: Floats, terms: Terms, looseness: float) -> float:
    """Return the squared length of the step."""
    x, h, joint = pair[BLOCKS], pair[CURVATURE], pair[SPARE, 0]
    n_groups, size = x.shape
    moved = 0.0
    for q in range(n_groups):
        for r in range(q):
            difference, guess = duals[r, q], norm(duals[r, q])
            for i in range(size):
                joint[i] = h[q, i] * h[r, i] / (h[q, i] + h[r, i])
                difference[i] = duals[q, r, i] + joint[i] * (x[q, i] - x[r, i])
            if terms.kind == FUSED and size > 1:
                shrink_block(difference, joint, terms.coupling, guess, looseness)
            else:
                for i in range(size):
                    difference[i] = soft_threshold(difference[i], terms.coupling) / joint[i]
            for i in range(size):
                closer = x[q, i] - x[r, i] - difference[i]
                moved += joint[i] * closer * closer
                duals[q, r, i] += joint[i] * closer
                x[q, i] -= joint[i] * closer / h[q, i]
                x[r, i] += joint[i] * closer / h[r, i]
    return moved


@inner_kernel
def _tie(pair: Floats, duals: Floats) -> None:
    """Make fused entries exactly equal. They take the smaller value, so that zeros spread.

    The pull moves with them, so that pull − h x stays the sum of the duals, which is feasible.
    """
    keep_small()
    x, h = pair[BLOCKS], pair[CURVATURE]
    n_groups, size = x.shape
    for _ in range(n_groups - 1):
        for q in range(n_groups):
            for r in range(q):
                for i in range(size):
                    if duals[r, q, i] == 0:
                        small, large = (q, r) if abs(x[q, i]) < abs(x[r, i]) else (r, q)
                        pair[PULL, large, i] += h[large, i] * (x[small, i] - x[large, i])
                        x[large, i] = x[small, i]
