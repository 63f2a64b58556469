"""Linear algebra on matrices so small that calling LAPACK would cost more than the work."""

import numpy as np

from blockggm.arrays import Floats
from blockggm.compiled import inner_kernel, keep_small


@inner_kernel
def invert(matrix: Floats, size: int) -> bool:
    """Invert the leading block in place. Returns False if it is not positive definite."""
    keep_small()
    for k in range(size):
        if not matrix[k, k] > 0:
            return False
        reciprocal, matrix[k, k] = 1 / matrix[k, k], 1.0
        for b in range(size):
            matrix[k, b] *= reciprocal
        for a in range(size):
            if a != k:
                factor, matrix[a, k] = matrix[a, k], 0.0
                for b in range(size):
                    matrix[a, b] -= factor * matrix[k, b]
    return True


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
