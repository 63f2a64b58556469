"""Block coordinate descent for the D-trace loss, on a working set.

Each variable has been rotated so that the diagonal blocks of S_X and S_Y are diagonal. `image`
holds (S_X δ)ᵀ for the change δ since the gradient was last computed in full, so single precision
limits only the accuracy of that change.
"""

import numpy as np

from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.compiled import add_rows, kernel
from blockggm.solvers.shrink import shrink_block


@kernel
def sweep_blocks(
    s_x: Floats,
    s_y: Floats,
    image: Floats,
    rows: Ints,
    columns: Ints,
    values: Floats,
    gradient: Floats,
    curvature: Floats,
    penalty: float,
    skip_zeros: bool,
) -> float:
    """Update `values` and `image`; return the largest violation met, or ∞ if unbounded.

    `values`, `gradient` and `curvature` have one flattened block per row.
    """
    area = values.shape[1]
    size = round(np.sqrt(area))
    panel = np.zeros((size, s_y.shape[1]), s_x.dtype)
    linear = np.empty(area)
    change, scores = np.empty((size, size), s_x.dtype), np.empty(size, np.intp)
    loaded, worst = -1, 0.0
    for k in range(len(rows)):
        norm = 0.0
        for i in range(area):
            norm += values[k, i] * values[k, i]
        if skip_zeros and norm == 0:
            continue
        top, left = rows[k] * size, columns[k] * size
        if loaded != top:
            loaded = top
            _load_panel(panel, image, top)
        _multiply(linear, panel, s_y, left)
        for i in range(area):
            linear[i] = curvature[k, i] * values[k, i] - gradient[k, i] - linear[i]
        if not shrink_block(linear, curvature[k], penalty, np.sqrt(norm)):
            return np.inf

        violation = 0.0
        for a in range(size):
            scores[a] = top + a
            for b in range(size):
                i = a * size + b
                step = linear[i] - values[k, i]
                values[k, i], change[b, a] = linear[i], step
                panel[a, left + b] += s_x[top + a, top + a] * step
                violation += (curvature[k, i] * step) ** 2
        if violation > 0:
            worst = max(worst, violation)
            for b in range(size):
                add_rows(image[left + b], s_x, scores, change[b], size)
    return float(np.sqrt(worst))


@kernel
def add_image(image: Floats, matrix: Floats, rows: Ints, columns: Ints, values: Floats) -> None:
    """Add δᵀ `matrix` to `image`, for the blocks δ of shape (count, M, M)."""
    size = values.shape[1]
    weights, scores = np.empty(size, matrix.dtype), np.empty(size, np.intp)
    for k in range(len(rows)):
        for b in range(size):
            used = False
            for a in range(size):
                scores[a], weights[a] = rows[k] * size + a, values[k, a, b]
                used |= weights[a] != 0
            if used:
                add_rows(image[columns[k] * size + b], matrix, scores, weights, size)


@kernel
def quadratic_form(s_y: Floats, image: Floats, rows: Ints, columns: Ints, change: Floats) -> float:
    """Return tr(δᵀ S_X δ S_Y) for the flattened blocks δ whose image this is."""
    area = change.shape[1]
    size = round(np.sqrt(area))
    panel, product = np.zeros((size, s_y.shape[1]), s_y.dtype), np.empty(area)
    total = 0.0
    for k in range(len(rows)):
        if k == 0 or rows[k] != rows[k - 1]:
            _load_panel(panel, image, rows[k] * size)
        _multiply(product, panel, s_y, columns[k] * size)
        for i in range(area):
            total += product[i] * change[k, i]
    return total


@kernel
def _load_panel(panel: Floats, image: Floats, top: int) -> None:
    """Copy one variable's rows of S_X δ, which are columns of `image`."""
    for a in range(len(panel)):
        column = np.uint64(top + a)
        for i in range(len(image)):
            panel[a, i] = image[i, column]


@kernel
def _multiply(product: Floats, panel: Floats, s_y: Floats, left: int) -> None:
    """Write the flattened block `panel @ s_y[left : left + M].T`."""
    size = len(panel)
    for b in range(size):
        row = left + b
        for a in range(size):
            total = panel.dtype.type(0)
            for i in range(panel.shape[1]):
                total += panel[a, i] * s_y[row, i]
            product[a * size + b] = total
