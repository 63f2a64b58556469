"""Block coordinate ascent on each group's W = Θ⁻¹, one variable's rows and columns at a time.

Variable j's rows of `precision` hold its latest opinion of Θ, so that matrix is not symmetric.
"""

import numpy as np

from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.compiled import ZERO, add_rows, allocating_kernel, inner_kernel, kernel
from blockggm.numerics.lanes import LANES
from blockggm.numerics.small import dominating_entry
from blockggm.solvers.glasso.blockwise.groups import Groups, dimensions
from blockggm.solvers.glasso.blockwise.pairs import find_excess
from blockggm.solvers.glasso.blockwise.penalty import Penalty
from blockggm.solvers.glasso.blockwise.regression import (
    Regression,
    add_product,
    implied_variance,
    regress,
)

_FEWEST_CANDIDATES = 12
_MOST_ROUNDS = 20


@kernel
def update_columns(
    precision: Floats,
    dual: Floats,
    pair_duals: Floats,
    groups: Groups,
    penalty: Penalty,
    variables: tuple[int, int],
    relaxation: float,
    looseness: float,
) -> float:
    """Update a range of variables. Return the step's size, or NaN after a breakdown."""
    n_groups, size = dimensions(groups)
    members = np.empty(len(penalty.sparsity), np.int64)
    offsets, step = np.empty((n_groups, size, dual.shape[2])), 0.0
    for j in range(*variables):
        count = _neighbours(members, precision, groups, j)
        for _ in range(_MOST_ROUNDS):
            regression = _gather(members[:count], precision, dual, pair_duals[j], groups)
            if not regress(regression, penalty, looseness):
                return np.nan
            _scatter(regression, precision, dual, offsets)
            working = np.zeros(len(members), np.bool_)
            for slot in range(count):
                working[members[slot]] = True
            excess = find_excess(offsets, j, working, groups, penalty)[0]
            if not _is_urgent(excess, offsets, dual, groups, j, looseness):
                break
            count = _add_worst(members, _neighbours(members, precision, groups, j), excess)
        step += _move(dual, precision, offsets, groups, j, relaxation)
    return step


@inner_kernel
def _neighbours(members: Ints, precision: Floats, groups: Groups, j: int) -> int:
    """List j, then the variables with a non-zero block in its rows. Return how many there are."""
    n_groups, size = dimensions(groups)
    members[0], count = j, 1
    for l in range(len(members)):
        used = False
        for q in range(n_groups):
            for a in range(size):
                for b in range(size):
                    used |= precision[q, np.uint64(j * size + a), np.uint64(l * size + b)] != 0
        if used and l != j:
            members[count] = l
            count += 1
    return count


@allocating_kernel
def _scores(members: Ints, size: int) -> Ints:
    indices = np.empty(len(members) * size, np.uint64)
    for slot in range(len(members)):
        for a in range(size):
            indices[slot * size + a] = members[slot] * size + a
    return indices


@allocating_kernel
def _gather(
    members: Ints, precision: Floats, dual: Floats, pair_duals: Floats, groups: Groups
) -> Regression:
    n_groups, size = dimensions(groups)
    indices = _scores(members, size)
    count, width = len(indices), len(indices) + -len(indices) % LANES
    gram, bounds = np.zeros((n_groups, count, width)), np.zeros((n_groups, width))
    target, state = np.zeros((n_groups, size, width)), np.zeros((2, n_groups, size, width))
    for q in range(n_groups):
        for a in range(np.uint64(size), np.uint64(count)):
            for b in range(np.uint64(size), a + np.uint64(1)):
                gram[q, a, b] = gram[q, b, a] = dual[q, indices[a], indices[b]]
        for a in range(size, count):
            bounds[q, a] = dominating_entry(gram[q], a, size)
        for a in range(size):
            for b in range(count):
                target[q, a, b] = groups.covariances[q, indices[a], indices[b]]
                state[0, q, a, b] = precision[q, indices[a], indices[b]]
        add_product(state[1, q], state[0, q], gram[q], size, count - size, size)
    conditional = np.empty((n_groups, size, size))
    return Regression(groups, members, gram, bounds, target, state, conditional, pair_duals)


@allocating_kernel
def _scatter(regression: Regression, precision: Floats, dual: Floats, offsets: Floats) -> None:
    """Store the rows of Θ, and write the rows of W − S that they imply to `offsets`."""
    n_groups, size = dimensions(regression.groups)
    state, target = regression.state, regression.groups.covariances
    indices = _scores(regression.members, size)
    rows, coefficients = np.empty(len(indices), np.uint64), np.empty(len(indices))
    own = np.empty((2, n_groups, size, size))
    implied_variance(regression, own[0], own[1])
    for q in range(n_groups):
        for a in range(size):
            count, row = ZERO, indices[a]
            for i in range(len(indices)):
                precision[q, row, indices[i]] = state[0, q, a, i]
                coefficient = 0.0
                for c in range(size):
                    coefficient -= regression.conditional[q, a, c] * state[0, q, c, i]
                rows[count], coefficients[count] = indices[i], coefficient
                count += i >= size and coefficient != 0
            for i in range(offsets.shape[2]):
                offsets[q, a, i] = -target[q, row, i]
            add_rows(offsets[q, a], dual[q], rows, coefficients, count)
            for b in range(size):
                offsets[q, a, indices[b]] = own[0, q, a, b] - target[q, row, indices[b]]


@inner_kernel
def _is_urgent(
    excess: Floats, offsets: Floats, dual: Floats, groups: Groups, j: int, looseness: float
) -> bool:
    """Violations can wait for the next sweep if they are small beside this one's movement."""
    n_groups, size = dimensions(groups)
    violation = movement = 0.0
    for l in range(len(excess)):
        violation += excess[l]
    for q in range(n_groups if violation else 0):
        for a in range(size):
            row = np.uint64(j * size + a)
            for i in range(offsets.shape[2]):
                change = offsets[q, a, i] + groups.covariances[q, row, i] - dual[q, row, i]
                movement += (groups.weights[q] * change) ** 2
    return violation > movement * looseness**4


@inner_kernel
def _add_worst(members: Ints, count: int, excess: Floats) -> int:
    """Append the variables with the largest excess, at most about doubling the set."""
    floor = 0.0
    while True:
        end, total = count, 0.0
        for l in range(len(excess)):
            if excess[l] > floor:
                members[end], total = l, total + np.sqrt(excess[l])
                end += 1
        if end - count <= max(_FEWEST_CANDIDATES, count):
            return end
        mean = (0.999 * total / (end - count)) ** 2
        if not mean > floor:
            return end
        floor = mean


@inner_kernel
def _move(
    dual: Floats, precision: Floats, offsets: Floats, groups: Groups, j: int, relaxation: float
) -> float:
    """Move j's rows and columns of W to S + `offsets` and beyond. Return the step's size."""
    n_groups, size = dimensions(groups)
    step = 0.0
    for q in range(n_groups):
        for a in range(size):
            row, moved = np.uint64(j * size + a), 0.0
            for i in range(offsets.shape[2]):
                change = offsets[q, a, i] + groups.covariances[q, row, i] - dual[q, row, i]
                moved += change * change * precision[q, i, i]
                dual[q, row, i] += relaxation * change
            step += groups.weights[q] * moved * precision[q, row, row]
        for i in range(offsets.shape[2]):
            for a in range(size):
                dual[q, i, np.uint64(j * size + a)] = dual[q, np.uint64(j * size + a), i]
    return step
