"""One network: the graphical lasso on tables or on the scores of curves."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from blockggm.inference.noise import Noise, measure_noise
from blockggm.numerics.arrays import Floats, Mask, block_norms, diagonal_blocks, sparse_block_norms
from blockggm.numerics.linalg import inverse, log_determinant
from blockggm.numerics.parallel import Repeats
from blockggm.samples.sample import Sample
from blockggm.selection.problem import Fit, LikelihoodProblem
from blockggm.selection.search import Search
from blockggm.solvers.glasso import GlassoSolver
from blockggm.solvers.solution import Solution

ROUGH_GAP = 1e-3
_LEAST_VARIANCE = 1e-7


@dataclass(eq=False)
class NetworkProblem(LikelihoodProblem):
    sample: Sample
    penalize_diagonal: bool
    gap: float
    # What an earlier search on this sample has shown.
    guess: float | None = field(default=None, init=False)
    found: Search | None = field(default=None, init=False)
    measured: Noise | None = field(default=None, init=False)

    def on(self, sample: Sample) -> Self:
        return replace(self, sample=sample)

    @cached_property
    def covariances(self) -> Floats:
        return full_rank_covariance(self.sample)[None]

    @cached_property
    def solver(self) -> GlassoSolver:
        return GlassoSolver(self.covariances[0], self.sample.block_size)

    @cached_property
    def alpha_max(self) -> float:
        norms = block_norms(self.sample.covariance, self.sample.block_size)
        largest = norms.max()
        np.fill_diagonal(norms, 0)
        return float(max(norms.max(), 1e-12 * largest))

    def noise(self, repeats: Repeats) -> Noise:
        self.measured = self.measured or measure_noise(self.sample, repeats)
        return self.measured

    def fit(self, alpha: float, rough: bool = False) -> Fit:
        solution = self._solve(alpha, self._penalty(alpha), ROUGH_GAP if rough else self.gap)
        return Fit(alpha, solution, self._weights(solution))

    def closeness(self, fit: Fit) -> Floats:
        gradient = covariance_of(fit.solution.estimate) - self.sample.covariance
        norms = block_norms(gradient, self.sample.block_size)
        return norms / np.maximum(self._penalties(fit), 1e-300)

    def loss(self, fit: Fit, sample: Sample) -> float:
        return gaussian_loss(fit.solution.estimate, sample.covariance)

    def n_parameters(self, fit: Fit) -> int:
        return fit.n_edges * self.sample.block_size**2

    def thresholds(self, fit: Fit) -> Floats:
        return np.array([fit.alpha])

    def restricted(self, fit: Fit, kept: Mask) -> Fit:
        rows, columns = (index[kept] for index in fit.weights.tocoo().coords)
        penalties = self._penalties(fit)
        forbidden = ~np.eye(len(penalties), dtype=bool)
        forbidden[rows, columns] = forbidden[columns, rows] = False
        penalties[forbidden] = np.inf
        solution = self._solve(fit.alpha, penalties, self.gap)
        updated = replace(
            fit.solution,
            estimate=solution.estimate,
            converged=solution.converged and fit.solution.converged,
            residual=solution.residual,
            _objective=solution.objective,
        )
        return replace(fit, solution=updated, weights=self._weights(solution))

    def _solve(
        self, alpha: float, penalty: float | Floats, gap: float
    ) -> Solution[sparse.csr_array]:
        return self.solver.solve(penalty, gap)

    def _penalty(self, alpha: float) -> float | Floats:
        """A scalar leaves the diagonal free."""
        return np.full(2 * [self.sample.n_variables], alpha) if self.penalize_diagonal else alpha

    def _penalties(self, fit: Fit) -> Floats:
        penalty = self._penalty(fit.alpha)
        return np.asarray(
            penalty if np.ndim(penalty) else penalty * (1 - np.eye(fit.weights.shape[0]))
        )

    def _weights(self, solution: Solution[sparse.csr_array]) -> sparse.csr_array:
        return precision_weights(solution.estimate, self.sample.block_size)


def full_rank_covariance(sample: Sample) -> Floats:
    if sample.block_size == 1:
        return sample.covariance
    covariance = sample.covariance.copy()
    diagonal_blocks(covariance, sample.block_size)[:] = sample.full_rank_blocks(_LEAST_VARIANCE)
    return covariance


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


def covariance_of(precision: sparse.csr_array) -> Floats:
    covariance = inverse(precision.toarray())
    assert covariance is not None, "solvers return only positive definite estimates"
    return covariance


def gaussian_loss(precision: sparse.csr_array, covariance: Floats) -> float:
    """Return tr(SΘ) − log det Θ."""
    trace = float((precision * covariance).sum())
    return trace - log_determinant(precision.toarray(), overwrite=True)
