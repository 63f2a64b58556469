"""The joint graphical lasso."""

import gglasso_answers
import numpy as np
import pytest
from block_oracle import solve_with_cvxpy
from hypothesis import example, given
from hypothesis import strategies as st
from oracles import off_diagonal, random_covariance, tiles
from sklearn.exceptions import ConvergenceWarning

from blockggm import InputError, NoSolutionError
from blockggm.solvers import graphical_lasso, joint_graphical_lasso
from blockggm.solvers.glasso.blockwise.ascent import BlockAscent

COUPLINGS = ("group", "fused", "fused_entries")
SHAPES = [(2, 1), (3, 1), (2, 2), (3, 2)]  # groups, and scores per variable


def related_covariances(sizes, width, seed):
    rng = np.random.default_rng(seed)
    truth = random_covariance(10 * width, width, seed)
    samples = [rng.multivariate_normal(np.zeros(width), truth, n, method="cholesky") for n in sizes]
    return np.array([own.T @ own / len(own) for own in samples])


@pytest.mark.parametrize("coupling", COUPLINGS)
@pytest.mark.parametrize(("n_groups", "size"), SHAPES)
def test_agrees_with_cvxpy_and_its_zeros_and_ties_are_exact(coupling, n_groups, size):
    sizes, p = [30, 5, 14][:n_groups], 5 - size
    S, penalties = related_covariances(sizes, p * size, seed=1), (0.08 * size, 0.07)
    least, minimiser, objective = solve_with_cvxpy(
        S, off_diagonal(penalties[0], p), size, penalties[1], coupling, sizes
    )
    solution = joint_graphical_lasso(S, *penalties, coupling, sizes, size, tol=1e-12)
    estimate = solution.estimate

    assert solution.objective == pytest.approx(least, abs=1e-6)
    assert solution.objective == pytest.approx(objective(estimate), abs=1e-10)
    np.testing.assert_allclose(estimate, minimiser, atol=1e-3 * minimiser.max())
    np.testing.assert_array_equal(estimate == 0, abs(minimiser) < 1e-6)
    np.testing.assert_array_equal(
        estimate[0] == estimate[1], abs(minimiser[0] - minimiser[1]) < 1e-6
    )


@pytest.mark.parametrize(("coupling", "count"), [("group", 3), ("fused", 2)])
def test_agrees_with_gglasso(coupling, count):
    S, expected = gglasso_answers.covariances(count), gglasso_answers.stored(coupling)
    penalties = gglasso_answers.SPARSITY / count, gglasso_answers.COUPLING / count
    solution = joint_graphical_lasso(S, *penalties, coupling, tol=1e-13, fuse_diagonal=False)
    np.testing.assert_allclose(solution.estimate, expected, atol=1e-6)
    np.testing.assert_array_equal(solution.estimate == 0, expected == 0)


@pytest.mark.parametrize("penalty", [0.08, 0.3])
def test_a_large_fused_problem_meets_its_optimality_conditions(penalty):
    S, shares, strength = related_covariances([90, 60], 200, seed=2), np.array([0.6, 0.4]), 0.04
    theta = joint_graphical_lasso(S, penalty, strength, "fused", shares, tol=1e-13).estimate
    subgradient = shares[:, None, None] * (np.linalg.inv(theta) - S)
    # Each condition leaves an interval for the fusion's subgradient, and they must overlap.
    sparsity, apart = off_diagonal(penalty, 200), theta[0] - theta[1]
    own = subgradient - sparsity * np.sign(theta)
    centres = np.array([own[0], -own[1], strength * np.sign(apart)])
    radii = np.array([*(sparsity * (theta == 0)), strength * (apart == 0)])

    assert ((centres - radii).max(axis=0) - (centres + radii).min(axis=0)).max() < 1e-5
    assert ((theta[0] != 0) & (apart == 0)).sum() > 50
    assert (apart != 0).sum() > 50


