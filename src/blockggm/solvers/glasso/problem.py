"""A graphical lasso on one covariance, solved for one penalty after another."""

from functools import partial

import numpy as np
from scipy import sparse

from blockggm.errors import NoSolutionError
from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.linalg import inverse
from blockggm.solvers.glasso.assembly import Assembled, solve_parts, solve_to_tolerance
from blockggm.solvers.glasso.blockwise.problem import BlockSolver
from blockggm.solvers.glasso.part import Part
from blockggm.solvers.glasso.scalar import ScalarAscent, diagonal_estimate
from blockggm.solvers.glasso.screening import label_components, split
from blockggm.solvers.solution import Solution

DEFAULT_TOL = 1e-8
DEFAULT_MAX_ITER = 2000


class GlassoSolver:
    """Solves on a checked covariance, starting each time from the last solution."""

    def __init__(self, covariance: Floats, block_size: int = 1) -> None:
        self.covariance = covariance
        self.block_size = block_size
        self.n_variables = len(covariance) // block_size
        self._precision: sparse.csr_array | None = None
        self._duals: list[tuple[Ints, Floats]] = []
        self._blockwise = BlockSolver(covariance[None], block_size) if block_size > 1 else None

    def start_from(self, precision: sparse.csr_array) -> None:
        """Start the next solve from this Θ, unless it is not positive definite."""
        if self._blockwise:
            self._blockwise.start_from(precision.toarray()[None])
            return
        symmetric = sparse.csr_array((precision + precision.T) / 2)
        dual = inverse(symmetric.toarray())
        if dual is not None:
            scale = dual.diagonal() ** -0.5
            dual *= np.outer(scale, scale)
            self._precision = symmetric
            self._duals = [(np.arange(len(dual)), dual.astype(np.float32))]

    def solve(
        self, penalty: float | Floats, tol: float = DEFAULT_TOL, max_iter: int = DEFAULT_MAX_ITER
    ) -> Solution[sparse.csr_array]:
        """Solve for a scalar penalty, which leaves the diagonal free, or for a matrix of them."""
        if self._blockwise:
            return self._blockwise.solve(penalty, 0.0, tol, max_iter)
        attempt = partial(self._attempt, penalty)
        return solve_to_tolerance(attempt, len(self.covariance), tol, max_iter)

    def _attempt(self, penalty: float | Floats, goal: float, max_sweeps: int) -> Assembled:
        size = len(self.covariance)
        if isinstance(penalty, np.ndarray):
            penalties, on_diagonal = penalty, penalty.diagonal()
        else:
            penalties, on_diagonal = np.full((1, size), float(penalty)), np.zeros(size)
        variances = self.covariance.diagonal() + on_diagonal
        if not (variances > 0).all():
            raise NoSolutionError(
                f"Variable {np.argmin(variances)} has zero variance, so its precision is infinite. "
                "Drop it, or penalise the diagonal."
            )
        labels = label_components(self.covariance, penalties)
        isolated, parts = split(labels)
        known = [(isolated, diagonal_estimate(variances[isolated]))] if len(isolated) else []
        problems = (
            Part(self.covariance, penalties, on_diagonal, own, labels[own]) for own in parts
        )
        ascents = ((part.members, self._ascent(part)) for part in problems)
        goal_per_row = goal / max(size - len(isolated), 1)
        whole = solve_parts(ascents, goal_per_row, max_sweeps, bool(self._duals), known)
        self._precision, self._duals = whole.precision, whole.warm_starts
        return whole

    def _ascent(self, part: Part) -> ScalarAscent:
        ascent, members = ScalarAscent(part), part.members
        if self._precision is not None and self._duals:
            whole = len(members) == len(self.covariance)
            precision = self._precision if whole else self._precision[members][:, members]
            ascent.resume(self._duals, precision)
        return ascent
