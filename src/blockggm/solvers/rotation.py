"""Turn each variable to its principal axes. Block norms stay, and diagonal metrics become tight."""

import numpy as np

from blockggm.numerics.arrays import Floats, diagonal_blocks


def principal_axes(covariances: Floats, block_size: int) -> Floats:
    """Return p × M × M: the eigenvectors of each variable's block, summed over the groups."""
    blocks = np.sum([diagonal_blocks(matrix, block_size) for matrix in covariances], axis=0)
    axes: Floats = np.linalg.eigh(blocks)[1]
    return axes


def rotated_rows(matrices: Floats, axes: Floats) -> Floats:
    """Multiply each variable's rows by the transpose of its axes, in a matrix or a stack."""
    by_variable = np.ascontiguousarray(matrices).reshape(*matrices.shape[:-2], *axes.shape[:2], -1)
    return (axes.mT @ by_variable).reshape(matrices.shape)


def rotated(matrices: Floats, left: Floats, right: Floats) -> Floats:
    """Multiply block (j, l) by the transpose of left[j], and by right[l]."""
    if left.shape[1] == 1:
        return matrices * left.ravel()[:, None] * right.ravel()
    return rotated_rows(rotated_rows(matrices.mT, right).mT, left)


def rotated_symmetric(matrices: Floats, axes: Floats | None) -> Floats:
    """Return Uᵀ A U, exactly symmetric, for each symmetric A and the block-diagonal U."""
    if axes is None:
        return matrices
    whole = rotated(matrices.mT, axes, axes)  # Transposed twice, A need not be copied.
    return np.add(whole, whole.mT, order="C") / 2
