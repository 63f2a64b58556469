"""Test each edge of a graph by regressing its variables on their neighbours."""

import numpy as np
from scipy import sparse, special

from blockggm.numerics.arrays import Floats, Ints, Mask
from blockggm.numerics.compiled import kernel
from blockggm.numerics.small import gather, gather_workspace, invert
from blockggm.samples.sample import Sample

_SPARE_SAMPLES = 4


def supported(covariances: Floats, sample: Sample, edges: sparse.csr_array, level: float) -> Mask:
    """Add up the evidence of the groups that have enough samples to give any."""
    size, groups = sample.block_size, zip(covariances, sample.group_sizes, strict=True)
    deviances = np.array([edge_deviances(own, edges, size, n) for own, n in groups])
    tested = np.isfinite(deviances)
    limits = special.chdtri(size**2 * np.maximum(tested.sum(axis=0), 1), level)
    kept: Mask = (deviances.sum(axis=0, where=tested) > limits) | ~tested.any(axis=0)
    return kept


def edge_deviances(
    covariance: Floats, edges: sparse.csr_array, block_size: int, n_samples: int
) -> Floats:
    """Return a likelihood-ratio statistic, χ² on M² degrees if absent, for each entry of `edges`.

    It is the mean over the edge's two ends, and infinite if neither has enough samples for its
    neighbours. `edges` is upper triangular.
    """
    # Each entry holds its edge's number, from 1.
    numbered = sparse.csr_array(
        (np.arange(1, edges.nnz + 1), edges.indices, edges.indptr), edges.shape
    )
    numbered = sparse.csr_array(numbered + numbered.T)
    degrees = np.diff(numbered.indptr).astype(int)
    testable = (degrees + 1) * block_size + _SPARE_SAMPLES <= n_samples
    ends = np.repeat(testable, degrees)
    numbers, neighbours = numbered.data[ends], numbered.indices[ends].astype(int)
    degrees *= testable

    blocks = np.empty((3, len(numbers), block_size, block_size))
    room = gather_workspace((degrees.max() + 1) * block_size)
    _local_precisions(blocks, np.ascontiguousarray(covariance), degrees, neighbours, room)
    freedom = np.repeat(n_samples - degrees * block_size - 1.5, degrees)
    totals = np.bincount(numbers - 1, freedom * _losses(*blocks), edges.nnz)
    counts = np.bincount(numbers - 1, minlength=edges.nnz)
    means: Floats = np.divide(totals, counts, out=np.full(edges.nnz, np.inf), where=counts > 0)
    return means


def _losses(own: Floats, between: Floats, others: Floats) -> Floats:
    """Return −log of Wilks' Λ for dropping each neighbour from its variable's regression."""
    if own.shape[-1] == 1:
        squares: Floats = (between**2 / (own * others)).ravel()
        return -np.log1p(-np.minimum(squares, 1 - 1e-15))
    given = others - between @ np.linalg.inv(own) @ between.mT
    losses: Floats = np.linalg.slogdet(others)[1] - np.linalg.slogdet(given)[1]
    return losses


@kernel
def _local_precisions(
    blocks: Floats, covariance: Floats, degrees: Ints, neighbours: Ints, room: Floats
) -> None:
    """Invert the covariance of each variable and its neighbours, and keep three blocks a neighbour.

    They are the variable's own, the one between the two, and the neighbour's own.
    """
    size, first = blocks.shape[-1], 0
    scores = np.empty(len(covariance), np.uint64)
    for j, degree in enumerate(degrees):
        order = (degree + 1) * size
        for k in range(order):
            scores[k] = (neighbours[first + k // size - 1] if k >= size else j) * size + k % size
        local = gather(room, covariance, scores[:order])
        for a in range(order):
            # The ridge lets exact copies of a variable through.
            local[a, a] *= 1 + 1e-9
        invert(local, order)
        for k in range(degree):
            for a in range(size):
                for b in range(size):
                    at = (k + 1) * size
                    blocks[0, first + k, a, b] = local[a, b]
                    blocks[1, first + k, a, b] = local[at + a, b]
                    blocks[2, first + k, a, b] = local[at + a, at + b]
        first += degree
