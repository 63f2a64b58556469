"""Solve for one variable's blocks of Θ, on a working set, while the rest of W stays fixed.

With T the diagonal block, C = T⁻¹ and X the others, each group's loss is

    −log det T + tr(S_jj T) + tr(C X W Xᵀ) + 2 tr(X Sᵀ),

which is convex in T and X together. Each block in turn takes a proximal step, in a diagonal metric
that bounds its curvature, and the passes are extrapolated.
"""

from typing import NamedTuple

import numpy as np

from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.compiled import ZERO, allocating_kernel, inner_kernel, keep_small, shaped
from blockggm.numerics.lanes import LANES, load, store
from blockggm.numerics.small import dominating_entry, invert, symmetric_product
from blockggm.solvers.anderson import MEMORY, extrapolate, new_history
from blockggm.solvers.glasso.blockwise.groups import Groups, dimensions
from blockggm.solvers.glasso.blockwise.penalty import (
    BLOCKS,
    CURVATURE,
    LINEAR,
    N_LAYERS,
    Penalty,
    terms_of,
)
from blockggm.solvers.glasso.blockwise.proximal import shrink_pair

_MOST_PASSES = 200
_MOST_RETREATS = 30
_STEP_LOOSENESS = 0.03
_LONGEST_LEAP = 4.0


class Regression(NamedTuple):
    """A variable and its neighbours. It comes first in `members`, so T leads X.

    The last axis has their scores, and is padded with zeros to whole SIMD registers.
    """

    groups: Groups
    members: Ints
    gram: Floats  # Q × kM × kM: W, with zeros for the variable itself
    bounds: Floats  # Q × kM: diagonals that dominate the diagonal blocks of W
    target: Floats  # Q × M × kM: S
    state: Floats  # 2 × Q × M × kM: [T X], and that times `gram`
    conditional: Floats  # Q × M × M: C
    duals: Floats  # for `fuse`, by variable


class _Workspace(NamedTuple):
    pair: Floats
    curvature: Floats  # Q × M × kM
    step: Floats
    small: Floats  # 2 × Q × M × M


@allocating_kernel
def regress(regression: Regression, penalty: Penalty, looseness: float) -> bool:
    """Improve `state` and set `conditional`. Returns False after a breakdown."""
    work, count = _new_workspace(regression), regression.target.size
    point, step = shaped(regression.state, (2 * count,)), shaped(work.step, (count,))
    curvature, history = shaped(work.curvature, (count,)), new_history(2 * count, count)
    enough, previous, remembered = 1e-26, np.inf, 0
    if not _condition(regression):
        return False
    for passes in range(1, _MOST_PASSES + 1):
        _update_neighbours(regression, penalty, work)
        if not _update_own(regression, penalty, work):
            return False
        moved = 0.0
        for i in range(len(step)):
            step[i] *= np.sqrt(curvature[i])
            moved += step[i] * step[i]
        enough += moved * looseness**2 * (passes == 1)
        if not moved > enough or passes == _MOST_PASSES:
            break
        remembered *= moved < 2 * previous
        extrapolate(history, remembered, point, step)
        if _has_leapt(regression, history.points[remembered % MEMORY]) or not _condition(
            regression
        ):
            for i in range(len(point)):
                point[i] = history.points[remembered % MEMORY, i]
            _condition(regression)
        previous, remembered = moved, remembered + 1
    return bool(np.isfinite(moved))


@inner_kernel
def _has_leapt(regression: Regression, before: Floats) -> bool:
    """Far out the loss is so flat that steps are small, which can lure an extrapolation there."""
    keep_small()
    n_groups, size = dimensions(regression.groups)
    width, leapt = regression.state.shape[3], False
    for q in range(n_groups):
        for a in range(size):
            earlier = before[(q * size + a) * width + a]
            leapt |= regression.state[0, q, a, a] > _LONGEST_LEAP * earlier
    return leapt


@allocating_kernel
def _new_workspace(regression: Regression) -> _Workspace:
    n_groups, size, width = regression.target.shape
    return _Workspace(
        np.empty((N_LAYERS, n_groups, size * size)),
        np.zeros((n_groups, size, width)),
        np.zeros((n_groups, size, width)),
        np.empty((2, n_groups, size, size)),
    )


@inner_kernel
def _condition(regression: Regression) -> bool:
    """Set C from T. Returns False if T is not positive definite."""
    keep_small()
    n_groups, size = dimensions(regression.groups)
    for q in range(n_groups):
        for a in range(size):
            for b in range(size):
                regression.conditional[q, a, b] = regression.state[0, q, a, b]
        if not invert(regression.conditional[q], size):
            return False
    return True


