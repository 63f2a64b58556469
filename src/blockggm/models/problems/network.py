"""One network: the graphical lasso on tables or on the scores of curves."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse, special

from blockggm.inference.deviances import edge_deviances
from blockggm.numerics.arrays import Floats, Mask, block_norms, diagonal_blocks, sparse_block_norms
from blockggm.numerics.linalg import inverse, log_determinant
from blockggm.samples.scores import Sample
from blockggm.selection.problem import Fit
from blockggm.solvers.glasso import GlassoSolver
from blockggm.solvers.grab.modules import module_evidence
from blockggm.solvers.solution import Solution

ROUGH_GAP = 1e-3
_LEAST_VARIANCE = 1e-8


class NetworkProblem:
    def __init__(self, sample: Sample, penalize_diagonal: bool, tol: float) -> None:
        self.sample, self.n_variables = sample, sample.n_variables
        self._penalize_diagonal, self._gap = penalize_diagonal, tol

    @cached_property
    def _solver(self) -> GlassoSolver:
        return GlassoSolver(full_rank_covariance(self.sample), self.sample.block_size)

    def _solve(
        self, alpha: float, penalty: float | Floats, gap: float
    ) -> Solution[sparse.csr_array]:
        return self._solver.solve(penalty, gap)

    @cached_property
    def alpha_max(self) -> float:
        norms = block_norms(self.sample.covariance, self.sample.block_size)
        largest = norms.max()
        np.fill_diagonal(norms, 0)
        return float(max(norms.max(), 1e-12 * largest))

    def fit(self, alpha: float, rough: bool = False) -> Fit:
        penalty = np.full(2 * [self.n_variables], alpha) if self._penalize_diagonal else alpha
        solution = self._solve(alpha, penalty, ROUGH_GAP if rough else self._gap)
        return Fit(alpha, solution, self._weights(solution))

    def penalty_admitting(self, n_more: int) -> float:
        return 0.0

    def closeness(self, fit: Fit) -> Floats:
        gradient = covariance_of(fit.solution.estimate) - self.sample.covariance
        return block_norms(gradient, self.sample.block_size) / np.maximum(
            self._penalties(fit), 1e-300
        )

    def loss(self, fit: Fit, sample: Sample) -> float:
        return gaussian_loss(fit.solution.estimate, sample.covariance)

    def n_parameters(self, fit: Fit) -> int:
        return fit.n_edges * self.sample.block_size**2

    def thresholds(self, fit: Fit) -> Floats:
        return np.array([fit.alpha])

    def supported(self, fit: Fit, level: float) -> Mask:
        size, n = self.sample.block_size, self.sample.n_samples
        deviances = edge_deviances(self._solver.covariance, fit.weights, size, n)
        return deviances > special.chdtri(size**2, level)

    def restricted(self, fit: Fit, kept: Mask) -> Fit:
        rows, columns = (index[kept] for index in fit.weights.tocoo().coords)
        penalties = self._penalties(fit)
        forbidden = ~np.eye(self.n_variables, dtype=bool)
        forbidden[rows, columns] = forbidden[columns, rows] = False
        penalties[forbidden] = np.inf
        solution = self._solve(fit.alpha, penalties, self._gap)
        updated = replace(
            fit.solution,
            estimate=solution.estimate,
            converged=solution.converged and fit.solution.converged,
            residual=solution.residual,
            _objective=solution.objective,
        )
        return replace(fit, solution=updated, weights=self._weights(solution))

    def block_evidence(self, fit: Fit) -> Floats:
        """Return how strongly each pair seems to share a block."""
        # Pairs that just missed being edges count too. An even penalty favours no block.
        looser = self._solver.solve(0.67 * fit.alpha, ROUGH_GAP)
        strengths = block_norms(self.sample.covariance, self.sample.block_size)
        return module_evidence(links_of(self._weights(looser)), strengths, fit.alpha)

    def _penalties(self, fit: Fit) -> Floats:
        penalties = np.full(2 * [self.n_variables], fit.alpha)
        np.fill_diagonal(penalties, fit.alpha * self._penalize_diagonal)
        return penalties

    def _weights(self, solution: Solution[sparse.csr_array]) -> sparse.csr_array:
        return precision_weights(solution.estimate, self.sample.block_size)


def full_rank_covariance(sample: Sample) -> Floats:
    """Give a trace of independent noise to each variable with fewer than M directions of its own.

    Its precision would otherwise be infinite along the others, which connect to nothing.
    """
    if sample.block_size == 1:
        return sample.covariance
    spectra = np.linalg.eigvalsh(diagonal_blocks(sample.covariance, sample.block_size))
    lacking = np.maximum(_LEAST_VARIANCE * spectra[:, -1] - spectra[:, 0], 0)
    if not lacking.any():
        return sample.covariance
    return sample.covariance + np.diag(np.repeat(lacking, sample.block_size))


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
