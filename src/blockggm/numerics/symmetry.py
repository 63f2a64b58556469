"""Compare the two triangles of a large matrix quickly."""

import numpy as np

from blockggm.numerics.arrays import Floats
from blockggm.numerics.compiled import kernel
from blockggm.numerics.lanes import LANES, count_bits, load, positive_bits, transpose_tile


@kernel
def is_symmetric(square: Floats, tolerance: float) -> bool:
    """Return whether every entry is finite and within less than `tolerance` of its mirror image.

    The matrix has at least LANES rows. Its last tiles overlap their neighbours.
    """
    last, tile = len(square) - LANES, np.empty((LANES, LANES))
    for band in range(0, len(square), 2 * LANES):
        for column in range(0, band + 2 * LANES, LANES):
            for row in (band, band + LANES):
                top, left, n_close = min(row, last), min(column, last), 0
                transpose_tile(tile, 0, 0, square, left, top)
                for k in range(LANES):
                    apart = load(square[top + k], left) - load(tile[k], 0)
                    n_close += count_bits(positive_bits(tolerance - max(apart, 0 - apart)))
                if n_close < LANES**2:
                    return False
    return True
