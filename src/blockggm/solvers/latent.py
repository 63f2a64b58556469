"""The graphical lasso with hidden variables: a sparse matrix less one of low rank.

Given the sparse part Θ, the best L comes from the leading eigenvectors of (S − βI) Θ. Given those,
the next Θ is a graphical lasso on S less what the hidden variables explain. That is a proximal
gradient step in the geometry of log det, and Anderson's extrapolation speeds it up.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, sparse

from blockggm.errors import NoSolutionError
from blockggm.numerics.arrays import Floats
from blockggm.numerics.compiled import kernel
from blockggm.numerics.linalg import inverse, log_determinant
from blockggm.numerics.matrices import checked_symmetric, require_semidefinite
from blockggm.numerics.spectra import Excess, any_axes, leading_excess
from blockggm.solvers import checks
from blockggm.solvers.anderson import MEMORY, History, extrapolate
from blockggm.solvers.glasso.problem import DEFAULT_MAX_ITER, DEFAULT_TOL, GlassoSolver
from blockggm.solvers.solution import Solution

_SPARE_AXES, _DEPTH = 3, 3
_MOST_SWEEPS, _PATIENCE = 100, 4
_SHORTEST_STEP = 1e-3
# The penalty for a rank is found to within this factor.
_RESOLUTION = 1.05
_MOST_TRIALS = 30


class SparseAndLowRank(NamedTuple):
    """The observed variables have the precision `sparse` − `low_rank`.

    Its inverse is the inverse of `sparse`, plus `loadings` times their transpose.
    """

    sparse: Floats
    low_rank: Floats
    loadings: Floats


def latent_graphical_lasso(
    S: ArrayLike,
    penalty: ArrayLike,
    trace_penalty: float,
    tol: float = DEFAULT_TOL,
    max_iter: int = DEFAULT_MAX_ITER,
) -> Solution[SparseAndLowRank]:
    """Minimise −log det(Θ − L) + tr(S(Θ − L)) + Σ_jl Λ_jl |Θ_jl| + β tr L, over L ⪰ 0.

    Parameters
    ----------
    S : array of shape (p, p)
        A covariance. It may be singular.
    penalty : float or array of shape (p, p)
        Λ. A scalar leaves the diagonal free.
    trace_penalty : float
        β. The larger it is, the fewer hidden variables there are.
    tol : float
        Bound on the residual: the duality gap over |objective|, the latter clipped to [1, p].
    max_iter : int
        The most graphical lassos to solve.

    Returns
    -------
    Solution
        Its estimate has `sparse` (Θ, dense with exact zeros), `low_rank` (L) and `loadings`.

    Examples
    --------
    >>> found = latent_graphical_lasso(0.5 + 0.5 * np.eye(6), 0.1, 0.1).estimate
    >>> int(np.count_nonzero(np.triu(found.sparse, 1))), found.loadings.shape
    (0, (6, 1))
    """
    checks.check_stopping(tol, max_iter)
    covariance = checked_symmetric(S, "The covariance")
    require_semidefinite(covariance)
    solver = LatentSolver(covariance)
    penalties = checks.checked_penalties(penalty, len(covariance))
    solution = solver.solve(penalties, checks.checked_penalty(trace_penalty), tol, max_iter)
    solution.warn_if_short("The latent graphical lasso", "max_iter", "tol")
    precision, excess = solution.estimate
    roots = excess.filters * np.sqrt(1 - 1 / excess.ratios)
    parts = SparseAndLowRank(precision.toarray(), roots @ roots.T, excess.loadings)
    return replace(cast(Solution[Any], solution), estimate=parts)


@dataclass(frozen=True)
class _Point:
    """A sparse part with its best L. `excess` has a few axes more than L, to start the next."""

    precision: sparse.csr_array
    excess: Excess
    objective: float

    @cached_property
    def hidden(self) -> Excess:
        return self.excess.of(self.excess.ratios > 1)

    def explained(self) -> Floats:
        loadings = self.hidden.loadings
        return loadings @ loadings.T


class LatentSolver:
    """Solves on a checked covariance, starting each time from the last solution."""

    def __init__(self, covariance: Floats) -> None:
        self.covariance, self._glasso = covariance, GlassoSolver(covariance)
        self._precision: sparse.csr_array | None = None
        self._axes = any_axes(len(covariance), 2 * _SPARE_AXES)

    def solve_for_rank(
        self, penalty: float | Floats, rank: int, tol: float
    ) -> tuple[Solution[tuple[sparse.csr_array, Excess]], float]:
        """Return the solution at about the least β that leaves L at most this rank, and β."""
        too_low, enough, best = 0.0, np.inf, None
        least = 1e-4 * self.covariance.diagonal().mean()
        bound = self._entry_penalty(np.diag(self.covariance.diagonal()), rank)
        for _ in range(_MOST_TRIALS):
            beta = max(np.sqrt(_RESOLUTION) * bound, least)
            if not too_low < beta < enough:
                beta = float(np.sqrt(too_low * enough))
            solution = self.solve(penalty, beta, tol)
            precision, hidden = solution.estimate
            bound = self._entry_penalty(_inverse(precision), rank)
            if len(hidden.ratios) > rank:
                too_low = beta
            else:
                enough, best = beta, solution
            if enough <= _RESOLUTION * max(too_low, least, bound * (best is solution)):
                break
            # The sparse part gives way as β rises, so the bound lags behind.
            bound = max(bound, 1.5 * too_low) if best is None else bound
        assert best is not None, "a β that keeps rising leaves no L"
        return best, enough

    def _entry_penalty(self, modelled: Floats, rank: int) -> float:
        """Return the β below which this sparse part would call for a higher rank."""
        return -_eigenvalue(modelled - self.covariance, rank)

    def solve(
        self,
        penalty: float | Floats,
        beta: float,
        tol: float = DEFAULT_TOL,
        max_iter: int = DEFAULT_MAX_ITER,
    ) -> Solution[tuple[sparse.csr_array, Excess]]:
        p = len(self.covariance)
        penalties = np.array(penalty) if np.ndim(penalty) else penalty * (1 - np.eye(p))
        if self._precision is None:
            variances = self.covariance.diagonal() + penalties.diagonal()
            # The graphical lasso refuses a constant variable, with the remedy.
            self._precision = (
                sparse.csr_array(np.diag(1 / variances))
                if variances.all()
                else self._glasso.solve(penalty).estimate
            )
        point = self._point(self._precision, penalties, beta)
        history = History(*(np.empty((MEMORY, size)) for size in (p * p, p * p, MEMORY, MEMORY)))
        best, count, n_worse, explained = point, 0, 0, point.explained()
        gain, gap_per_gain, residual = 1.0, 0.1, np.inf
        for n_iter in range(1, max_iter + 1):
            magnitude = min(max(abs(point.objective), 1), p)
            inner = min(max(gain / 1000, tol / 30), 1e-4)
            trial = self._step(self.covariance - explained, penalty, inner, penalties, beta)
            # A step that overshoots still teaches the extrapolation, so a few are let through.
            n_worse += 1
            if trial and trial.objective <= best.objective + inner * magnitude:
                best, n_worse = trial, 0
            elif trial is None or n_worse > _PATIENCE:
                best = trial = self._short_step(best, penalties, beta, inner)
                count, n_worse = -1, 0
            gain, point = abs(point.objective - trial.objective) / magnitude, trial
            if (
                (gain * gap_per_gain <= tol and not n_worse)
                or n_iter % 16 == 0
                or n_iter == max_iter
            ):
                point = self._point(point.precision, penalties, beta)
                residual = _duality_gap(self.covariance, point, penalties, beta) / magnitude
                if residual <= tol:
                    break
                gap_per_gain = min(residual / max(gain, 1e-300), 30 * gap_per_gain)
            before, explained = explained, point.explained()
            if count >= 0:
                _extrapolate(history, count, explained.ravel(), (explained - before).ravel())
            count += 1
        self._precision = point.precision
        estimate = point.precision, point.hidden
        return Solution(estimate, residual <= tol, n_iter, max(residual, 0.0), point.objective)

    def _step(
        self, target: Floats, penalty: float | Floats, tol: float, penalties: Floats, beta: float
    ) -> _Point | None:
        """Return None if the target is too far from a covariance to have a graphical lasso."""
        self._glasso.covariance = target
        try:
            solution = self._glasso.solve(penalty, tol, _MOST_SWEEPS)
        except NoSolutionError:
            return None
        return self._point(solution.estimate, penalties, beta)

    def _short_step(self, point: _Point, penalties: Floats, beta: float, tol: float) -> _Point:
        """Take a plain step, halved until it descends."""
        modelled, length = _inverse(point.precision), 1.0
        while length > _SHORTEST_STEP:
            target = modelled + length * (self.covariance - point.explained() - modelled)
            trial = self._step(target, length * penalties, tol * length, penalties, beta)
            if trial and trial.objective <= point.objective + tol * len(target):
                return trial
            length /= 2
        raise NoSolutionError(
            "The latent graphical lasso has no solution: the covariance is singular, and the "
            "penalties are zero or nearly so. Raise them."
        )

    def _point(self, precision: sparse.csr_array, penalties: Floats, beta: float) -> _Point:
        p = len(penalties)
        while True:
            excess = leading_excess(
                lambda x: self.covariance @ x - beta * x, precision, self._axes, _DEPTH
            )
            rank, count = int(np.sum(excess.ratios > 1)), len(excess.ratios)
            self._axes = excess.axes[:, : rank + 2 * _SPARE_AXES]
            if count >= min(rank + _SPARE_AXES, p):
                break
            self._axes = np.hstack([excess.axes, any_axes(p, 2 * count)[:, count:]])
        entries = np.repeat(np.arange(p), np.diff(precision.indptr)), precision.indices
        linear = precision.data @ self.covariance[entries]
        linear += np.abs(precision.data) @ penalties[entries]
        loss = linear - log_determinant(precision.toarray(), overwrite=True) - excess.gains.sum()
        return _Point(precision, excess, float(loss))


def _duality_gap(covariance: Floats, point: _Point, penalties: Floats, beta: float) -> float:
    """The dual maximises log det(S + U) + p, over |U| ≤ Λ and U ⪰ −βI.

    U is made to meet both constraints exactly where they bind. The gap is then of second order.
    """
    from scipy.sparse.linalg import LinearOperator, cg

    p, entries = len(covariance), point.precision.tocoo()
    slack = _inverse(point.precision) + point.explained() - covariance
    slack[entries.coords] = np.sign(entries.data) * penalties[entries.coords]
    free = np.abs(slack) < penalties
    slack = slack.clip(-penalties, penalties)
    span = np.linalg.qr(point.hidden.filters)[0]
    if rank := span.shape[1]:

        def spread(block: Floats) -> Floats:
            moved: Floats = span @ block.reshape(rank, rank) @ span.T * free
            return moved

        def effect(block: Floats) -> Floats:
            moved: Floats = (span.T @ spread(block) @ span).ravel()
            return moved + 1e-9 * block

        error = span.T @ slack @ span + beta * np.eye(rank)
        operator = LinearOperator((rank**2, rank**2), effect, dtype=float)
        slack -= spread(cg(operator, error.ravel(), rtol=1e-5, maxiter=50)[0])
        slack = ((slack + slack.T) / 2).clip(-penalties, penalties)
    slack *= min(beta / max(-_eigenvalue(slack, 0), 1e-300), 1)
    return point.objective - p - log_determinant(covariance + slack, overwrite=True)


def _eigenvalue(matrix: Floats, index: int) -> float:
    """Count from the least."""
    return float(linalg.eigvalsh(matrix, subset_by_index=(index, index), check_finite=False)[0])


def _inverse(precision: sparse.csr_array) -> Floats:
    covariance = inverse(precision.toarray())
    assert covariance is not None, "the graphical lasso returns only positive definite estimates"
    return covariance


@kernel
def _extrapolate(history: History, count: int, point: Floats, step: Floats) -> None:
    extrapolate(history, count, point, step)
