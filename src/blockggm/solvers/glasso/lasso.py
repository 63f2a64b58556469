"""A small lasso on a working set, whose Gram matrix is gathered into whole SIMD vectors.

With the diagonal left out of `gram`, each β is the soft threshold of its entry of `partial`:
the covariance of its predictor with the partial residual.
"""

import numpy as np

from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.compiled import inner_kernel
from blockggm.numerics.lanes import LANES, load, store, transpose_tile

SPARE_ROWS = 4

_MOST_PASSES = 400
_PASSES_BETWEEN_JUMPS = 8


@inner_kernel
def solve_lasso(
    dual: Floats,
    target: Floats,
    radius: Floats,
    active: Ints,
    beta: Floats,
    known: int,
    count: int,
    work: Floats,
    looseness: float,
) -> None:
    """Improve beta[:count]. `work` has SPARE_ROWS more rows than columns, and a spare column.

    It still holds the first `known` variables from the last call. If so, the others' β are zero.
    """
    partial, limits, gram = work[0], work[1], work[SPARE_ROWS:]
    if known:
        _extend(gram, dual, active, known, count)
    else:
        _gather(gram, dual, active, count)
        for b in range(0, len(partial), LANES):
            store(partial, b, 0)
    for a in range(known, count):
        partial[a], limits[a] = target[active[a]], radius[active[a]]
        for b in range(known):
            partial[a] -= gram[a, b] * beta[b]
    if not known:
        _subtract_product(partial, gram, beta, count)

    moved = _descend(gram, limits, beta, partial, count)
    enough = float(np.finfo(dual.dtype).eps) ** 2 + moved * looseness**2
    for passes in range(1, _MOST_PASSES):
        if not moved > enough:
            break
        if passes % _PASSES_BETWEEN_JUMPS == 0:
            _jump(gram, limits, beta, partial, work[2], work[3], count, enough)
        moved = _descend(gram, limits, beta, partial, count)


@inner_kernel
def _gather(gram: Floats, dual: Floats, active: Ints, count: int) -> None:
    """Read the tiles on and below the diagonal entry by entry, and mirror them."""
    last = count - 1
    for a in range(len(gram)):
        store(gram[a], len(gram) - LANES, 0)
    for a in range(0, count, 4):
        r0, r1 = dual[active[a]], dual[active[min(a + 1, last)]]
        r2, r3 = dual[active[min(a + 2, last)]], dual[active[min(a + 3, last)]]
        g0, g1, g2, g3 = gram[a], gram[a + 1], gram[a + 2], gram[a + 3]
        for b in range(np.uint64(min(count, a - a % LANES + LANES))):
            i = active[b]
            g0[b], g1[b], g2[b], g3[b] = r0[i], r1[i], r2[i], r3[i]
    for a in range(count):
        gram[a, a] = 0
    for top in range(LANES, count, LANES):
        for left in range(0, top, LANES):
            transpose_tile(gram, left, top, gram, top, left)


@inner_kernel
def _extend(gram: Floats, dual: Floats, active: Ints, known: int, count: int) -> None:
    for a in range(known, count):
        row = dual[active[a]]
        for b in range(a):
            gram[a, b] = gram[b, a] = row[active[b]]
        gram[a, a] = 0


@inner_kernel
def _subtract_product(vector: Floats, gram: Floats, weights: Floats, count: int) -> None:
    for b in range(0, len(vector), LANES):
        rest = load(vector, b)
        for a in range(count):
            rest -= weights[a] * load(gram[a], b)
        store(vector, b, rest)


@inner_kernel
def _descend(gram: Floats, limits: Floats, beta: Floats, partial: Floats, count: int) -> float:
    """Update each coordinate once, and return the squared distance moved."""
    moved, current = gram.dtype.type(0), partial[0]
    for a in range(count):
        clipped = current if current < limits[a] else limits[a]
        value = current - (clipped if clipped > -limits[a] else -limits[a])
        change, beta[a] = value - beta[a], value
        # The next coordinate need not wait for the whole vector to be stored.
        current = partial[a + 1] - change * gram[a, a + 1]
        moved += change * change
        for b in range(0, len(partial), LANES):
            store(partial, b, load(partial, b) - change * load(gram[a], b))
    return float(moved)


@inner_kernel
def _jump(
    gram: Floats,
    limits: Floats,
    beta: Floats,
    partial: Floats,
    direction: Floats,
    image: Floats,
    count: int,
    enough: float,
) -> None:
    """Run conjugate gradients while no sign changes. Descent alone crawls on collinear data."""
    previous = np.inf
    for b in range(0, len(direction), LANES):
        store(direction, b, 0)
    for _ in range(count):
        norm = 0.0
        for a in range(count):
            image[a] = (partial[a] - beta[a] - np.sign(beta[a]) * limits[a]) * (beta[a] != 0)
            norm += image[a] * image[a]
        if not norm > enough / 4:
            return
        for a in range(count):
            direction[a], image[a] = image[a] + norm / previous * direction[a], 0
        _subtract_product(image, gram, direction, count)
        curvature = 0.0
        for a in range(count):
            curvature += direction[a] * (direction[a] - image[a])
        if not curvature > 0:
            return
        length, blocking = norm / curvature, -1
        for a in range(count):
            if limits[a] > 0 and beta[a] * (beta[a] + length * direction[a]) < 0:
                length, blocking = -beta[a] / direction[a], a
        for a in range(count):
            beta[a] += length * direction[a]
            partial[a] += length * image[a]
        previous = norm
        if blocking >= 0:
            beta[blocking], previous = 0, np.inf
