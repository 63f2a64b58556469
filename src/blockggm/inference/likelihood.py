"""The precision matrix on a given graph, without a penalty."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from blockggm.inference.regressions import Lists, Regressor
from blockggm.numerics.arrays import Floats, Ints, adjacency_of, diagonal_blocks, score_indices
from blockggm.samples.sample import Sample
from blockggm.solvers.completion import covariance_selection
from blockggm.solvers.solution import Solution

_LEAST_VARIANCE = 1e-7
# The likelihood needs a dense matrix for each connected component, of at most so many scores.
MOST_CONNECTED = 2000
_BATCH = 200
_LEAST_EIGENVALUE = 0.01


def full_rank_covariance(sample: Sample) -> Floats:
    if sample.block_size == 1:
        return sample.covariance
    covariance = sample.covariance.copy()
    diagonal_blocks(covariance, sample.block_size)[:] = sample.full_rank_blocks(_LEAST_VARIANCE)
    return covariance


def largest_component(pairs: Ints, sample: Sample) -> int:
    """Return its number of scores."""
    return int(np.bincount(_components(adjacency_of(pairs, sample.n_variables))).max()) * (
        sample.block_size
    )


def refitted_precision(sample: Sample, pairs: Ints, gap: float) -> Solution[sparse.csr_array]:
    """Return the groups' precision matrices, along the diagonal of one.

    That is the maximum likelihood estimate, but for a component of more than `MOST_CONNECTED`
    scores, which gets the mean of its variables' regressions on their neighbours.
    """
    size, graph = sample.block_size, adjacency_of(pairs, sample.n_variables)
    batches = list(_batches(graph, size))
    places = np.argsort(score_indices(np.concatenate(batches), size))
    estimates, solutions = [], []
    for group in sample.by_group():
        parts = []
        for variables in batches:
            own = graph[variables][:, variables]
            if len(variables) * size > MOST_CONNECTED:
                parts.append(_from_regressions(group, graph, variables))
                continue
            covariance = _estimable_covariance(sample, group, variables, own)
            solutions.append(covariance_selection(covariance, own, gap))
            parts.append(solutions[-1].estimate)
        estimates.append(sparse.csr_array(sparse.block_diag(parts))[places][:, places])
    return Solution(
        sparse.csr_array(sparse.block_diag(estimates)),
        all(own.converged for own in solutions),
        max((own.n_iter for own in solutions), default=1),
        max((own.residual for own in solutions), default=0.0),
        float("nan"),
    )


def _components(graph: sparse.csr_array) -> Ints:
    from scipy.sparse.csgraph import connected_components

    return connected_components(graph, directed=False)[1]


def _batches(graph: sparse.csr_array, size: int) -> Iterator[Ints]:
    """Yield the variables of each large component, and of many small ones at a time."""
    labels = _components(graph)
    counts = np.bincount(labels)
    order = np.lexsort((labels, counts[labels]))
    start = end = 0
    for count in np.sort(counts):
        if (end + count - start) * size > _BATCH and end > start:
            yield order[start:end]
            start = end
        end += count
    yield order[start:]


def _estimable_covariance(
    sample: Sample, group: Sample, variables: Ints, graph: sparse.csr_array
) -> Floats:
    size = sample.block_size
    covariance, n_regressors = group.covariance_of(variables), size * np.diff(graph.indptr).max()
    if sample.n_groups > 1 and 2 * n_regressors > group.n_samples:
        # So small a group may have no estimate of its own.
        borrowed = n_regressors / (n_regressors + group.n_samples)
        covariance += borrowed * (sample.covariance_of(variables) - covariance)
    # Nor do exact copies of a variable have one, or curves with fewer than M directions.
    variances = covariance.diagonal().reshape(-1, size).mean(axis=1)
    covariance[np.diag_indices_from(covariance)] += _LEAST_VARIANCE * np.repeat(variances, size)
    return covariance


def _from_regressions(sample: Sample, graph: sparse.csr_array, variables: Ints) -> sparse.csr_array:
    from scipy.sparse.linalg import eigsh

    count, scores = len(variables), score_indices(variables, sample.block_size)
    fitted = Regressor(sample).regress(variables[:, None], Lists.of(graph[variables]))
    blocks = np.linalg.inv(fitted.residual_covariances), np.arange(count), np.arange(count + 1)
    rows = (sparse.bsr_array(blocks).tocsr() @ fitted.filters())[:, scores]
    precision, diagonal = (rows + rows.T) / 2, rows.diagonal()
    scaling = sparse.diags_array(diagonal**-0.5)
    start = np.cos(np.arange(len(scores)))
    least = eigsh(scaling @ precision @ scaling, 1, which="SA", v0=start, tol=1e-3)[0][0]
    loading = max(_LEAST_EIGENVALUE - 1.01 * least, 0)
    return sparse.csr_array(precision + sparse.diags_array(loading * diagonal))
