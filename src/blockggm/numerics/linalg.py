"""Dense linear algebra on symmetric matrices."""

import ctypes
import re
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from scipy.linalg import lapack

from blockggm.numerics.arrays import Floats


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


_ROUTINES = {"f": "spotrf", "d": "dpotrf"}
_EXPORTS = "scipy.linalg.cython_lapack"
_DECLARATION = re.compile(r"void \(char \*, int \*, \w+ \*, int \*, int \*\)")


@cache
def _routine(name: str) -> Any:
    """Return None if SciPy declares it otherwise, as it would with 64-bit integers."""
    from numba.extending import get_cython_function_address

    # Cython names each exported function's capsule by its C declaration.
    if not _DECLARATION.search(repr(import_module(_EXPORTS).__pyx_capi__[name])):
        return None
    integer = ctypes.POINTER(ctypes.c_int)
    signature = ctypes.CFUNCTYPE(None, ctypes.c_char_p, integer, ctypes.c_void_p, integer, integer)
    return signature(get_cython_function_address(_EXPORTS, name))


def factorise(matrix: Floats) -> int:
    """Overwrite the upper triangle of a square C-ordered matrix with its factor.

    Other threads run meanwhile, whereas SciPy's own wrapper holds the interpreter lock throughout.
    Returns the first row whose pivot is not positive, counting from 1, or 0 if there is none.
    """
    if not matrix.flags.carray or matrix.shape != (len(matrix),) * 2:
        raise ValueError("LAPACK gets a bare address, so it needs a square, writeable C array.")
    name = _ROUTINES[matrix.dtype.char]
    # Either way, LAPACK sees the transpose.
    if (routine := _routine(name)) is None:
        return int(getattr(lapack, name)(matrix.T, lower=True, clean=False, overwrite_a=True)[1])
    order, leading, failed = map(ctypes.c_int, (len(matrix), len(matrix) or 1, 0))
    routine(b"L", order, matrix.ctypes.data, leading, failed)
    return failed.value


def inverse_roots(stack: Floats) -> Floats:
    """Return the symmetric inverse square root of each matrix, or a large one if it is singular."""
    if stack.shape[-1] == 1:
        return np.maximum(stack, 1e-300) ** -0.5
    values, axes = np.linalg.eigh(stack)
    values = np.maximum(values, 1e-12 * values[..., -1:] + 1e-300)
    roots: Floats = axes / np.sqrt(values)[..., None, :] @ axes.mT
    return roots
