import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import glasso_objective, off_diagonal, random_covariance
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from blockggm.solvers import graphical_lasso
from blockggm.solvers.glasso.ascent import Mode
from blockggm.solvers.glasso.certificate import is_clearly_positive
from blockggm.solvers.glasso.part import Part
from blockggm.solvers.glasso.scalar import ScalarAscent
from blockggm.solvers.solution import Solution


@given(st.integers(0, 10**6), st.integers(3, 150), st.integers(2, 90), st.floats(0.02, 0.6))
def test_the_residual_covers_the_true_error_at_any_tolerance(seed, n, p, alpha):
    units = np.exp(np.random.default_rng(seed).normal(size=p) - seed % 3 / 2)
    S = random_covariance(n, p, seed) * np.outer(units, units)
    penalties = off_diagonal(alpha, p) * np.outer(units, units)
    best = glasso_objective(S, penalties, graphical_lasso(S, penalties, tol=1e-11).estimate)
    for tol in (1e-1, 1e-3, 1e-6):
        solution = graphical_lasso(S, penalties, tol=tol)
        reached = glasso_objective(S, penalties, solution.estimate)
        assert (reached - best) / np.clip(abs(reached), 1, p) <= solution.residual + 1e-12
        assert solution.residual <= tol


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("p", [15, 16, 17, 64, 65, 130])
def test_the_bound_is_just_above_the_gap_from_two_factorisations(p, dtype):
    S = random_covariance(60, p, seed=p)
    S /= np.sqrt(np.outer(S.diagonal(), S.diagonal()))
    penalties = off_diagonal(0.08, p)
    ascent = ScalarAscent(Part(S, penalties, np.zeros(p), np.arange(p), np.zeros(p, np.int32)))
    ascent.prepare(Mode(np.float32, 0.1, 1.0))
    ascent.restart(0.0)
    ascent.prepare(Mode(dtype, 0.1, 1.0))
    for _ in range(3):
        ascent.sweep(1.2, 0.1)
    result = ascent.certify()

    theta = sparse.coo_array((result.values, (result.rows, result.columns))).toarray()
    dual = np.where(theta != 0, S + penalties * np.sign(theta), ascent.dual)
    objective = glasso_objective(S, penalties, theta)
    gap = objective - np.linalg.slogdet(dual)[1] - p
    assert (abs(dual - S) <= penalties + 1e-15).all()
    assert gap - 1e-12 <= result.gap <= 1.2 * gap + 1e-12
    assert result.objective.least - 1e-9 <= objective <= result.objective.most + 1e-9


@pytest.mark.parametrize("smallest", [1e-1, 1e-3, -1e-9, -1e-3, -1.0])
@pytest.mark.parametrize("seed", range(5))
def test_only_a_positive_definite_matrix_is_clearly_positive(seed, smallest):
    links = sparse.random_array((300, 300), density=0.01, rng=seed).toarray()
    links = np.triu(links, 1) + np.triu(links, 1).T
    diagonal = np.full(300, smallest - np.linalg.eigvalsh(links)[0])
    rows = [np.r_[j, np.flatnonzero(row)] for j, row in enumerate(links)]
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    values = np.concatenate([np.r_[diagonal[j], links[j, row[1:]]] for j, row in enumerate(rows)])
    theta = starts, np.concatenate(rows).astype(np.uint32), values
    assert is_clearly_positive(theta, most_steps=5000) == (smallest > 0)


def test_a_warning_advises_only_the_limits_that_the_caller_has():
    short = Solution(None, False, 3, 0.1, 0.0)
    with pytest.warns(ConvergenceWarning, match=r"Raise the penalty\.$"):
        short.warn_if_short("GRAB")
    with pytest.warns(ConvergenceWarning, match="Raise the penalty or `max_iter`"):
        short.warn_if_short("The solver", "max_iter")