@pytest.mark.parametrize("size", [1, 3])
def test_a_large_group_problem_meets_its_optimality_conditions(size):
    S, penalty, strength = related_covariances([50] * 3, 150, seed=3), 0.05 * size, 0.05
    theta = joint_graphical_lasso(S, penalty, strength, block_size=size, tol=1e-13).estimate
    off = ~np.eye(150 // size, dtype=bool)
    subgradient, blocks = (
        np.array([tiles(own, size)[off].reshape(off.sum(), -1) for own in stack])
        for stack in ((np.linalg.inv(theta) - S) / 3, theta)
    )
    lengths = np.linalg.norm(subgradient, axis=2, keepdims=True)
    rest = subgradient * np.maximum(1 - penalty / np.maximum(lengths, 1e-300), 0)
    norms = np.linalg.norm(blocks, axis=(0, 2), keepdims=True)
    used = norms.ravel() > 0

    assert 100 < used.sum() < 0.8 * len(used)
    np.testing.assert_allclose(
        rest[:, used], strength * blocks[:, used] / norms[:, used], atol=1e-5
    )
    assert np.linalg.norm(rest[:, ~used], axis=(0, 2)).max() < strength + 1e-5


@given(
    st.integers(0, 999),
    st.sampled_from(SHAPES),
    st.sampled_from(COUPLINGS),
    st.tuples(st.floats(-2, 0), st.floats(-2.5, 0)),
    st.sampled_from([1e-8, 1, 1e8]),
)
@example(464, (3, 2), "fused_entries", (0.0, -0.9765625), 1e-8)
def test_order_and_units_do_not_matter(seed, shape, coupling, log_penalties, unit):
    (n_groups, size), rng = shape, np.random.default_rng(seed)
    sizes, penalties = rng.integers(5, 40, n_groups), 10.0 ** np.array(log_penalties)
    S = related_covariances(sizes, size * (1 + seed % 8), seed)
    first = joint_graphical_lasso(S, *penalties, coupling, sizes, size)
    second = joint_graphical_lasso(
        unit * np.flip(S), *(unit * penalties), coupling, sizes[::-1], size
    )

    np.testing.assert_array_equal(first.estimate, first.estimate.mT)
    assert np.linalg.eigvalsh(first.estimate).min() > 0
    assert second.objective - len(S[0]) * np.log(unit) == pytest.approx(first.objective, abs=1e-6)


@pytest.mark.parametrize("coupling", COUPLINGS)
@pytest.mark.parametrize(("n_groups", "size"), SHAPES)
def test_the_extremes_are_separate_fits_and_a_pooled_one(coupling, n_groups, size):
    shares = np.arange(1, n_groups + 1) / sum(range(n_groups + 1))
    S = related_covariances([20] * n_groups, 12, seed=4)
    apart, tied = (
        joint_graphical_lasso(S, 0.05, strength, coupling, shares, size, tol=1e-13).estimate
        for strength in (0, 10)
    )
    for own, share, estimate in zip(S, shares, apart, strict=True):
        expected = graphical_lasso(own, 0.05 / share, size, tol=1e-13).estimate
        np.testing.assert_allclose(estimate, expected, atol=1e-4)
    if coupling != "group":
        pooled = graphical_lasso(np.tensordot(shares, S, 1), 0.05 * n_groups, size, tol=1e-13)
        np.testing.assert_allclose(tied[0], pooled.estimate, atol=1e-4)
        assert (tied == tied[0]).all()


@pytest.mark.parametrize("coupling", COUPLINGS)
def test_a_start_changes_only_the_time(coupling):
    S = related_covariances([25, 15], 40, seed=5)
    cold = joint_graphical_lasso(S, 0.05, 0.03, coupling, tol=1e-10)
    assert joint_graphical_lasso(S, 0.05, 0.03, coupling, start=cold).n_iter == 1 < cold.n_iter
    for penalties in ((0.4, 0.2), (0.01, 0)):
        start = joint_graphical_lasso(S, *penalties, coupling).estimate
        warm = joint_graphical_lasso(S, 0.05, 0.03, coupling, start=start)
        assert warm.objective == pytest.approx(cold.objective, abs=1e-6)


def test_fusing_lets_groups_make_up_for_what_each_lacks():
    S = related_covariances([4, 4], 6, seed=6)
    S[0, 0] = S[0, :, 0] = 0
    least, _, _ = solve_with_cvxpy(S, np.zeros((6, 6)), 1, 0.1, "fused", (1, 1))
    assert joint_graphical_lasso(S, 0, 0.1, "fused").objective == pytest.approx(least, abs=1e-5)
    with pytest.raises(NoSolutionError, match="Variable 0 has zero variance"):
        joint_graphical_lasso(S, 0.1, 0.1, "group")
    with pytest.raises(NoSolutionError, match="singular"):
        joint_graphical_lasso(related_covariances([2, 2], 6, seed=6), 0, 0.1, "fused")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"S": np.eye(3)}, "two or more groups"),
        ({"S": [np.eye(3)]}, "two or more groups"),
        ({"S": [np.eye(3), np.eye(2)]}, "all of one size"),
        ({"S": [np.eye(2), [[1, 2], [2, 1]]]}, "Covariance 1 is indefinite"),
        ({"coupling": "lasso"}, "`coupling` is 'lasso'"),
        ({"coupling_penalty": -1}, "penalty is -1"),
        ({"n_samples": [10, 0]}, "2 positive numbers, one for each group"),
        ({"n_samples": 10}, "2 positive numbers, one for each group"),
        ({"block_size": 2}, "block_size"),
        ({"start": np.eye(3)}, "`start` must hold 2 estimates"),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = {"S": [np.eye(3)] * 2, "penalty": 0.1, "coupling_penalty": 0.1}
    with pytest.raises(InputError, match=message):
        joint_graphical_lasso(**arguments | change)


