"""Checks on the arguments of the public solvers."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from blockggm.errors import InputError
from blockggm.numerics.arrays import Floats
from blockggm.numerics.matrices import checked_symmetric
from blockggm.solvers.solution import Solution


def count_variables(size: int, block_size: int) -> int:
    """Return p for a pM × pM matrix."""
    if not isinstance(block_size, Integral) or block_size < 1 or size % block_size:
        raise InputError(
            f"`block_size` is {block_size!r}. Use a whole number that divides the covariance's "
            f"size, {size}."
        )
    return size // block_size


def check_stopping(tol: float, max_iter: int) -> None:
    if not isinstance(tol, Real) or not 0 < tol < np.inf:
        raise InputError(f"`tol` is {tol!r}. Use a small positive number, such as 1e-6.")
    if not isinstance(max_iter, Integral) or max_iter < 1:
        raise InputError(f"`max_iter` is {max_iter!r}. Use a whole number of at least 1.")


def checked_penalty(penalty: Any) -> float:
    if not isinstance(penalty, Real) or not 0 <= float(penalty) < np.inf:
        raise InputError(f"The penalty is {penalty!r}. Use a finite number of at least 0.")
    return float(penalty)


def checked_penalties(penalty: ArrayLike, n_variables: int) -> float | Floats:
    """Return a scalar penalty, or a symmetric p × p matrix of them."""
    if np.ndim(penalty) == 0:
        return checked_penalty(np.asarray(penalty).item())
    barred = np.asarray(penalty, float) == np.inf
    if barred.any() and np.array_equal(barred, barred.T) and not barred.diagonal().any():
        finite = checked_penalties(np.where(barred, 0, penalty), n_variables)
        return np.where(barred, np.inf, finite)
    matrix = checked_symmetric(penalty, "The penalty")
    if len(matrix) != n_variables or matrix.min() < 0:
        raise InputError(
            f"The penalty has shape {matrix.shape} and smallest entry {matrix.min():g}. Use a "
            f"number or a {n_variables} × {n_variables} matrix, with nothing negative."
        )
    return matrix


def checked_start(start: Any, size: int) -> sparse.csr_array:
    """Return an earlier `Solution` or estimate as a sparse matrix."""
    estimate = start.estimate if isinstance(start, Solution) else start
    if np.shape(estimate) == (size, size):
        matrix: sparse.csr_array = sparse.csr_array(estimate).astype(float)
        if np.isfinite(matrix.data).all():
            return matrix
    raise InputError(
        f"`start` must be an earlier Solution, a finite {size} × {size} matrix, or None."
    )
