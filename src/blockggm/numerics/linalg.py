"""Dense linear algebra on symmetric matrices."""

import numpy as np
from scipy.linalg import lapack

from blockggm.numerics.arrays import Floats
from blockggm.numerics.cholesky import factorise


def log_determinant(matrix: Floats, *, overwrite: bool = False) -> float:
    """Return log det from the upper triangle, or −∞ if the matrix is not positive definite."""
    factor = np.array(matrix, np.float64, order="C", copy=None if overwrite else True)
    failed, pivots = factorise(factor), factor.diagonal()
    if failed or not np.isfinite(pivots).all():
        return -np.inf
    return 2 * float(np.log(pivots).sum())


def inverse(matrix: Floats) -> Floats | None:
    """Return the exactly symmetric inverse, or None if the matrix is not positive definite."""
    factor, failed = lapack.dpotrf(matrix.T, lower=True)
    if failed:
        return None
    triangle, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
    full: Floats = np.add(triangle, triangle.T, order="C")
    np.fill_diagonal(full, triangle.diagonal())
    return full
