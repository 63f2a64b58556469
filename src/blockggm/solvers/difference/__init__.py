"""The difference of two precision matrices, by the D-trace loss."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from blockggm.errors import InputError
from blockggm.numerics.arrays import Floats
from blockggm.numerics.linalg import inverse
from blockggm.numerics.matrices import checked_covariance
from blockggm.numerics.threads import threads_for
from blockggm.solvers import checks
from blockggm.solvers.difference.loss import DenseLoss
from blockggm.solvers.difference.problem import DEFAULT_MAX_ITER, DEFAULT_TOL, DTraceSolver
from blockggm.solvers.solution import Solution

__all__ = ["DTraceSolver", "DenseLoss", "dtrace", "dtrace_path"]


def dtrace(
    S_x: ArrayLike,
    S_y: ArrayLike,
    penalty: float,
    block_size: int = 1,
    tol: float = DEFAULT_TOL,
    start: Any = None,
    max_iter: int = DEFAULT_MAX_ITER,
) -> Solution[sparse.csr_array]:
    """Minimise ½ tr(Δᵀ S_X Δ S_Y) − tr(Δᵀ (S_Y − S_X)) + λ Σ_jl ‖Δ_jl‖_F.

    Parameters
    ----------
    S_x, S_y : arrays of shape (pM, pM)
        The two groups' covariances. Δ estimates S_x⁻¹ − S_y⁻¹.
    penalty : float
        λ. It applies to the diagonal blocks too.
    block_size : int
        M, the number of scores per variable.
    tol : float
        Bound on the residual: the largest block violation of the optimality conditions, over λ
        (if λ = 0, over the smallest λ that gives Δ = 0).
    start : Solution or array of shape (pM, pM), optional
        An earlier estimate. It affects only the time taken.
    max_iter : int
        The most sweeps over the working set.

    Returns
    -------
    Solution
        Its estimate is sparse, and not symmetrised.

    Raises
    ------
    NoSolutionError
        If the objective is unbounded, as it is below some λ when a covariance is singular.

    Examples
    --------
    >>> dtrace([[1.0, 0.0], [0.0, 1.0]], [[1.0, 0.0], [0.0, 2.0]], 0.5).estimate.toarray().round(4)
    array([[0.  , 0.  ],
           [0.  , 0.25]])
    """
    s_x, s_y = _checked_pair(S_x, S_y, block_size)
    checks.check_stopping(tol, max_iter)
    solver = DTraceSolver(DenseLoss(s_x, s_y, block_size))
    if checks.checked_penalty(penalty) == 0:
        start = _unpenalised(s_x, s_y)
    if start is not None:
        solver.start_from(checks.checked_start(start, len(s_x)))
    return _solve(solver, penalty, tol, max_iter)


def dtrace_path(
    S_x: ArrayLike,
    S_y: ArrayLike,
    penalties: Iterable[float],
    block_size: int = 1,
    tol: float = DEFAULT_TOL,
    max_iter: int = DEFAULT_MAX_ITER,
) -> Iterator[Solution[sparse.csr_array]]:
    """Yield `dtrace`'s solution for each penalty, starting each from the last.

    Falling penalties are fastest. `NoSolutionError` is raised on reaching an unbounded one.
    """
    s_x, s_y = _checked_pair(S_x, S_y, block_size)
    checks.check_stopping(tol, max_iter)
    solver = DTraceSolver(DenseLoss(s_x, s_y, block_size))
    return (_solve(solver, penalty, tol, max_iter) for penalty in penalties)


def _solve(
    solver: DTraceSolver, penalty: float, tol: float, max_iter: int
) -> Solution[sparse.csr_array]:
    solution = solver.solve(checks.checked_penalty(penalty), tol, max_iter)
    solution.warn_if_short("The D-trace solver", "max_iter", "tol")
    return solution


def _checked_pair(S_x: ArrayLike, S_y: ArrayLike, block_size: int) -> tuple[Floats, Floats]:
    with threads_for(max(np.shape(S_x), default=0)):
        s_x, s_y = checked_covariance(S_x, "S_x"), checked_covariance(S_y, "S_y")
    if s_x.shape != s_y.shape:
        raise InputError(
            f"S_x has shape {s_x.shape} and S_y {s_y.shape}. Use the same variables in both."
        )
    checks.count_variables(len(s_x), block_size)
    return s_x, s_y


def _unpenalised(s_x: Floats, s_y: Floats) -> Floats | None:
    theta_x, theta_y = inverse(s_x), inverse(s_y)
    return None if theta_x is None or theta_y is None else theta_x - theta_y
