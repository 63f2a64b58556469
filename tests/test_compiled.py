import numpy as np
import pytest
from numba import njit
from numba.core.errors import TypingError

import blockggm.numerics.lanes  # noqa: F401 - It extends Numba's operators.
from blockggm.numerics.compiled import shaped


def test_other_programs_compile_as_before():
    # A generated function belongs to no module.
    namespace = {}
    exec("def mixed(x, y): return min(x, y, 2.0) + max([x, y]) * min(x, y)", namespace)
    assert njit(namespace["mixed"])(3.0, 4.0) == 14.0


def test_a_shaped_view_outlives_its_source_and_needs_it_contiguous():
    @njit
    def view_of_copy(values):
        return shaped(values.copy(), (2, 3, 2))

    np.testing.assert_array_equal(view_of_copy(np.arange(20.0)), np.arange(12).reshape(2, 3, 2))
    with pytest.raises(TypingError):
        njit(lambda values: shaped(values, (2,)))(np.arange(8.0)[::2])
