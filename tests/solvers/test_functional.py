"""The graphical lasso on M × M blocks."""

import gglasso_answers
import numpy as np
import pytest
from block_oracle import solve_with_cvxpy
from hypothesis import given
from hypothesis import strategies as st
from oracles import group_violation, off_diagonal, random_covariance, tiles
from scipy import linalg, stats
from sklearn.exceptions import ConvergenceWarning

from blockggm import NoSolutionError
from blockggm.solvers import graphical_lasso
from blockggm.solvers.glasso import GlassoSolver


def violation(S, penalties, estimate, block_size):
    return group_violation(S - np.linalg.inv(estimate), estimate, penalties, block_size)


def pattern(estimate, block_size):
    return tiles(estimate, block_size).any(axis=(2, 3))


@pytest.mark.parametrize(("n", "diagonal"), [(60, 0), (7, 0), (2, 0.2)])
def test_agrees_with_cvxpy(n, diagonal):
    S = random_covariance(n, 12, seed=n)
    weights = np.random.default_rng(0).uniform(0.1, 0.4, (4, 4))
    penalties = weights + weights.T
    np.fill_diagonal(penalties, diagonal)
    least, minimiser, objective = solve_with_cvxpy([S], penalties, 3)
    solution = graphical_lasso(S, penalties, 3, tol=1e-11)

    assert solution.objective == pytest.approx(least, abs=1e-6)
    assert solution.objective == pytest.approx(objective([solution.estimate]), abs=1e-10)
    np.testing.assert_allclose(solution.estimate, minimiser[0], atol=1e-3 * minimiser.max())


def test_agrees_with_gglasso():
    expected = gglasso_answers.stored("functional")
    estimate = graphical_lasso(gglasso_answers.covariances(1)[0], 0.4, 2, tol=1e-13).estimate
    np.testing.assert_allclose(estimate, expected, atol=1e-6)
    np.testing.assert_array_equal(estimate == 0, expected == 0)
    assert (expected == 0).any()


@given(st.integers(0, 999), st.integers(1, 12), st.integers(2, 4), st.floats(-2, 0.5))
def test_any_problem_meets_its_optimality_conditions(seed, p, size, log_penalty):
    S, penalty = random_covariance(size + 3 + seed % 50, p * size, seed), 10**log_penalty
    estimate = graphical_lasso(S, penalty, size, tol=1e-12).estimate

    np.testing.assert_array_equal(estimate, estimate.T)
    assert np.linalg.eigvalsh(estimate)[0] > 0
    assert violation(S, off_diagonal(penalty, p), estimate, size) < 1e-4


@pytest.mark.parametrize("penalty", [0.4, 1.1])
def test_a_large_singular_problem_meets_them_whole_or_split(penalty):
    S = random_covariance(80, 450, seed=0)
    estimate = graphical_lasso(S, penalty, 3, tol=1e-12).estimate
    assert violation(S, off_diagonal(penalty, 150), estimate, 3) < 1e-4
    assert 150 < pattern(estimate, 3).sum() < 150**2 / 2


def test_the_residual_bounds_the_error():
    S = random_covariance(30, 60, seed=1)
    least = graphical_lasso(S, 0.2, 4, tol=1e-13).objective
    loose = graphical_lasso(S, 0.2, 4, tol=1e-3)
    assert 1e-9 < loose.objective - least <= loose.residual * np.clip(abs(loose.objective), 1, 60)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_and_each_variables_axes_do_not_matter(unit):
    S = random_covariance(50, 30, seed=2)
    turn = linalg.block_diag(*stats.ortho_group.rvs(3, size=10, random_state=0))
    expected = graphical_lasso(S, 0.6, 3, tol=1e-13).estimate
    turned = graphical_lasso(unit * turn @ S @ turn.T, unit * 0.6, 3, tol=1e-13).estimate
    np.testing.assert_allclose(unit * turn.T @ turned @ turn, expected, atol=1e-5)
    np.testing.assert_array_equal(pattern(turned, 3), pattern(expected, 3))


def test_a_start_changes_only_the_time():
    S = random_covariance(25, 48, seed=3)
    cold = graphical_lasso(S, 0.3, 3, tol=1e-10)
    assert graphical_lasso(S, 0.3, 3, start=cold).n_iter == 1 < cold.n_iter
    for start in (graphical_lasso(S, 1.0, 3), graphical_lasso(S, 0.02, 3), -np.eye(48)):
        warm = graphical_lasso(S, 0.3, 3, start=start)
        assert warm.objective == pytest.approx(cold.objective, abs=1e-6)


def test_an_infinite_penalty_forbids_a_pair():
    S, chain = random_covariance(40, 16, seed=4), abs(np.subtract.outer(range(8), range(8))) < 2
    solver = GlassoSolver(S, 2)
    solver.solve(0.05)
    estimate = solver.solve(np.where(chain, 0, np.inf), tol=1e-13).estimate.toarray()
    np.testing.assert_array_equal(pattern(estimate, 2), chain)
    np.testing.assert_allclose(tiles(np.linalg.inv(estimate) - S, 2)[chain], 0, atol=1e-5)


def test_no_penalty_gives_the_inverse_if_there_is_one():
    S = random_covariance(100, 12, seed=5)
    estimate = graphical_lasso(S, 0, 3, tol=1e-13).estimate
    np.testing.assert_allclose(estimate, np.linalg.inv(S), atol=1e-4)
    with pytest.raises(NoSolutionError, match="singular"):
        graphical_lasso(random_covariance(8, 12, seed=5), 0, 3)


def test_a_variable_with_dependent_scores_is_named():
    copies = np.array([0, 1, 2, 2, 4, 5])
    S = random_covariance(50, 6, seed=6)[np.ix_(copies, copies)]
    with pytest.raises(NoSolutionError, match="Variable 1 has fewer than 2 independent scores"):
        graphical_lasso(S, 0.1, 2)
    assert graphical_lasso(S, np.full((3, 3), 0.1), 2).converged


def test_stopping_short_is_reported_with_a_valid_estimate():
    with pytest.warns(ConvergenceWarning):
        solution = graphical_lasso(random_covariance(10, 60, seed=7), 0.02, 3, max_iter=1)
    assert not solution.converged
    assert np.linalg.eigvalsh(solution.estimate)[0] > 0


def test_nearly_collinear_scores_with_a_tiny_penalty_are_solved():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(60, 4)) @ rng.normal(size=(4, 24)) + 0.02 * rng.normal(size=(60, 24))
    S = np.corrcoef(scores, rowvar=False)
    solution = graphical_lasso(S, 1e-3, block_size=4)
    subgradients = tiles(np.linalg.inv(solution.estimate) - S, 4)

    assert solution.converged
    assert np.linalg.eigvalsh(solution.estimate)[0] > 0
    assert np.linalg.norm(subgradients, axis=(2, 3)).max() < 1.05e-3
