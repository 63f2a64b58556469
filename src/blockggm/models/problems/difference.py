"""The difference between networks: one D-trace problem for each contrast of the design."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse, special

from blockggm.inference.differences.correlations import CorrelationScan
from blockggm.inference.differences.refit import shrunk_covariance
from blockggm.inference.differences.sides import Comparison, Frame, comparisons_of
from blockggm.numerics.arrays import Floats, sparse_block_norms
from blockggm.samples.contrasts import Contrasts
from blockggm.samples.sample import Sample
from blockggm.selection.problem import ChangeProblem, Fit
from blockggm.solvers.difference import DenseLoss, DTraceSolver
from blockggm.solvers.difference.factored import FactoredLoss
from blockggm.solvers.solution import Solution

_ROUGH_TOL = 2e-2


@dataclass(eq=False)
class DifferenceProblem(ChangeProblem):
    """The D-trace problems on covariances shrunk towards their diagonal blocks.

    An estimate holds the contrasts' Δ along its diagonal.
    """

    sample: Sample
    frame: Frame
    shrinkage: float
    threshold: float
    tol: float

    def on(self, sample: Sample) -> Self:
        return replace(self, sample=sample)

    @cached_property
    def contrasts(self) -> Contrasts:
        return Contrasts(self.sample.rows.design)

    @property
    def scan(self) -> CorrelationScan:
        return CorrelationScan(self.frame.white(self.sample.rows), self.frame.removes_gains)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return self.frame.equalised(comparisons_of(self.sample.rows))

    @cached_property
    def _solvers(self) -> list[DTraceSolver]:
        return [self._solver(each) for each in self.comparisons]

    def _solver(self, sides: Comparison) -> DTraceSolver:
        groups, shrinkage = (sides.x.scores, sides.y.scores), self.shrinkage
        if self.sample.factor is None:
            s_x, s_y = (shrunk_covariance(group, shrinkage) for group in groups)
            return DTraceSolver(DenseLoss(s_x, s_y, self.sample.block_size))
        x, y = (own.values * np.sqrt((1 - shrinkage) / own.n_samples) for own in groups)
        blocks_x, blocks_y = (group.full_rank_blocks(shrinkage) for group in groups)
        return DTraceSolver(FactoredLoss(x, y, blocks_x, blocks_y))

    @cached_property
    def alpha_max(self) -> float:
        return max(solver.penalty_max for solver in self._solvers) or 1.0

    def chance_alpha(self, level: float) -> float:
        variance = np.einsum("jaa->", self.sample.diagonal_blocks()) / len(
            self.sample.rows.values.T
        )
        noise = 4 / self.sample.effective_sizes.sum()
        return float(variance * np.sqrt(noise * special.chdtri(self.sample.block_size**2, level)))

    def fit(self, alpha: float, rough: bool = False) -> Fit:
        each = [solver.solve(alpha, _ROUGH_TOL if rough else self.tol) for solver in self._solvers]
        solution = each[0] if len(each) == 1 else Solution.stacked(each)
        return Fit(alpha, solution, self.weights([own.estimate for own in each]))

    def penalty_admitting(self, n_more: int) -> float:
        return max(solver.penalty_admitting(2 * n_more) for solver in self._solvers)

    def closeness(self, fit: Fit) -> Floats:
        for solver, delta in zip(self._solvers, self.deltas(fit), strict=True):
            solver.start_from(delta)
        norms: Floats = np.max([solver.gradient_norms for solver in self._solvers], axis=0)
        return norms / fit.alpha

    def weights(self, deltas: list[sparse.csr_array]) -> sparse.csr_array:
        """With several contrasts, a pair's weight is the largest in size."""
        size, weights = self.sample.block_size, []
        for delta, sides in zip(deltas, self.comparisons, strict=True):
            symmetric = sparse.csr_array((delta + delta.T) / (2 * sides.span))
            if self.sample.is_signed:
                scaling = sparse.diags_array(sides.deviations)
                own = sparse.csr_array(scaling @ symmetric @ scaling)
            else:
                own = sparse_block_norms(symmetric, size)
            if self.threshold > 0:
                above = sparse_block_norms(delta, size) > self.threshold
                own = sparse.csr_array(own * (above + above.T))
            weights.append(own)
        largest: sparse.csr_array = weights[0]
        for own in weights[1:]:
            largest = abs(largest).maximum(abs(own))
        return sparse.csr_array(sparse.triu(largest, k=1))
