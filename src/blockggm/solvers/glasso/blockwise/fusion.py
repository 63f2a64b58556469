"""The proximal step of the fused couplings, for any number of groups."""

import numpy as np

from blockggm.numerics.arrays import Floats
from blockggm.numerics.compiled import inner_kernel, keep_small
from blockggm.solvers.glasso.blockwise.groups import Groups, dimensions
from blockggm.solvers.glasso.blockwise.many_numbers import fuse_many_numbers
from blockggm.solvers.glasso.blockwise.penalty import (
    BEFORE,
    BLOCKS,
    CURVATURE,
    LINEAR,
    LINK,
    OWN,
    SPARE,
    Terms,
)
from blockggm.solvers.glasso.blockwise.two_groups import fuse_two_blocks, fuse_two_numbers

_MOST_PASSES = 200


@inner_kernel
def fuse(pair: Floats, duals: Floats, groups: Groups, terms: Terms, looseness: float) -> None:
    """Tables take an exact step, and use no `duals`."""
    keep_small()
    _fuse(pair, duals, groups, groups.side, terms, looseness)


@inner_kernel
def _fuse(
    pair: Floats, duals: Floats, groups: Groups, side: int | None, terms: Terms, looseness: float
) -> None:
    """Numba compiles only one side of a test for None, if that is on an argument."""
    keep_small()
    if side is not None:
        _fuse_blocks(pair, duals, groups, terms, looseness)
    elif len(groups.weights) == 2:
        fuse_two_numbers(pair, terms)
    else:
        fuse_many_numbers(pair, terms)


@inner_kernel
def _fuse_blocks(
    pair: Floats, duals: Floats, groups: Groups, terms: Terms, looseness: float
) -> None:
    """Each two groups' difference has a dual variable, and those are updated in turn.

    `duals`, Q × Q × M², may hold those of a similar step. [q, r] is for groups q > r, and [r, q] is
    zero where they are fused. With over two groups, the last axis is twice as long, for momentum.
    """
    keep_small()
    n_groups, side = dimensions(groups)
    x, h, size = pair[BLOCKS], pair[CURVATURE], side * side
    for q in range(n_groups):
        for i in range(size):
            pair[BEFORE, q, i] = x[q, i]
    enough, run, previous = 1e-26, 0, np.inf
    for passes in range(_MOST_PASSES):
        if n_groups > 2:
            _leap(duals, size, max(run - 3, 0) / (run + 1))
        moved = step = total = 0.0
        for q in range(n_groups):
            for r in range(q):
                moved += _update(pair, duals, groups, q, r, terms, looseness)
        if n_groups == 2:
            break
        for q in range(n_groups):
            for i in range(size):
                step += h[q, i] * (x[q, i] - pair[BEFORE, q, i]) ** 2
                total += abs(x[q, i])
        # Blocks that stay zero make no step to compare with, so the first pass counts too.
        enough += moved * looseness**4 * (passes == 0)
        if total == 0 or not moved > looseness**2 * step + enough:
            break
        run, previous = (run + 1) * (moved < previous), moved
    _tie(pair, duals, groups)


@inner_kernel
def _leap(duals: Floats, size: int, momentum: float) -> None:
    """Carry the duals further. Without momentum they crawl where the blocks are tiny."""
    keep_small()
    for q in range(len(duals)):
        for r in range(q):
            for i in range(size):
                leap = momentum * (duals[q, r, i] - duals[q, r, size + i]) if momentum else 0.0
                duals[q, r, size + i] = duals[q, r, i]
                duals[q, r, i] += leap


@inner_kernel
def _update(
    pair: Floats, duals: Floats, groups: Groups, q: int, r: int, terms: Terms, looseness: float
) -> float:
    """Fuse groups q and r, with the other links as they are. Return the squared step."""
    keep_small()
    _, side = dimensions(groups)
    for i in range(side * side):
        pair[SPARE, q, i] = pair[LINEAR, q, i] - _links(duals, groups, q, r, i)
        pair[SPARE, r, i] = pair[LINEAR, r, i] - _links(duals, groups, r, q, i)
        pair[LINK, 1, i] = duals[r, q, i]
    fuse_two_blocks(pair, q, r, terms, looseness)
    moved = 0.0
    for i in range(side * side):
        give = 1 / pair[CURVATURE, q, i] + 1 / pair[CURVATURE, r, i]
        moved += give * (pair[LINK, 0, i] - duals[q, r, i]) ** 2
        duals[q, r, i], duals[r, q, i] = pair[LINK, 0, i], pair[LINK, 1, i]
    return moved


@inner_kernel
def _links(duals: Floats, groups: Groups, q: int, skipped: int, i: int) -> float:
    """Return the other groups' hold on entry i of group q."""
    keep_small()
    total = 0.0
    for r in range(dimensions(groups)[0]):
        if r != q and r != skipped:
            total += duals[q, r, i] if r < q else -duals[r, q, i]
    return total


@inner_kernel
def _tie(pair: Floats, duals: Floats, groups: Groups) -> None:
    """Make fused entries exactly equal. They take the smaller value, so that zeros spread.

    The linear term g moves with them, so that g − h x is the sum of the duals, which is feasible.
    """
    keep_small()
    n_groups, side = dimensions(groups)
    x = pair[BLOCKS]
    for _ in range(n_groups - 1):
        for q in range(n_groups):
            for r in range(q):
                for i in range(side * side):
                    if duals[r, q, i] == 0:
                        x[q, i] = x[r, i] = x[q, i] if abs(x[q, i]) < abs(x[r, i]) else x[r, i]
    for q in range(n_groups):
        for i in range(side * side):
            held = pair[OWN, q, i] + _links(duals, groups, q, q, i)
            pair[LINEAR, q, i] = pair[CURVATURE, q, i] * x[q, i] + held
