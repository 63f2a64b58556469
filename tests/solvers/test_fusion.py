import cvxpy as cp
import numpy as np
import pytest
from numba import njit

from blockggm.solvers.glasso.blockwise.groups import Groups
from blockggm.solvers.glasso.blockwise.many_numbers import fuse_many_numbers
from blockggm.solvers.glasso.blockwise.penalty import (
    BLOCKS,
    CURVATURE,
    FUSED,
    FUSED_ENTRIES,
    LINEAR,
    N_LAYERS,
    Terms,
)
from blockggm.solvers.glasso.blockwise.proximal import shrink_pair


@njit
def step(pair, duals, groups, terms):
    shrink_pair(pair, duals, groups, terms, 1e-7)


@njit
def step_many(pair, terms):
    fuse_many_numbers(pair, terms)


@pytest.mark.parametrize(("kind", "norm"), [(FUSED, 2), (FUSED_ENTRIES, 1)])
def test_the_step_for_two_groups_agrees_with_cvxpy_from_any_start(kind, norm):
    rng, x = np.random.default_rng(kind), cp.Variable((2, 4))
    root, linear = cp.Parameter((2, 4)), cp.Parameter((2, 4))
    sparsity, coupling = cp.Parameter(nonneg=True), cp.Parameter(nonneg=True)
    loss = cp.sum_squares(cp.multiply(root, x)) / 2 - cp.sum(cp.multiply(linear, x))
    penalty = sparsity * cp.sum(cp.norm(x, axis=1)) + coupling * cp.norm(x[0] - x[1], norm)
    problem = cp.Problem(cp.Minimize(loss + penalty))
    groups, outcomes = Groups.of(np.zeros((2, 2, 2)), [0.5, 0.5], 2), set()
    for trial in range(200):
        root.value, linear.value = 10 ** rng.uniform(-1, 1, (2, 4)), rng.normal(size=(2, 4))
        sparsity.value, coupling.value = rng.uniform(0, 2) * (trial % 9 > 0), rng.uniform(0, 2)
        least = problem.solve(solver="CLARABEL")
        pair = np.zeros((N_LAYERS, 2, 4))
        pair[CURVATURE], pair[LINEAR] = root.value**2, linear.value
        pair[BLOCKS] = rng.normal(size=(2, 4)) * rng.choice([0, 1e-6, 1, 100], (2, 1))
        step(
            pair,
            np.zeros((2, 2, 4)),
            groups,
            Terms(float(sparsity.value), float(coupling.value), kind),
        )

        x.value = pair[BLOCKS]
        assert problem.objective.value <= least + 1e-7 * (1 + abs(least))
        np.testing.assert_allclose(pair[LINEAR], linear.value, atol=1e-10)
        outcomes.add((*x.value.any(axis=1), np.array_equal(*x.value)))
    assert len(outcomes) == 5


@pytest.mark.parametrize("n_groups", [3, 12])
def test_the_step_for_many_tables_agrees_with_cvxpy(n_groups):
    rng, x = np.random.default_rng(n_groups), cp.Variable(n_groups)
    root, linear = cp.Parameter(n_groups), cp.Parameter(n_groups)
    sparsity, coupling = cp.Parameter(nonneg=True), cp.Parameter(nonneg=True)
    later, earlier = np.tril_indices(n_groups, -1)
    loss = cp.sum_squares(cp.multiply(root, x)) / 2 - linear @ x
    penalty = sparsity * cp.norm1(x) + coupling * cp.norm1(x[later] - x[earlier])
    problem, n_levels = cp.Problem(cp.Minimize(loss + penalty)), set()
    for trial in range(100):
        root.value, linear.value = 10 ** rng.uniform(-1, 1, n_groups), rng.normal(size=n_groups)
        sparsity.value, coupling.value = rng.random() * (trial % 5 > 0), rng.random() / n_groups
        least = problem.solve(solver="CLARABEL")
        pair = np.zeros((N_LAYERS, n_groups, 1))
        pair[CURVATURE, :, 0], pair[LINEAR, :, 0] = root.value**2, linear.value
        step_many(pair, Terms(float(sparsity.value), float(coupling.value), FUSED))

        x.value = pair[BLOCKS, :, 0]
        assert problem.objective.value <= least + 1e-7 * (1 + abs(least))
        n_levels.add(len(set(x.value)))
    assert len(n_levels) >= 3
