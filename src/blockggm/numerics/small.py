"""Linear algebra on matrices so small that calling LAPACK would cost more than the work."""

import numpy as np

from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.compiled import allocating_kernel, inner_kernel, keep_small, shaped
from blockggm.numerics.lanes import LANES, aligned, load, store


@inner_kernel
def invert(matrix: Floats, size: int) -> bool:
    """Invert the leading submatrix in place. Returns False if it is not positive definite.

    It is fastest if the rows are padded, with zeros, to a whole number of LANES.
    """
    keep_small()
    for k in range(size):
        if not matrix[k, k] > 0:
            return False
        reciprocal, matrix[k, k] = 1 / matrix[k, k], 1.0
        for b in range(size):
            matrix[k, b] *= reciprocal
        for a in range(size):
            if a == k:
                continue
            factor = matrix[a, k]
            if matrix.shape[1] % LANES:
                for b in range(size):
                    matrix[a, b] -= factor * matrix[k, b]
            else:
                for b in range(0, size, LANES):
                    store(matrix[a], b, load(matrix[a], b) - factor * load(matrix[k], b))
            matrix[a, k] = -factor * reciprocal
    return True


@allocating_kernel
def gather(workspace: Floats, matrix: Floats, indices: Ints) -> Floats:
    """Copy these rows and columns to the flat `workspace`, padded for `invert`."""
    size = len(indices)
    width = size + -size % LANES
    submatrix: Floats = shaped(workspace, (size, width))
    for a in range(size):
        store(submatrix[a], width - LANES, 0)
        for b in range(size):
            submatrix[a, b] = matrix[indices[a], indices[b]]
    return submatrix


def gather_workspace(size: int) -> Floats:
    """Return the workspace that `gather` needs for up to so many indices."""
    return aligned(size, size + LANES, np.float64).ravel()


@inner_kernel
def dominating_entry(matrix: Floats, row: int, size: int) -> float:
    """Return this row's entry in a diagonal matrix that dominates its diagonal block.

    That is Gershgorin's bound on the scale of correlations.
    """
    total: float = matrix[row, row]
    for b in range(size):
        column = row - row % size + b
        if column != row:
            total += abs(matrix[row, column]) * np.sqrt(matrix[row, row] / matrix[column, column])
    return total


@inner_kernel
def symmetric_product(out: Floats, left: Floats, right: Floats, size: int) -> None:
    """Write left · rightᵀ, which is known to be symmetric."""
    for a in range(size):
        for b in range(a + 1):
            total = 0.0
            for i in range(left.shape[1]):
                total += left[a, i] * right[b, i]
            out[a, b] = out[b, a] = total


@inner_kernel
def norm(vector: Floats) -> float:
    square = 0.0
    for i in range(len(vector)):
        square += vector[i] ** 2
    return float(np.sqrt(square))
