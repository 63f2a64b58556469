import numpy as np
import pytest
from scipy.linalg import cython_lapack

from blockggm import InputError
from blockggm.numerics import linalg
from blockggm.numerics.matrices import checked_symmetric
from blockggm.solvers import graphical_lasso


@pytest.fixture(params=["as installed", "64-bit integers"])
def factorise(request, monkeypatch):
    if request.param == "64-bit integers":
        declaration = "void (char *, int64_t *, double *, int64_t *, int64_t *)"
        for name in ("spotrf", "dpotrf"):
            monkeypatch.setitem(cython_lapack.__pyx_capi__, name, declaration)
    linalg._routine.cache_clear()
    yield linalg.factorise
    linalg._routine.cache_clear()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_it_factorises_in_place_or_names_the_failing_row(factorise, dtype):
    matrix = np.array([[4, 2], [2, 10]], dtype)
    assert factorise(matrix) == 0
    np.testing.assert_allclose(np.triu(matrix), [[2, 1], [0, 3]])
    assert factorise(np.array([[1, 2], [2, 1]], dtype)) == 2


@pytest.mark.parametrize("matrix", [np.eye(4)[::2, ::2], np.ones((3, 2))])
def test_lapack_is_not_handed_memory_of_another_layout(matrix):
    with pytest.raises(ValueError, match="square, writeable C array"):
        linalg.factorise(matrix)


def large_correlation():
    return np.corrcoef(np.random.default_rng(0).normal(size=(80, 200)))


@pytest.mark.parametrize("unit", [1e-60, 1, 1e60])
def test_asymmetry_is_seen_in_any_unit(unit):
    matrix = unit * large_correlation()
    np.testing.assert_allclose(checked_symmetric(matrix, "S"), matrix, rtol=1e-15)
    matrix[70, 3] += 1e-4 * unit
    with pytest.raises(InputError, match="not symmetric: for variables 3 and 70"):
        checked_symmetric(matrix, "S")


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("place", [(5, 5), (5, 9)])
@pytest.mark.parametrize("matrix", [np.eye(80), large_correlation()], ids=["exact", "rounded"])
def test_a_symmetric_matrix_must_also_be_finite(matrix, place, value):
    matrix = matrix.copy()
    matrix[place] = matrix[place[::-1]] = value
    with pytest.raises(InputError, match="finite"):
        checked_symmetric(matrix, "S")


def test_asymmetry_below_single_precision_does_not_hold_up_the_solver():
    even = large_correlation().astype(np.float32).astype(float)
    uneven = even + 2e-8 * (np.triu(even, 1) - np.tril(even, -1))
    solution = graphical_lasso(uneven, 0.05, tol=1e-12)
    assert solution.converged
    np.testing.assert_allclose(
        solution.estimate, graphical_lasso(even, 0.05, tol=1e-12).estimate, atol=1e-6
    )
