"""One network: the graphical lasso on tables or on the scores of curves."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse, special

from blockggm.inference.likelihood import full_rank_covariance, refitted_precision
from blockggm.inference.prior import Prior
from blockggm.numerics.arrays import Floats, block_norms, sparse_block_norms
from blockggm.numerics.linalg import inverse, log_determinant
from blockggm.numerics.memory import require_memory
from blockggm.samples.sample import Sample
from blockggm.selection.problem import Fit, LikelihoodProblem
from blockggm.solvers.glasso import GlassoSolver
from blockggm.solvers.solution import Solution

ROUGH_GAP = 1e-3


@dataclass(eq=False)
class NetworkProblem(LikelihoodProblem):
    sample: Sample
    penalize_diagonal: bool
    gap: float
    prior: Prior

    def on(self, sample: Sample) -> Self:
        return replace(self, sample=sample)

    @cached_property
    def solver(self) -> GlassoSolver:
        return GlassoSolver(full_rank_covariance(self.sample), self.sample.block_size)

    @cached_property
    def alpha_max(self) -> float:
        norms = block_norms(self.sample.covariance, self.sample.block_size)
        floor, weights = 1e-12 * norms.max(), self.prior.weights
        if weights is not None:
            # The pairs that are kept in explain some of the others' covariance.
            kept = refitted_precision(self.sample, self.prior.kept, self.gap).estimate
            norms = self._gradient_norms(kept) / np.where(weights > 0, weights, np.inf)
            norms *= 1 + 1e-3 * bool(len(self.prior.kept))
        np.fill_diagonal(norms, 0)
        return float(max(norms.max(), floor))

    def chance_alpha(self, level: float) -> float:
        # n ‖S_jl‖² is a weighted sum of χ² variables, which Satterthwaite's rule makes one.
        blocks = self.sample.diagonal_blocks()
        traces = np.einsum("jaa->j", blocks)
        freedom = float(np.mean(traces**2 / np.einsum("jab,jab->j", blocks, blocks))) ** 2
        quantile = special.chdtri(freedom, min(max(level, 1e-300), 0.999)) / freedom
        return float(np.median(traces) * np.sqrt(quantile / self.sample.effective_sizes.sum()))

    def fit(self, alpha: float, rough: bool = False) -> Fit:
        solution = self._solve(alpha, self._penalty(alpha), ROUGH_GAP if rough else self.gap)
        return Fit(alpha, solution, self._weights(solution))

    def closeness(self, fit: Fit) -> Floats:
        return self._gradient_norms(fit.solution.estimate) / np.maximum(
            self._penalties(fit), 1e-300
        )

    def _gradient_norms(self, precision: sparse.csr_array) -> Floats:
        return block_norms(
            covariance_of(precision) - self.sample.covariance, self.sample.block_size
        )

    def loss(self, fit: Fit, sample: Sample) -> float:
        return gaussian_loss(fit.solution.estimate, sample.covariance)

    def n_parameters(self, fit: Fit) -> int:
        return fit.n_edges * self.sample.edge_freedom

    def _solve(
        self, alpha: float, penalty: float | Floats, gap: float
    ) -> Solution[sparse.csr_array]:
        return self.solver.solve(penalty, gap)

    def _penalty(self, alpha: float) -> float | Floats:
        """A scalar leaves the diagonal free."""
        if self.prior.weights is None and not self.penalize_diagonal:
            return alpha
        penalties = self.prior.penalties(alpha)
        np.fill_diagonal(penalties, alpha * self.penalize_diagonal)
        return penalties

    def _penalties(self, fit: Fit) -> Floats:
        return self.prior.penalties(fit.alpha)

    def _weights(self, solution: Solution[sparse.csr_array]) -> sparse.csr_array:
        return precision_weights(solution.estimate, self.sample.block_size)


def precision_weights(precision: sparse.csr_array, block_size: int) -> sparse.csr_array:
    """Return the partial correlations, or the block norms, above the diagonal."""
    if block_size > 1:
        norms: sparse.csr_array = sparse_block_norms(precision, block_size)
        return sparse.csr_array(sparse.triu(norms, k=1))
    upper, scale = sparse.triu(precision, k=1), precision.diagonal() ** -0.5
    upper.data = -upper.data * scale[upper.row] * scale[upper.col]
    weights: sparse.csr_array = sparse.csr_array(upper)
    weights.eliminate_zeros()
    return weights


def links_of(weights: sparse.csr_array) -> sparse.csr_array:
    """Return the symmetric matrix of the edges' sizes."""
    return abs(sparse.csr_array(weights + weights.T))


def dense(precision: sparse.csr_array, n_copies: int = 1) -> Floats:
    require_memory(
        8.0 * n_copies * precision.shape[0] ** 2,
        f"A dense matrix over {precision.shape[0]:,} columns",
        "Read sparse_precision_ or, for groups, sparse_precisions_",
    )
    return precision.toarray()


def covariance_of(precision: sparse.csr_array) -> Floats:
    covariance = inverse(dense(precision, 3))
    assert covariance is not None, "solvers return only positive definite estimates"
    return covariance


def gaussian_loss(precision: sparse.csr_array, covariance: Floats) -> float:
    """Return tr(SΘ) − log det Θ."""
    trace = float((precision * covariance).sum())
    return trace - log_determinant(precision.toarray(), overwrite=True)
