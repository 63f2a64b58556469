"""The difference between two groups' networks."""

from functools import cached_property

import numpy as np
from scipy import sparse

from blockggm.inference.refit import Group
from blockggm.numerics.arrays import Floats, diagonal_blocks, sparse_block_norms
from blockggm.samples.scores import Scores
from blockggm.selection.problem import Fit
from blockggm.solvers.difference import DenseLoss, DTraceSolver
from blockggm.solvers.difference.factored import FactoredLoss
from blockggm.solvers.difference.loss import Loss

_ROUGH_TOL = 2e-2


class DifferenceProblem:
    """The D-trace problem on covariances shrunk towards their diagonal blocks."""

    def __init__(self, scores: Scores, shrinkage: float, threshold: float, tol: float) -> None:
        self.scores, self.n_variables = scores, scores.n_variables
        self.shrinkage, self._threshold, self._tol = shrinkage, threshold, tol
        self._solver = DTraceSolver(_shrunk_loss(scores, shrinkage))

    @cached_property
    def alpha_max(self) -> float:
        return self._solver.penalty_max or 1.0

    def fit(self, alpha: float, rough: bool = False) -> Fit:
        solution = self._solver.solve(alpha, _ROUGH_TOL if rough else self._tol)
        return Fit(alpha, solution, self.weights(solution.estimate))

    def penalty_admitting(self, n_more: int) -> float:
        return self._solver.penalty_admitting(2 * n_more)

    def closeness(self, fit: Fit) -> Floats:
        self._solver.start_from(fit.solution.estimate)
        return self._solver.gradient_norms / fit.alpha

    def weights(self, delta: sparse.csr_array) -> sparse.csr_array:
        """Weigh by the symmetrised Δ each pair with either block above the threshold."""
        size, symmetric = self.scores.block_size, sparse.csr_array((delta + delta.T) / 2)
        weights = symmetric if size == 1 else sparse_block_norms(symmetric, size)
        if self._threshold > 0:
            above = sparse_block_norms(delta, size) > self._threshold
            weights = sparse.csr_array(weights * (above + above.T))
        return sparse.triu(weights, k=1, format="csr")


def shrunk_group(scores: Scores, shrinkage: float) -> Group:
    """Return one group's (1 − ρ) S + ρ blockdiag(S)."""
    factor, diagonal = _shrunk_parts(scores, shrinkage)
    covariance = (1 - shrinkage) * scores.covariance
    diagonal_blocks(covariance, scores.block_size)[:] = diagonal
    return Group(covariance, factor, scores.subjects)


def is_low_rank(scores: Scores) -> bool:
    """Return whether working from the samples is cheaper than forming the covariances."""
    return bool(2 * scores.n_samples <= scores.values.shape[1]) and scores.hidden is None


def _shrunk_loss(scores: Scores, shrinkage: float) -> Loss:
    if is_low_rank(scores):
        (x, diagonal_x), (y, diagonal_y) = (_shrunk_parts(g, shrinkage) for g in scores.by_group())
        return FactoredLoss(x, y, diagonal_x, diagonal_y)
    s_x, s_y = (shrunk_group(group, shrinkage).covariance for group in scores.by_group())
    return DenseLoss(s_x, s_y, scores.block_size)


def _shrunk_parts(scores: Scores, shrinkage: float) -> tuple[Floats, Floats]:
    """Return A and the diagonal blocks, where the shrunk covariance is AᵀA off those blocks."""
    blocks = scores.diagonal_blocks()
    spectra = np.linalg.eigvalsh(blocks)
    # Shrinking towards a singular block cannot mend it, so such a block also gets a ridge.
    ridges = shrinkage * spectra.mean(axis=1) * (spectra[:, 0] < 1e-10 * spectra[:, -1])
    blocks += ridges[:, None, None] * np.eye(scores.block_size)
    return scores.values * np.sqrt((1 - shrinkage) / scores.n_samples), blocks


def dtrace_loss(delta: Floats | sparse.csr_array, scores: Scores) -> float:
    """Return ½ tr(Δᵀ S_X Δ S_Y) − tr(Δᵀ (S_Y − S_X)) without forming a covariance."""
    x, y = (group.values / np.sqrt(group.n_samples) for group in scores.by_group())
    x_delta = x @ delta
    return float(((x_delta @ y.T) ** 2).sum() / 2 - np.vdot(y @ delta, y) + np.vdot(x_delta, x))