@pytest.mark.parametrize("coupling", ["fused", "fused_entries"])
@pytest.mark.parametrize("sizes", [[60, 40], [40, 30, 30]])
def test_fusing_scores_of_very_different_variance_takes_few_sweeps(coupling, sizes):
    spread = np.tile([3, 1, 0.3, 0.1], 12)
    S = related_covariances(sizes, 48, seed=6) * np.outer(spread, spread)
    strength = 0.1 if coupling == "fused" else 0.02
    solution = joint_graphical_lasso(S, 0.5, strength, coupling, sizes, 4)
    assert solution.converged
    assert solution.n_iter <= 15
    assert (tiles(solution.estimate[0], 4) != 0).any(axis=(2, 3)).sum() > 20


@pytest.mark.parametrize("coupling", COUPLINGS)
@pytest.mark.parametrize(("n_groups", "size"), [(3, 1), (3, 2)])
def test_newtons_method_alone_agrees_with_cvxpy(coupling, n_groups, size, monkeypatch):
    monkeypatch.setattr(BlockAscent, "sweep", lambda *_: np.nan)
    sizes, S = [30, 5, 14], related_covariances([30, 5, 14], 3 * size, seed=1)
    penalty = off_diagonal(0.08, 3) + np.diag([0, 0, 0.02])
    penalty[0, 2] = penalty[2, 0] = 3
    least, minimiser, _ = solve_with_cvxpy(S, penalty, size, 0.07, coupling, sizes)
    barred = np.where(penalty == 3, np.inf, penalty)
    solution = joint_graphical_lasso(S, barred, 0.07, coupling, sizes, size)

    assert solution.objective == pytest.approx(least, abs=1e-6)
    np.testing.assert_array_equal(solution.estimate == 0, abs(minimiser) < 1e-5)


def badly_scaled(seed):
    """Variances from 1e-4 to 1e4, small groups, and penalties that most entries hardly feel."""
    rng = np.random.default_rng(seed)
    n_groups, size = SHAPES[2 + seed % 2]
    sizes, spread = rng.integers(5, 20, n_groups), 10 ** rng.uniform(-2, 2, 5 * size)
    S = related_covariances(sizes, 5 * size, seed) * np.outer(spread, spread)
    return S, *10 ** rng.uniform(-4, -2, 2), COUPLINGS[seed % 3], sizes, size


@pytest.mark.parametrize("seed", range(12))
def test_badly_scaled_problems_are_solved(seed):
    solution = joint_graphical_lasso(*badly_scaled(seed))
    assert solution.converged
    np.linalg.cholesky(solution.estimate)


@pytest.mark.parametrize("max_iter", [1, 3])
def test_an_estimate_that_stops_short_is_positive_definite_with_its_true_objective(max_iter):
    S = related_covariances([5, 6], 8, seed=7) + 30
    _, _, objective = solve_with_cvxpy(S, off_diagonal(1e-3, 4), 2, 1e-3, "fused", (1, 1))
    with pytest.warns(ConvergenceWarning, match="stopped short"):
        solution = joint_graphical_lasso(S, 1e-3, 1e-3, "fused", block_size=2, max_iter=max_iter)
    assert np.linalg.eigvalsh(solution.estimate).min() > 0
    assert solution.objective == pytest.approx(objective(solution.estimate))
