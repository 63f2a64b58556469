"""The difference between two groups' networks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from blockggm.inference.refit import shrunk_covariance
from blockggm.numerics.arrays import Floats, sparse_block_norms
from blockggm.samples.sample import Sample
from blockggm.selection.problem import ChangeProblem, Fit
from blockggm.solvers.difference import DenseLoss, DTraceSolver
from blockggm.solvers.difference.factored import FactoredLoss

_ROUGH_TOL = 2e-2


@dataclass(eq=False)
class DifferenceProblem(ChangeProblem):
    """The D-trace problem on covariances shrunk towards their diagonal blocks."""

    sample: Sample
    shrinkage: float
    threshold: float
    tol: float

    def on(self, sample: Sample) -> Self:
        return replace(self, sample=sample)

    @cached_property
    def _solver(self) -> DTraceSolver:
        groups, shrinkage = self.sample.by_group(), self.shrinkage
        if self.sample.factor is None:
            s_x, s_y = (shrunk_covariance(group, shrinkage) for group in groups)
            return DTraceSolver(DenseLoss(s_x, s_y, self.sample.block_size))
        x, y = (own.rows.values * np.sqrt((1 - shrinkage) / own.n_samples) for own in groups)
        blocks_x, blocks_y = (group.full_rank_blocks(shrinkage) for group in groups)
        return DTraceSolver(FactoredLoss(x, y, blocks_x, blocks_y))

    @cached_property
    def alpha_max(self) -> float:
        return self._solver.penalty_max or 1.0

    def fit(self, alpha: float, rough: bool = False) -> Fit:
        solution = self._solver.solve(alpha, _ROUGH_TOL if rough else self.tol)
        return Fit(alpha, solution, self.weights(solution.estimate))

    def penalty_admitting(self, n_more: int) -> float:
        return self._solver.penalty_admitting(2 * n_more)

    def closeness(self, fit: Fit) -> Floats:
        self._solver.start_from(fit.solution.estimate)
        return self._solver.gradient_norms / fit.alpha

    def weights(self, delta: sparse.csr_array) -> sparse.csr_array:
        """Weigh by the symmetrised Δ each pair with either block above the threshold."""
        size, symmetric = self.sample.block_size, sparse.csr_array((delta + delta.T) / 2)
        weights = symmetric if size == 1 else sparse_block_norms(symmetric, size)
        if self.threshold > 0:
            above = sparse_block_norms(delta, size) > self.threshold
            weights = sparse.csr_array(weights * (above + above.T))
        return sparse.triu(weights, k=1, format="csr")
