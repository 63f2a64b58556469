"""Turn each variable to its principal axes. Block norms stay, and diagonal metrics become tight."""

import numpy as np

from blockggm.numerics.arrays import Floats, diagonal_blocks


def principal_axes(covariances: Floats, block_size: int) -> Floats:
    """Return p × M × M: the eigenvectors of each variable's block, summed over the groups."""
    blocks = np.sum([diagonal_blocks(matrix, block_size) for matrix in covariances], axis=0)
    axes: Floats = np.linalg.eigh(blocks)[1]
    return axes


def rotate(matrices: Floats, axes: Floats | None) -> Floats:
    """Return Uᵀ A U, exactly symmetric, for each symmetric A and the block-diagonal U."""
    if axes is None:
        return matrices
    rows = len(matrices), *axes.shape[:2], -1
    half = (axes.mT @ matrices.reshape(rows)).reshape(matrices.shape)
    whole = (axes.mT @ half.mT.reshape(rows)).reshape(matrices.shape)
    return np.add(whole, whole.mT, order="C") / 2
