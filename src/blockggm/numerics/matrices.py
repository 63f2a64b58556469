"""The checks that a covariance matrix must pass."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import issymmetric

from blockggm.errors import InputError
from blockggm.numerics.arrays import Floats
from blockggm.numerics.linalg import factorise

# On the correlation scale. Lets through a matrix that was computed in single precision.
ROUNDING = 1e-6
_LARGE = 64
_NEAR_UNDERFLOW = 1e-30


def checked_covariance(
    matrix: ArrayLike, label: str = "The covariance", names: Sequence[str] | None = None
) -> Floats:
    """Return the matrix, symmetric to rounding, or raise if it is not positive semidefinite."""
    covariance = checked_symmetric(matrix, label, names)
    require_semidefinite(covariance, label, names)
    return covariance


def require_semidefinite(
    covariance: Floats, label: str = "The covariance", names: Sequence[str] | None = None
) -> None:
    # Single precision is twice as fast, and nearly always enough to pass a sound matrix.
    failed_at = _first_negative_pivot(covariance, np.float32) and _first_negative_pivot(
        covariance, np.float64
    )
    if failed_at:
        raise InputError(
            f"{label} is indefinite: it has a negative eigenvalue, first seen at variable "
            f"{_name(failed_at - 1, names)}. Compute it from complete rows without rounding, or "
            "pass the data itself."
        )


def _first_negative_pivot(covariance: Floats, dtype: type) -> int:
    """Return where Cholesky fails, counting from 1, or 0 if it does not."""
    variances = np.abs(covariance.diagonal())
    padded: Floats = np.empty(covariance.shape, dtype)
    with np.errstate(over="ignore"):
        np.multiply(covariance, 1 / (variances.max() or 1), out=padded, casting="same_kind")
    # Cholesky is blind to each variable's unit, so a relative margin treats all alike.
    margin = ROUNDING * np.sqrt(len(covariance))
    np.fill_diagonal(padded, padded.diagonal() * (1 + margin) + np.finfo(padded.dtype).tiny)
    return factorise(padded)


def _is_plainly_symmetric(square: Floats) -> bool:
    """Return whether it is finite, and its triangles agree at least in single precision."""
    if not issymmetric(square):
        # Rounding hides last bits, as np.corrcoef's, far faster than SciPy's tolerances do.
        if np.abs(square.diagonal()).min() < _NEAR_UNDERFLOW:
            return False
        with np.errstate(over="ignore"):
            square = square.astype(np.float32)
        if not issymmetric(square):
            return False
    # SciPy skips the diagonal, and takes infinity for a number.
    return bool(np.isfinite(square).all())


def checked_symmetric(matrix: ArrayLike, label: str, names: Sequence[str] | None = None) -> Floats:
    """Return the matrix, or raise if it is not square, finite and symmetric to rounding."""
    square = np.asarray(matrix, dtype=np.float64, order="C")
    if square.ndim != 2 or square.shape[0] != square.shape[1] or square.size == 0:
        raise InputError(f"{label} has shape {square.shape}. Pass a square matrix.")
    if len(square) >= _LARGE and _is_plainly_symmetric(square):
        return square
    if not np.isfinite(square).all():
        row, column = np.argwhere(~np.isfinite(square))[0]
        raise InputError(
            f"{label} is {square[row, column]} for variables {_name(row, names)} and "
            f"{_name(column, names)}. Every entry must be a finite number."
        )
    symmetric = square + square.T
    symmetric *= 0.5
    scale = np.sqrt(np.abs(square.diagonal()))
    asymmetric = np.abs(square - symmetric) > np.outer(ROUNDING * scale, scale)
    if asymmetric.any():
        asymmetric &= ~np.isclose(square, symmetric, rtol=ROUNDING, atol=0)
    if asymmetric.any():
        row, column = np.argwhere(asymmetric)[0]
        raise InputError(
            f"{label} is not symmetric: for variables {_name(row, names)} and "
            f"{_name(column, names)} it holds both {square[row, column]:g} and "
            f"{square[column, row]:g}. Make the two triangles equal."
        )
    return symmetric


def _name(index: int, names: Sequence[str] | None) -> str:
    return str(index) if names is None else repr(names[index])
