"""The weighted graphical lasso."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from blockggm.numerics.arrays import Floats
from blockggm.numerics.matrices import checked_symmetric, require_semidefinite
from blockggm.numerics.threads import side_tasks
from blockggm.solvers import checks
from blockggm.solvers.glasso.problem import DEFAULT_MAX_ITER, DEFAULT_TOL, GlassoSolver
from blockggm.solvers.solution import Solution

__all__ = ["GlassoSolver", "graphical_lasso"]


def graphical_lasso(
    S: ArrayLike,
    penalty: ArrayLike,
    block_size: int = 1,
    tol: float = DEFAULT_TOL,
    start: Any = None,
    max_iter: int = DEFAULT_MAX_ITER,
) -> Solution[Floats]:
    """Minimise −log det Θ + tr(SΘ) + Σ_jl Λ_jl ‖Θ_jl‖_F.

    Parameters
    ----------
    S : array of shape (pM, pM)
        A covariance. It may be singular.
    penalty : float or array of shape (p, p)
        Λ. A scalar leaves the diagonal blocks free.
    block_size : int
        M, the number of scores per variable.
    tol : float
        Bound on the residual, which is at least the duality gap over |objective|, the latter
        clipped to [1, pM].
    start : Solution or array of shape (pM, pM), optional
        An earlier estimate. It affects only the time taken.
    max_iter : int
        The most sweeps over the columns.

    Returns
    -------
    Solution
        Its estimate is dense, exactly symmetric and positive definite, with exact zeros.

    Examples
    --------
    >>> graphical_lasso([[6.0, 2.0], [2.0, 1.0]], 1.0).estimate.round(4)
    array([[ 0.2, -0.2],
           [-0.2,  1.2]])
    """
    checks.check_stopping(tol, max_iter)
    size = max(np.shape(S), default=0)
    with side_tasks(size) as aside:
        covariance = aside(lambda: checked_symmetric(S, "The covariance"))
        aside(lambda: require_semidefinite(covariance()))
        penalties = checks.checked_penalties(penalty, checks.count_variables(size, block_size))
        solver = GlassoSolver(covariance(), block_size)
        if start is not None:
            solver.start_from(checks.checked_start(start, size))
        solution = solver.solve(penalties, tol, max_iter)
        dense = replace(cast(Solution[Any], solution), estimate=solution.estimate.toarray())
    dense.warn_if_short("The graphical lasso", "max_iter", "tol")
    return dense
