import cvxpy as cp
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from blockggm import InputError, NoSolutionError
from blockggm.solvers import graphical_lasso, latent_graphical_lasso
from blockggm.solvers.latent import LatentSolver


def covariance(n, p, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    x[:, 1:] += 0.5 * x[:, :-1]
    return np.corrcoef((x + rng.normal(size=(n, 2)) @ rng.normal(size=(2, p))).T)


def objective(S, penalties, beta, found):
    observed = found.sparse - found.low_rank
    loss = np.vdot(S, observed) - np.linalg.slogdet(observed)[1]
    return loss + (penalties * abs(found.sparse)).sum() + beta * np.trace(found.low_rank)


@pytest.mark.parametrize(
    ("n", "alpha", "beta", "weighted"),
    [(200, 0.05, 0.15, False), (6, 0.1, 0.2, False), (30, 0.1, 0.3, True)],
)
def test_it_agrees_with_cvxpy(n, alpha, beta, weighted):
    S, penalties = covariance(n, 10, n), alpha * (1 - np.eye(10))
    if weighted:
        weights = np.random.default_rng(0).random((10, 10))
        penalties = alpha * (weights + weights.T)
    theta, low_rank = cp.Variable((10, 10), symmetric=True), cp.Variable((10, 10), PSD=True)
    loss = cp.trace(S @ (theta - low_rank)) - cp.log_det(theta - low_rank)
    penalty = cp.sum(cp.multiply(penalties, cp.abs(theta))) + beta * cp.trace(low_rank)
    least = cp.Problem(cp.Minimize(loss + penalty)).solve(cp.CLARABEL)

    solution = latent_graphical_lasso(S, penalties if weighted else alpha, beta)
    found = solution.estimate
    assert solution.converged
    assert found.loadings.shape[1] >= 1
    assert solution.objective == pytest.approx(objective(S, penalties, beta, found), abs=1e-9)
    assert solution.objective == pytest.approx(least, abs=1e-6)
    np.testing.assert_allclose(found.sparse, theta.value, atol=5e-3)
    np.testing.assert_allclose(found.low_rank, low_rank.value, atol=5e-3)


@pytest.mark.parametrize("seed", range(12))
def test_the_optimality_conditions_hold(seed):
    rng = np.random.default_rng(seed)
    n, p, alpha = rng.choice([8, 40, 500]), rng.choice([15, 70]), 10 ** rng.uniform(-1.7, -0.5)
    S, beta = covariance(n, p, seed), alpha * rng.uniform(1, 12)
    solution = latent_graphical_lasso(S, alpha, beta, 1e-10)
    theta, low_rank, loadings = solution.estimate
    W, off = np.linalg.inv(theta - low_rank), 1 - np.eye(p)
    assert solution.converged
    np.testing.assert_allclose(W, np.linalg.inv(theta) + loadings @ loadings.T, atol=1e-9)
    assert (abs(W - S) <= alpha * off + 1e-3).all()
    np.testing.assert_allclose(
        (W - S)[theta != 0], (alpha * off * np.sign(theta))[theta != 0], atol=1e-3
    )
    assert np.linalg.eigvalsh(W - S)[0] >= -beta - 1e-3
    np.testing.assert_allclose((W - S + beta * np.eye(p)) @ low_rank, 0, atol=1e-3)


@pytest.mark.parametrize("max_iter", [1, 2, 4])
def test_the_certificate_bounds_the_error_of_an_early_stop(max_iter):
    S = covariance(100, 40, 1)
    best = latent_graphical_lasso(S, 0.03, 0.3, 1e-10).objective
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        early = latent_graphical_lasso(S, 0.03, 0.3, 1e-10, max_iter)
    assert (
        0 < early.objective - best <= early.residual * np.clip(abs(early.objective), 1, 40) * 1.01
    )


def test_a_large_trace_penalty_leaves_the_graphical_lasso():
    S = covariance(100, 20, 2)
    found = latent_graphical_lasso(S, 0.1, 20.0).estimate
    assert not found.low_rank.any()
    np.testing.assert_allclose(found.sparse, graphical_lasso(S, 0.1).estimate, atol=1e-3)


@pytest.mark.parametrize("rank", [1, 2, 5])
def test_a_rank_gets_about_the_least_penalty_that_allows_it(rank):
    S = covariance(300, 30, 3)
    solution, beta = LatentSolver(S).solve_for_rank(0.05, rank, 1e-8)
    assert len(solution.estimate[1].ratios) <= rank
    assert solution.objective == pytest.approx(latent_graphical_lasso(S, 0.05, beta).objective)
    assert latent_graphical_lasso(S, 0.05, 0.8 * beta).estimate.loadings.shape[1] > rank


def test_impossible_problems_are_refused():
    with pytest.raises(InputError, match="at least 0"):
        latent_graphical_lasso(np.eye(3), 0.1, -1.0)
    with pytest.raises(NoSolutionError, match="zero variance"):
        latent_graphical_lasso(np.diag([1.0, 0, 1]), 0.1, 0.1)
    with pytest.raises(NoSolutionError, match="singular"):
        latent_graphical_lasso(covariance(4, 10, 0), 0.0, 0.1)
    with pytest.raises(NoSolutionError, match="singular"):
        latent_graphical_lasso(covariance(4, 10, 0), 0.1, 0.0)
