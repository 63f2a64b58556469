"""LAPACK's Cholesky factorisation, called so that other threads can run meanwhile.

SciPy's own wrapper holds the interpreter lock throughout.
"""

import ctypes
from functools import cache
from typing import Any

from blockggm.numerics.arrays import Floats

_ROUTINES = {"f": "spotrf", "d": "dpotrf"}


@cache
def _routine(name: str) -> Any:
    from numba.extending import get_cython_function_address

    integer = ctypes.POINTER(ctypes.c_int)
    signature = ctypes.CFUNCTYPE(None, ctypes.c_char_p, integer, ctypes.c_void_p, integer, integer)
    return signature(get_cython_function_address("scipy.linalg.cython_lapack", name))


def factorise(matrix: Floats) -> int:
    """Overwrite the upper triangle of a square C-ordered matrix with its factor.

    Returns the first row whose pivot is not positive, counting from 1, or 0 if there is none.
    """
    assert matrix.flags.carray, "LAPACK gets a bare address"
    order, leading, failed = (
        ctypes.c_int(len(matrix)),
        ctypes.c_int(len(matrix) or 1),
        ctypes.c_int(),
    )
    # LAPACK sees the transpose.
    _routine(_ROUTINES[matrix.dtype.char])(b"L", order, matrix.ctypes.data, leading, failed)
    return failed.value