@inner_kernel
def _update_neighbours(regression: Regression, penalty: Penalty, work: _Workspace) -> None:
    groups, members, gram, bounds, target, state, conditional, _ = regression
    n_groups, size = dimensions(groups)
    for q in range(n_groups):
        for a in range(size):
            factor = groups.weights[q] * dominating_entry(conditional[q], a, size)
            for i in range(bounds.shape[1]):
                work.curvature[q, a, i] = factor * bounds[q, i]
    for slot in range(1, len(members)):
        first = slot * size
        for q in range(n_groups):
            for a in range(size):
                for b in range(size):
                    column = np.uint64(first + b)
                    gradient = target[q, a, column]
                    for c in range(size):
                        gradient += conditional[q, a, c] * state[1, q, c, column]
                    work.pair[LINEAR, q, np.uint64(a * size + b)] = gradient
        if _step(regression, penalty, work, slot):
            for q in range(n_groups):
                add_product(state[1, q], work.step[q], gram[q], first, size, size)


@inner_kernel
def add_product(
    total: Floats, left: Floats, right: Floats, first: int, count: int, size: int
) -> None:
    """Add left[:size, span] @ right[span] for a span of `count` from `first`. Rows are padded."""
    for i in range(0, total.shape[1], LANES):
        for a in range(np.uint64(size)):
            part = load(total[a], i)
            for b in range(np.uint64(first), np.uint64(first + count)):
                part += left[a, b] * load(right[b], i)
            store(total[a], i, part)


@inner_kernel
def _step(regression: Regression, penalty: Penalty, work: _Workspace, slot: int) -> bool:
    """Step on one member's blocks, whose gradient is in `pair`. Return whether they moved."""
    keep_small()
    groups, members, state, pair = (
        regression.groups,
        regression.members,
        regression.state,
        work.pair,
    )
    n_groups, size = dimensions(groups)
    for q in range(n_groups):
        for a in range(size):
            for b in range(size):
                column, i = np.uint64(slot * size + b), np.uint64(a * size + b)
                value, steepness = state[0, q, a, column], work.curvature[q, a, column]
                pair[BLOCKS, q, i], pair[CURVATURE, q, i] = value, steepness
                pair[LINEAR, q, i] = steepness * value - groups.weights[q] * pair[LINEAR, q, i]
    terms = terms_of(penalty, members[0], members[slot])
    shrink_pair(pair, regression.duals[members[slot]], groups, terms, _STEP_LOOSENESS)
    moved = False
    for q in range(n_groups):
        for a in range(size):
            for b in range(size):
                column, value = np.uint64(slot * size + b), pair[BLOCKS, q, np.uint64(a * size + b)]
                change = work.step[q, a, column] = value - state[0, q, a, column]
                state[0, q, a, column] = value
                moved |= change != 0
    return moved


@inner_kernel
def _update_own(regression: Regression, penalty: Penalty, work: _Workspace) -> bool:
    """Step on T, more briefly if it would stop being positive definite."""
    keep_small()
    n_groups, size = dimensions(regression.groups)
    implied = work.small[0]
    implied_variance(regression, implied, work.small[1])
    _bound_own_curvature(regression, implied, work)
    for retreat in range(_MOST_RETREATS):
        for q in range(n_groups):
            for a in range(size):
                for b in range(size):
                    work.pair[LINEAR, q, a * size + b] = (
                        regression.target[q, a, b] - implied[q, a, b]
                    )
                    if retreat:
                        regression.state[0, q, a, b] -= work.step[q, a, b]
                        work.curvature[q, a, b] *= 4
        _step(regression, penalty, work, ZERO)
        if _condition(regression):
            return True
    return False


@inner_kernel
def _bound_own_curvature(regression: Regression, implied: Floats, work: _Workspace) -> None:
    """The Hessian in T is C ⊗ (2 W_jj − C)."""
    keep_small()
    n_groups, size = dimensions(regression.groups)
    steep, curvature = work.small[1, 0], work.curvature
    for q in range(n_groups):
        conditional = regression.conditional[q]
        for a in range(size):
            for b in range(size):
                steep[a, b] = 2 * implied[q, a, b] - conditional[a, b]
            # The loss steepens as T falls, which it does while W_jj is below S_jj.
            steep[a, a] += 2 * max(regression.target[q, a, a] - implied[q, a, a], 0)
        left, right = work.pair[BLOCKS, 0], work.pair[LINEAR, 0]
        for a in range(size):
            left[a] = regression.groups.weights[q] * dominating_entry(conditional, a, size) / 2
            right[a] = dominating_entry(steep, a, size)
            for b in range(a + 1):
                curvature[q, a, b] = curvature[q, b, a] = left[a] * right[b] + left[b] * right[a]


@inner_kernel
def implied_variance(regression: Regression, out: Floats, scratch: Floats) -> None:
    """Write W_jj = C + C X W Xᵀ C, exactly symmetric."""
    n_groups, size = dimensions(regression.groups)
    state, conditional = regression.state, regression.conditional
    for q in range(n_groups):
        symmetric_product(out[q], state[0, q], state[1, q], size)
        for a in range(size):
            for b in range(size):
                scratch[q, a, b] = a == b
                for c in range(size):
                    scratch[q, a, b] += conditional[q, a, c] * out[q, b, c]
        symmetric_product(out[q], scratch[q], conditional[q], size)
