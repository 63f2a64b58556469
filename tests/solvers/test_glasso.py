import pickle
from functools import partial
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import glasso_objective, group_violation, off_diagonal, random_covariance
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from blockggm import InputError, NoSolutionError
from blockggm.numerics import lanes
from blockggm.solvers import graphical_lasso


def assert_solves(S, penalties, solution):
    """Check the estimate's form, and its duality gap at a dual point built here."""
    precision = solution.estimate
    assert solution.converged
    assert np.array_equal(precision, precision.T)
    assert np.linalg.eigvalsh(precision)[0] > 0
    # Any feasible point bounds the optimum; one from a more exact solve bounds it tightly.
    closer = graphical_lasso(S, penalties, tol=1e-10).estimate
    dual = np.clip(np.linalg.inv(closer), S - penalties, S + penalties)
    dual = np.where(closer != 0, S + penalties * np.sign(closer), dual)
    objective = glasso_objective(S, penalties, precision)
    assert np.linalg.eigvalsh(dual)[0] > 0
    assert objective - np.linalg.slogdet(dual)[1] - len(S) <= 1e-6 * max(abs(objective), 1)
    assert solution.objective == pytest.approx(objective, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize(("n", "weighted"), [(40, False), (5, False), (40, True), (5, True)])
def test_agrees_with_cvxpy(n, weighted):
    S = random_covariance(n, 8, seed=n)
    weights = np.random.default_rng(0).random((8, 8))
    penalties = 0.1 * (weights + weights.T) if weighted else off_diagonal(0.1, 8)
    theta = cp.Variable((8, 8), symmetric=True)
    objective = (
        -cp.log_det(theta) + cp.trace(S @ theta) + cp.sum(cp.multiply(penalties, cp.abs(theta)))
    )
    optimum = cp.Problem(cp.Minimize(objective)).solve(solver="CLARABEL")

    solution = graphical_lasso(S, penalties if weighted else 0.1)

    assert solution.objective == pytest.approx(optimum, rel=1e-6)
    np.testing.assert_allclose(solution.estimate, theta.value, atol=3e-3)
    assert np.all(solution.estimate[abs(theta.value) < 1e-7] == 0)


@pytest.mark.parametrize("alpha", [0.05, 0.3, 0.6])
def test_meets_the_optimality_conditions_on_a_large_problem(alpha):
    S = random_covariance(150, 300, seed=1)
    solution = graphical_lasso(S, alpha, tol=1e-12)
    gradient = S - np.linalg.inv(solution.estimate)
    assert group_violation(gradient, solution.estimate, off_diagonal(alpha, 300)) < 1e-4
    assert_solves(S, off_diagonal(alpha, 300), solution)


def with_duplicates():
    table = np.random.default_rng(0).normal(size=(30, 10))
    return np.corrcoef(np.hstack([table, table[:, :4]]), rowvar=False)


HARD_CASES = {
    "breast cancer": (np.corrcoef(load_breast_cancer().data, rowvar=False), 0.01),
    "breast cancer in its own units": (np.cov(load_breast_cancer().data, rowvar=False), 0.01),
    "5 samples of 20 variables": (random_covariance(5, 20, seed=0), 0.01),
    "5 samples and almost no penalty": (random_covariance(5, 20, seed=0), 1e-4),
    "duplicated columns": (with_duplicates(), 0.01),
    "two variables": (np.array([[6.0, 2.0], [2.0, 1.0]]), 0.1),
    "one variable": (np.array([[4.0]]), 0.1),
    "diagonal": (np.diag([1.0, 2.0, 3.0]), 0.1),
    "tiny": (1e-12 * random_covariance(50, 12, seed=0), 1e-13),
    "no penalty": (random_covariance(50, 12, seed=0), 0.0),
}


@pytest.mark.parametrize("case", HARD_CASES)
def test_solves_hard_cases(case):
    S, alpha = HARD_CASES[case]
    assert_solves(S, off_diagonal(alpha, len(S)), graphical_lasso(S, alpha))


@pytest.mark.parametrize(("first", "second"), [(0.9, 0.005), (0.005, 0.6)])
def test_a_start_from_a_distant_penalty_does_no_harm(first, second):
    S = random_covariance(15, 40, seed=2)
    warm = graphical_lasso(S, second, start=graphical_lasso(S, first))
    assert_solves(S, off_diagonal(second, 40), warm)


def test_a_start_that_is_not_a_precision_matrix_does_no_harm():
    S = random_covariance(50, 10, seed=2)
    assert_solves(S, off_diagonal(0.1, 10), graphical_lasso(S, 0.1, start=-np.ones((10, 10))))


def test_a_start_at_the_solution_ends_in_one_sweep():
    S = random_covariance(100, 40, seed=3)
    assert graphical_lasso(S, 0.1, start=graphical_lasso(S, 0.1, tol=1e-13)).n_iter == 1


def test_zero_penalties_on_a_singular_covariance_are_solved_if_they_can_be():
    S, penalties = random_covariance(8, 20, seed=4), off_diagonal(0.05, 20)
    penalties[:4, :4] = 0
    assert_solves(S, penalties, graphical_lasso(S, penalties))
    penalties[:12, :12] = 0
    with pytest.raises(NoSolutionError, match="singular"):
        graphical_lasso(S, penalties)


@given(st.integers(0, 10**6), st.integers(2, 40), st.integers(2, 25), st.floats(0.01, 1))
def test_any_weighted_problem_is_certified(seed, n, p, alpha):
    rng = np.random.default_rng(seed)
    units = 10 ** rng.uniform(-3, 3, p)
    weights = rng.uniform(0.1, 1, (p, p))
    S, penalties = random_covariance(n, p, seed), alpha * (weights + weights.T)
    assert_solves(S, penalties, plain := graphical_lasso(S, penalties))
    rescaled = graphical_lasso(S * np.outer(units, units), penalties * np.outer(units, units))
    expected = plain.objective + 2 * np.log(units).sum()
    assert rescaled.objective == pytest.approx(expected, abs=1e-6 * p)


def test_stopping_short_is_reported():
    with pytest.warns(ConvergenceWarning, match="stopped short"):
        solution = graphical_lasso(random_covariance(50, 40, seed=5), 0.02, max_iter=1)
    assert not solution.converged
    assert solution.residual > 1e-8
    assert np.linalg.eigvalsh(solution.estimate)[0] > 0


@pytest.mark.parametrize(
    ("S", "penalty", "message"),
    [
        ([[1, 2], [2, 1]], 0.1, "indefinite"),
        ([[1, 0.5], [0.2, 1]], 0.1, "not symmetric"),
        ([[1, np.nan], [np.nan, 1]], 0.1, "finite"),
        (np.ones((2, 3)), 0.1, "square"),
        (np.eye(2), -1, "at least 0"),
        (np.eye(2), np.ones((3, 3)), "2 × 2"),
    ],
)
def test_bad_input_is_named(S, penalty, message):
    with pytest.raises(InputError, match=message):
        graphical_lasso(S, penalty)


@pytest.mark.parametrize("size", [70, 730])
@pytest.mark.parametrize(
    ("upper", "lower", "message"),
    [(0.1, 0.2, "not symmetric"), (np.inf, np.inf, "is inf"), (9, 9, "indefinite")],
)
def test_one_bad_pair_in_a_large_matrix_is_named(size, upper, lower, message):
    for row, column in [(0, 1), (0, size - 1), (size - 2, size - 1), (17, 48)]:
        S = np.eye(size)
        S[row, column], S[column, row] = upper, lower
        with pytest.raises(InputError, match=f"{message}.* {column}"):
            graphical_lasso(S, 0.1)


def test_the_thread_count_does_not_change_the_estimate():
    S = random_covariance(200, 730, seed=6)
    with threadpool_limits(1):
        alone = graphical_lasso(S, 0.3)
    with threadpool_limits(2):
        helped = graphical_lasso(S, 0.3)
    assert np.array_equal(alone.estimate, helped.estimate)
    assert_solves(S, off_diagonal(0.3, 730), helped)


def test_what_memory_held_before_does_not_matter(monkeypatch):
    S, estimates = np.corrcoef(load_breast_cancer().data, rowvar=False), []
    for litter in (0, np.nan, 1e30):
        dirty = partial(lambda litter, size, dtype: np.full(size, litter, dtype), litter)
        monkeypatch.setattr(lanes, "np", SimpleNamespace(empty=dirty))
        estimates.append(graphical_lasso(S, 0.01).estimate)
    assert (np.array(estimates) == estimates[0]).all()


def test_the_objective_survives_pickling_and_edits_to_the_estimate():
    S = random_covariance(100, 40, seed=3)
    solution = graphical_lasso(S, 0.2)
    expected = glasso_objective(S, off_diagonal(0.2, 40), solution.estimate)
    solution.estimate[:] = S[:] = 0
    assert pickle.loads(pickle.dumps(solution)).objective == pytest.approx(expected)


def test_zero_variance_needs_a_penalised_diagonal():
    with pytest.raises(NoSolutionError, match="Variable 1 has zero variance"):
        graphical_lasso(np.diag([1.0, 0.0]), 0.5)
    assert graphical_lasso(np.diag([1.0, 0.0]), np.full((2, 2), 0.5)).estimate[1, 1] == 2
