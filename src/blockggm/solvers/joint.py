"""The joint graphical lasso of several groups."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from blockggm.errors import InputError
from blockggm.numerics.arrays import Floats
from blockggm.numerics.matrices import checked_covariance
from blockggm.solvers import checks
from blockggm.solvers.glasso.blockwise.penalty import COUPLINGS, Coupling
from blockggm.solvers.glasso.blockwise.problem import BlockSolver
from blockggm.solvers.glasso.problem import DEFAULT_MAX_ITER, DEFAULT_TOL
from blockggm.solvers.solution import Solution


def joint_graphical_lasso(
    S: Any,
    penalty: ArrayLike,
    coupling_penalty: float,
    coupling: Coupling = "group",
    n_samples: ArrayLike | None = None,
    block_size: int = 1,
    tol: float = DEFAULT_TOL,
    start: Any = None,
    max_iter: int = DEFAULT_MAX_ITER,
    fuse_diagonal: bool = True,
) -> Solution[Floats]:
    """Minimise Σ_q (n_q / n) [tr(S^q Θ^q) − log det Θ^q] + Σ_q Σ_jl Λ_jl ‖Θ^q_jl‖_F + λ₂ P.

    Parameters
    ----------
    S : array of shape (Q, pM, pM)
        The covariances of two or more groups. They may be singular.
    penalty : float or array of shape (p, p)
        Λ. A scalar leaves the diagonal blocks free.
    coupling_penalty : float
        λ₂.
    coupling : {"group", "fused", "fused_entries"}
        P is Σ_{j≠l} (Σ_q ‖Θ^q_jl‖²_F)^½, or Σ_{q<r} Σ_jl ‖Θ^q_jl − Θ^r_jl‖_F, or the sum over
        q < r of the absolute entries of Θ^q − Θ^r.
    n_samples : array of shape (Q,), optional
        The groups' sizes. By default they are equal.
    block_size, tol, max_iter
        As for `graphical_lasso`.
    start : Solution or array of shape (Q, pM, pM), optional
        An earlier estimate. It affects only the time taken.
    fuse_diagonal : bool
        Whether a fused coupling includes the diagonal blocks. In GGLasso it does not.

    Returns
    -------
    Solution
        Its estimate, of shape (Q, pM, pM), is exactly symmetric and positive definite. Its zeros
        are exact, and fused entries are exactly equal.

    Examples
    --------
    >>> S = [[[1.0, 0.6], [0.6, 1.0]], [[1.0, 0.8], [0.8, 1.0]]]
    >>> joint_graphical_lasso(S, 0.1, 0.1, "fused").estimate[:, 0, 1].round(3)
    array([-0.667, -0.667])
    """
    covariances = _checked_covariances(S)
    n_groups, size, _ = covariances.shape
    sparsity = checks.checked_penalties(penalty, checks.count_variables(size, block_size))
    checks.check_stopping(tol, max_iter)
    if coupling not in COUPLINGS:
        raise InputError(f"`coupling` is {coupling!r}. Use one of {COUPLINGS}.")
    weights = _checked_weights(n_samples, n_groups)
    solver = BlockSolver(covariances, block_size, weights, coupling, fuse_diagonal)
    if start is not None:
        solver.start_from(_checked_starts(start, n_groups, size))
    solution = solver.solve(sparsity, checks.checked_penalty(coupling_penalty), tol, max_iter)
    solution.warn_if_short("The joint graphical lasso", "max_iter", "tol")
    estimate = np.array([own.toarray() for own in by_group(solution.estimate, n_groups)])
    return replace(cast(Solution[Any], solution), estimate=estimate)


def by_group(estimate: sparse.csr_array, n_groups: int) -> list[sparse.csr_array]:
    """Return the groups' matrices from the diagonal of a `BlockSolver`'s estimate."""
    size = estimate.shape[0] // n_groups
    return [estimate[i : i + size, i : i + size] for i in range(0, n_groups * size, size)]


def _checked_covariances(S: Any) -> Floats:
    matrices = list(S) if np.iterable(S) else []
    if len(matrices) < 2 or len({np.shape(m) for m in matrices}) > 1 or np.ndim(matrices[0]) != 2:
        raise InputError(
            "S must hold the covariances of two or more groups, all of one size. For one group, "
            "use graphical_lasso."
        )
    return np.array([checked_covariance(m, f"Covariance {q}") for q, m in enumerate(matrices)])


def _checked_weights(n_samples: ArrayLike | None, n_groups: int) -> Floats:
    sizes = np.ones(n_groups) if n_samples is None else np.asarray(n_samples, dtype=float)
    if sizes.shape != (n_groups,) or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise InputError(
            f"`n_samples` is {n_samples!r}. Give {n_groups} positive numbers, one for each group."
        )
    weights: Floats = sizes / sizes.sum()
    return weights


def _checked_starts(start: Any, n_groups: int, size: int) -> Floats:
    estimates = start.estimate if isinstance(start, Solution) else start
    if not np.iterable(estimates) or len(estimates := list(estimates)) != n_groups:
        raise InputError(f"`start` must hold {n_groups} estimates, one a group, or be None.")
    return np.array([checks.checked_start(own, size).toarray() for own in estimates])
