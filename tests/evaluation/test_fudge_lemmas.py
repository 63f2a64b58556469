"""The steps of the FuDGE paper's appendices B and C, on random problems."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blockggm.evaluation import Population
from blockggm.numerics.arrays import block_norms
from blockggm.solvers import dtrace

seeds = st.integers(0, 2**32 - 1)
sizes = st.integers(2, 4)
block_sizes = st.integers(1, 3)
deviations = st.floats(1e-6, 1)
ROUNDING = 1 + 1e-9


def symmetric(matrix):
    return np.triu(matrix) + np.triu(matrix, 1).T


def two_precisions(rng, p, m):
    """Only the pair (0, 1) changes."""
    theta_x = np.eye(p * m) + symmetric(rng.uniform(-0.4, 0.4, (p * m, p * m))) / (p * m)
    change = np.zeros_like(theta_x)
    change[:m, m : 2 * m] = rng.uniform(0.1, 0.4, (m, m)) / m
    return theta_x, theta_x + symmetric(change)


def estimated(rng, theta, deviation):
    """A covariance with every entry off by as much as is allowed."""
    return np.linalg.inv(theta) + deviation * symmetric(rng.choice([-1, 1], theta.shape))


@given(seeds, sizes, block_sizes, deviations)
def test_b7_bounds_the_error_of_the_hessian(seed, p, m, deviation):
    rng = np.random.default_rng(seed)
    thetas = two_precisions(rng, p, m)
    s_x, s_y = (estimated(rng, theta, deviation) for theta in thetas)
    error = np.abs(np.kron(s_y, s_x) - np.kron(*np.linalg.inv(thetas[::-1]))).max()
    largest = Population.from_precisions(*thetas, m).largest_covariance
    assert error <= (deviation**2 + 2 * deviation * largest) * ROUNDING


@given(seeds, sizes, block_sizes, deviations)
def test_b15_the_penalty_is_twice_the_gradient_at_the_truth(seed, p, m, deviation):
    rng = np.random.default_rng(seed)
    theta_x, theta_y = two_precisions(rng, p, m)
    s_x, s_y = estimated(rng, theta_x, deviation), estimated(rng, theta_y, deviation)
    gradient = s_x @ (theta_x - theta_y) @ s_y - (s_y - s_x)
    penalty = Population.from_precisions(theta_x, theta_y, m).guarantee(deviation).penalty
    assert 2 * block_norms(gradient, m).max() <= penalty


@given(seeds, sizes, block_sizes, deviations)
def test_b21_bounds_the_curvature_within_the_cone(seed, p, m, deviation):
    rng = np.random.default_rng(seed)
    thetas = two_precisions(rng, p, m)
    s_x, s_y = (estimated(rng, theta, deviation) for theta in thetas)
    inside = np.kron(block_norms(thetas[0] - thetas[1], m) > 0, np.ones((m, m)))
    on, off = (rng.normal(size=s_x.shape) * mask for mask in (inside, 1 - inside))
    h = on + 3 * off * block_norms(on, m).sum() / block_norms(off, m).sum()
    curvature = Population.from_precisions(*thetas, m).guarantee(deviation).curvature
    assert np.vdot(h, s_x @ h @ s_y) / 2 >= curvature * np.vdot(h, h)


@pytest.mark.parametrize(("p", "m"), [(2, 1), (2, 3), (3, 2), (4, 2)])
def test_c1_the_dual_norm_is_the_largest_block(p, m):
    v, u = np.random.default_rng(p + m).normal(size=(p * m, p * m)), cp.Variable((p * m, p * m))
    starts = range(0, p * m, m)
    norm = sum(cp.norm(u[j : j + m, l : l + m], "fro") for j in starts for l in starts)
    dual = cp.Problem(cp.Maximize(cp.sum(cp.multiply(u, v))), [norm <= 1]).solve()
    assert dual == pytest.approx(block_norms(v, m).max(), rel=1e-6)


@given(seeds, sizes, block_sizes)
def test_c3_bounds_a_quadratic_form_and_is_attained(seed, p, m):
    rng = np.random.default_rng(seed)
    theta, matrix = rng.normal(size=(p * m, p * m)), rng.uniform(-1, 1, 2 * [(p * m) ** 2])

    def ratio(theta, matrix):
        bound = m**2 * np.abs(matrix).max() * block_norms(theta, m).sum() ** 2
        return abs(theta.ravel() @ matrix @ theta.ravel()) / bound

    signs = np.sign(theta)
    assert ratio(theta, matrix) <= 1
    assert ratio(theta, np.outer(signs, signs)) <= ROUNDING
    assert ratio(signs, np.outer(signs, signs)) == pytest.approx(1)


@given(seeds, sizes, block_sizes, st.integers(1, 4))
def test_c4_the_compatibility_constant_is_the_root_of_s(seed, p, m, s):
    rng = np.random.default_rng(seed)
    support = np.kron(rng.permutation(p * p).reshape(p, p) < s, np.ones((m, m)))
    theta = rng.normal(size=support.shape) * support
    assert block_norms(theta, m).sum() <= np.sqrt(s) * np.linalg.norm(theta) * ROUNDING
    assert block_norms(support, m).sum() == pytest.approx(np.sqrt(s) * np.linalg.norm(support))


@given(seeds, sizes, block_sizes, st.floats(0.01, 0.99), st.sampled_from([0, 1e-4, 1e-3]))
def test_the_error_is_within_the_bound_and_the_window_recovers_the_graph(
    seed, p, m, share, truncation
):
    rng = np.random.default_rng(seed)
    theta_x, theta_y = two_precisions(rng, p, m)
    exact, changed = Population.from_precisions(theta_x, theta_y, m), np.zeros((p, p), bool)
    changed[0, 1] = changed[1, 0] = True
    # Truncation leaves a trace of at most ν in every block.
    theta_y = theta_y + symmetric(rng.uniform(-1, 1, theta_y.shape)) * truncation / m
    population = replace(
        Population.from_precisions(theta_x, theta_y, m),
        n_changed=2,
        weakest_change=exact.weakest_change,
        truncation=truncation,
    )
    deviation = share * population.largest_deviation()
    guarantee = population.guarantee(deviation)
    s_x, s_y = estimated(rng, theta_x, deviation), estimated(rng, theta_y, deviation)
    estimate = dtrace(s_x, s_y, guarantee.penalty, m).estimate.toarray()
    assert np.linalg.norm(estimate - (theta_x - theta_y)) <= guarantee.error
    for threshold in guarantee.window:
        assert np.array_equal(block_norms(estimate, m) > threshold, changed)


def test_the_papers_gamma_bounds_only_the_squared_error():
    theta_x, theta_y = np.eye(2), np.array([[1, 0.5], [0.5, 1]])
    population = Population.from_precisions(theta_x, theta_y)
    guarantee = population.guarantee(1e-5)
    gamma = 9 * guarantee.penalty**2 * population.n_changed / guarantee.curvature**2
    estimate = dtrace(theta_x, np.linalg.inv(theta_y), guarantee.penalty).estimate.toarray()
    error = np.linalg.norm(estimate - (theta_x - theta_y))
    assert error**2 < gamma < error < guarantee.error
