"""The D-trace problem, solved only as far as FuDGE's authors solved it."""

from functools import cached_property

import numpy as np
from scipy import sparse

from blockggm.models.problems.difference import DifferenceProblem
from blockggm.numerics.arrays import Floats, block_norms
from blockggm.selection.problem import Fit
from blockggm.solvers.reference import largest_step, soft_threshold
from blockggm.solvers.solution import Solution

_MOST_STEPS = 2000


class PublishedProblem(DifferenceProblem):
    """Takes proximal gradient steps from zero until one gains under `tol` times the objective.

    That rule also stops where the objective is unbounded, so every penalty gives a graph.
    """

    @cached_property
    def _fixed(self) -> tuple[Floats, Floats, float]:
        # Single precision is ample for so loose a rule, and twice as fast.
        s_x, s_y = (group.covariance.astype(np.float32) for group in self.sample.by_group())
        return s_x, s_y, largest_step(s_x, s_y)

    def fit(self, alpha: float, rough: bool = False) -> Fit:
        s_x, s_y, step = self._fixed
        size, linear = self.sample.block_size, s_y - s_x
        delta: Floats = np.zeros_like(linear)
        curved = delta
        objective, gain, n_iter = 0.0, np.inf, 0
        while gain > self.tol * abs(objective) and n_iter < _MOST_STEPS:
            delta = soft_threshold(delta - step * (curved - linear), step * alpha, size)
            curved = s_x @ delta @ s_y
            value = np.vdot(delta, curved / 2 - linear) + alpha * block_norms(delta, size).sum()
            objective, gain, n_iter = float(value), float(objective - value), n_iter + 1
        solution = Solution(sparse.csr_array(delta), True, n_iter, gain, objective)
        return Fit(alpha, solution, self.weights(solution.estimate))

    def penalty_admitting(self, n_more: int) -> float:
        """Put no brake on the path: the exact solver, which would judge that, is never moved."""
        return 0.0
