"""Coordinate ascent on W = Θ⁻¹, one column at a time, on the correlation scale.

Column j of W becomes W β, where β solves a lasso with Gram matrix W. The rows of `regressions`,
a CSR triple, hold each column's β. All dense arrays are `padded`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.compiled import ZERO, allocating_kernel, inner_kernel, kernel, shaped
from blockggm.numerics.lanes import (
    LANES,
    STRIDE,
    count_bits,
    lanes_like,
    load,
    positive_bits,
    store,
    total,
    transpose_tile,
)
from blockggm.solvers.glasso.lasso import SPARE_ROWS, solve_lasso

Compressed = tuple[Ints, Ints, Floats]

_FEWEST_CANDIDATES = 48
_MOST_ROUNDS = 40


def scratch_rows(size: int) -> int:
    """Return how many padded rows hold three vectors and the largest lasso."""
    return size + 2 * LANES


@kernel
def sweep_columns(
    dual: Floats,
    target: Floats,
    radius: Floats,
    regressions: Compressed,
    diagonal: Floats,
    scratch: Floats,
    relaxation: float,
    looseness: float,
) -> tuple[Compressed, float]:
    """Update every column of `dual` and the `diagonal` of Θ in place.

    Returns the new regressions, and the size of the step in roughly the objective's units. That
    size is NaN if W stopped being positive definite. Afterwards, each entry of W belongs to a
    regression or is within its bounds: exactly, or to rounding if they are narrower than that.
    """
    size = len(target)
    old_starts, old_support, old_values = regressions
    starts = np.zeros(size + 1, np.int32)
    capacity = 2 * size + len(old_support)
    support, values = np.empty(capacity, np.uint32), np.empty(capacity, dual.dtype)
    active = np.empty(size, np.uint32)
    beta, fitted = scratch[0], scratch[1]
    step = 0.0
    for j in range(size):
        count = old_starts[j + 1] - old_starts[j]
        for a in range(count):
            active[a], beta[a] = old_support[old_starts[j] + a], old_values[old_starts[j] + a]
        if starts[j] + size > len(support):
            support, values = _doubled(support), _doubled(values)
        rows, weights = support[starts[j] :], values[starts[j] :]
        limits = radius[min(j, len(radius) - 1)]
        count = _regress(
            dual, j, target[j], limits, active, count, rows, weights, scratch, looseness
        )
        starts[j + 1] = starts[j] + count
        unexplained = 1.0
        for a in range(count):
            unexplained -= weights[a] * fitted[rows[a]]
        if not unexplained > 0:
            return regressions, np.nan
        diagonal[j] = 1 / unexplained
        step += _move(dual[j], target[j], limits, fitted, diagonal, relaxation) / unexplained
        for a in range(count):
            dual[j, rows[a]] = fitted[rows[a]]
        dual[j, j] = 1
        _mirror(dual, j, size)
    return (starts, support[: starts[size]], values[: starts[size]]), step


@inner_kernel
def _regress(
    dual: Floats,
    j: int,
    target: Floats,
    radius: Floats,
    active: Ints,
    count: int,
    rows: Ints,
    weights: Floats,
    scratch: Floats,
    looseness: float,
) -> int:
    """Solve column j's lasso on a growing working set; leave W β in `fitted`.

    The non-zero β go to `weights` and their places to `rows`. Returns their number.
    """
    beta, fitted, excess = scratch[0], scratch[1], scratch[2]
    _refresh_row(dual, np.uint32(j), j)
    known = width = kept = ZERO
    for round_ in range(_MOST_ROUNDS):
        for a in range(known, count):
            _refresh_row(dual, active[a], j)
        if count >= width:
            count = _drop_zeros(active, beta, known, count)
            known, width = 0, count - count % LANES + LANES
        work = shaped(scratch[3:], (width + SPARE_ROWS, width))
        solve_lasso(dual, target, radius, active, beta, known, count, work, looseness)
        kept = ZERO
        for a in range(count):
            rows[kept], weights[kept] = active[a], beta[a]
            kept += beta[a] != 0
        _combine_rows(fitted, dual, rows, weights, kept)
        fitted[j] = 1
        if round_ == _MOST_ROUNDS - 1:
            break
        movement = _measure_excess(excess, dual[j], target, radius, fitted)
        excess[j] = 0
        for a in range(count):
            excess[active[a]] = 0
        known, count = count, _add_violators(active, count, kept, excess, movement * looseness**4)
        if known == count:
            break
        for a in range(known, count):
            beta[a] = 0
    return kept


@inner_kernel
def _combine_rows(out: Floats, matrix: Floats, rows: Ints, weights: Floats, count: int) -> None:
    """Set `out` to weights[:count] @ matrix[rows[:count]], in the precision of `out`."""
    for i in range(0, len(out) - LANES, STRIDE):
        t0 = t1 = t2 = t3 = lanes_like(out, 0)
        for a in range(count):
            row, weight = matrix[rows[a]], lanes_like(out, weights[a])
            t0 += weight * load(row, i)
            t1 += weight * load(row, i + LANES)
            t2 += weight * load(row, i + 2 * LANES)
            t3 += weight * load(row, i + 3 * LANES)
        store(out, i, t0)
        store(out, i + LANES, t1)
        store(out, i + 2 * LANES, t2)
        store(out, i + 3 * LANES, t3)


@inner_kernel
def _drop_zeros(active: Ints, beta: Floats, tried: int, count: int) -> int:
    kept = 0
    for a in range(count):
        active[kept], beta[kept] = active[a], beta[a]
        kept += (beta[a] != 0) | (a >= tried)
    return kept


@inner_kernel
def _measure_excess(
    excess: Floats, column: Floats, target: Floats, radius: Floats, fitted: Floats
) -> float:
    """Note how far `fitted` lies outside its bounds; return its squared distance from `column`."""
    movement = lanes_like(fitted, 0)
    for i in range(0, len(fitted) - LANES, LANES):
        offset, change = load(fitted, i) - load(target, i), load(fitted, i) - load(column, i)
        store(excess, i, max(max(offset, 0 - offset) - load(radius, i), 0))
        movement += change * change
    return float(total(movement))


@inner_kernel
def _add_violators(active: Ints, count: int, kept: int, excess: Floats, allowed: float) -> int:
    """Append the variables furthest outside their bounds, unless that can wait for a sweep."""
    end = len(excess) - LANES
    violation = lanes_like(excess, 0)
    for i in range(0, end, LANES):
        violation += load(excess, i) * load(excess, i)
    if not total(violation) > allowed + np.finfo(excess.dtype).eps ** 2:
        return count

    # Raise the bar to the mean of those above it, until few enough are left.
    bar = higher = excess.dtype.type(0)
    while True:
        above, beyond = 0, lanes_like(excess, 0)
        for i in range(0, end, LANES):
            above += count_bits(positive_bits(load(excess, i) - higher))
            beyond += max(load(excess, i) - higher, 0)
        if not above:
            break
        bar, higher = higher, excess.dtype.type(higher + total(beyond) / above)
        if above <= max(_FEWEST_CANDIDATES, kept) or not higher > bar:
            break
    for i in range(0, end, STRIDE):
        bits = 0
        for k in range(0, STRIDE, LANES):
            bits |= positive_bits(load(excess, i + k) - bar) << k
        while bits:
            active[count] = i + count_bits(~bits & (bits - 1))
            count, bits = count + 1, bits & (bits - 1)
    return count


@inner_kernel
def _move(
    column: Floats,
    target: Floats,
    radius: Floats,
    fitted: Floats,
    diagonal: Floats,
    relaxation: float,
) -> float:
    """Move `column` to `fitted` and beyond, within the bounds; return the step's size."""
    rounding, step = 4 * np.finfo(column.dtype).eps, lanes_like(column, 0)
    for i in range(0, len(column) - LANES, LANES):
        change, limit = load(fitted, i) - load(column, i), max(load(radius, i) - rounding, 0)
        step += change * change * load(diagonal, i)
        offset = load(column, i) + relaxation * change - load(target, i)
        store(column, i, load(target, i) + max(min(offset, limit), 0 - limit))
    return float(total(step))


@inner_kernel
def _mirror(dual: Floats, j: int, size: int) -> None:
    """Copy row j to its column: at once within its tile, elsewhere when the tile is complete."""
    first = j - j % LANES
    for row in range(first, first + LANES):
        dual[row, j] = dual[j, row]
    if j == size - 1 or j == first + LANES - 1:
        for top in range(0, size, LANES):
            transpose_tile(dual, top, first, dual, first, top)


@inner_kernel
def _refresh_row(dual: Floats, row: np.uint32, j: int) -> None:
    """Give a row the entries that `_mirror` has not yet written to it."""
    for column in range(np.uint32(j - j % LANES), np.uint32(j)):
        dual[row, column] = dual[column, row]


@allocating_kernel
def _doubled(array: NDArray[Any]) -> NDArray[Any]:
    longer = np.empty(2 * len(array), array.dtype)
    for i in range(len(array)):
        longer[i] = array[i]
    return longer
