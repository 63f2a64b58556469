"""The D-trace problem, solved only as far as FuDGE's authors solved it."""

import numpy as np
from scipy import sparse

from blockggm.models.problems.difference import DifferenceProblem
from blockggm.numerics.arrays import block_norms
from blockggm.samples.scores import Scores
from blockggm.selection.problem import Fit
from blockggm.solvers.reference import largest_step, soft_threshold
from blockggm.solvers.solution import Solution

_LEAST_GAIN = 1e-3
_MOST_STEPS = 2000


class PublishedProblem(DifferenceProblem):
    """Takes proximal gradient steps from zero until one gains under 0.1% of the objective.

    That rule also stops where the objective is unbounded, so every penalty gives a graph.
    """

    def __init__(self, scores: Scores) -> None:
        super().__init__(scores, shrinkage=0, threshold=0, tol=_LEAST_GAIN)
        # Single precision is ample for so loose a rule, and twice as fast.
        self._s_x, self._s_y = (group.covariance.astype(np.float32) for group in scores.by_group())
        self._step = largest_step(self._s_x, self._s_y)

    def fit(self, alpha: float, rough: bool = False) -> Fit:
        size, linear = self.scores.block_size, self._s_y - self._s_x
        delta = curved = np.zeros_like(linear)
        objective, gain, n_iter = 0.0, np.inf, 0
        while gain > _LEAST_GAIN * abs(objective) and n_iter < _MOST_STEPS:
            delta = soft_threshold(delta - self._step * (curved - linear), self._step * alpha, size)
            curved = self._s_x @ delta @ self._s_y
            value = np.vdot(delta, curved / 2 - linear) + alpha * block_norms(delta, size).sum()
            objective, gain, n_iter = float(value), float(objective - value), n_iter + 1
        solution = Solution(sparse.csr_array(delta), True, n_iter, gain, objective)
        return Fit(alpha, solution, self.weights(solution.estimate))

    def penalty_admitting(self, n_more: int) -> float:
        """Put no brake on the path: the exact solver, which would judge that, is never moved."""
        return 0.0
