"""The Gaussian maximum likelihood estimate on a given graph: Dempster's covariance selection."""

import numpy as np
from scipy import sparse

from blockggm.numerics.arrays import Floats, Ints, diagonal_blocks
from blockggm.samples.sample import Sample
from blockggm.solvers.glasso import GlassoSolver
from blockggm.solvers.solution import Solution

_LEAST_VARIANCE = 1e-7


def full_rank_covariance(sample: Sample) -> Floats:
    if sample.block_size == 1:
        return sample.covariance
    covariance = sample.covariance.copy()
    diagonal_blocks(covariance, sample.block_size)[:] = sample.full_rank_blocks(_LEAST_VARIANCE)
    return covariance


def maximum_likelihood(sample: Sample, pairs: Ints, gap: float) -> Solution[sparse.csr_array]:
    """Return the groups' precision matrices, along the diagonal of one."""
    size, solutions = sample.block_size, []
    penalties = np.full(2 * [sample.n_variables], np.inf)
    penalties[*pairs.T] = penalties[*pairs.T[::-1]] = 0
    np.fill_diagonal(penalties, 0)
    n_regressors = size * np.bincount(pairs.ravel(), minlength=1).max()
    for group in sample.by_group():
        covariance = full_rank_covariance(group)
        if sample.n_groups > 1 and 2 * n_regressors > group.n_samples:
            # So small a group may have no estimate of its own.
            borrowed = n_regressors / (n_regressors + group.n_samples)
            covariance = covariance + borrowed * (sample.covariance - covariance)
        # Nor do exact copies of a variable have one.
        ridged = covariance.copy()
        np.fill_diagonal(ridged, covariance.diagonal() * (1 + _LEAST_VARIANCE))
        solutions.append(GlassoSolver(ridged, size).solve(penalties, gap))
    return Solution(
        sparse.csr_array(sparse.block_diag([own.estimate for own in solutions])),
        all(own.converged for own in solutions),
        max(own.n_iter for own in solutions),
        max(own.residual for own in solutions),
        float("nan"),
    )
