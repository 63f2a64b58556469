"""Bound a duality gap without factorising anything, in about the time of half a sweep.

Let W be feasible, and on its bound wherever Θ is not zero. The gap is then Σ (μ − 1 − log μ) over
the eigenvalues μ of ΘW. If Θ is positive definite they are real, so s² = tr((ΘW − I)²) is
Σ (μ − 1)². For s < 1, W is positive definite too, and the gap is at most −s − log(1 − s).
"""

import math
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy import sparse

from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.compiled import inner_kernel, kernel, shaped
from blockggm.numerics.lanes import LANES, aligned, lanes_like, load, store, total, transpose_tile
from blockggm.numerics.linalg import log_determinant
from blockggm.numerics.threads import threads_for
from blockggm.solvers.glasso.ascent import Certified, Objective
from blockggm.solvers.glasso.columns import Compressed
from blockggm.solvers.glasso.part import Part

# About the chance that `_converges` passes a matrix that is not positive definite.
_DOUBT = 1e-12
_FEWEST_STEPS = 60


def certify(
    part: Part,
    scale: Floats,
    dual: Floats,
    regressions: Compressed,
    diagonal: Floats,
    scratch: Floats,
) -> Certified:
    """Certify the state that a sweep has left, on the scale where W has a unit diagonal."""
    size = len(scale)
    theta = starts, columns, values = _symmetrised(regressions, diagonal[:size].astype(float))
    rows, estimate, bounds = _on_bounds(theta, part.covariance, part.penalty, part.members, scale)
    defect = _defect(theta, dual, bounds, scratch, aligned(2 * len(dual), LANES, np.float64))

    units = -2 * float(np.log(scale).sum())
    exact = _ExactObjective(theta, float((bounds * values).sum()) + units)
    gap = -defect - np.log1p(-defect) if defect < 1 else np.inf
    # A factorisation is the cheaper proof for a small, dense or ill-conditioned Θ.
    most_steps = max(_FEWEST_STEPS, size**3 // (50 * len(values)))
    if gap < np.inf and is_clearly_positive(theta, most_steps):
        # Hadamard's inequality, for Θ and for W.
        least = exact.linear - float(np.log(values[starts[:-1]]).sum())
        objective = Objective(least, size + units + gap, exact)
    else:
        objective = Objective.known(exact())
        gap = gap if objective.most < np.inf else np.inf
    return Certified(rows, columns, estimate, objective, gap)


class _ExactObjective:
    def __init__(self, theta: Compressed, linear: float) -> None:
        self._theta, self.linear = theta, linear

    @cached_property
    def _value(self) -> float:
        starts, columns, values = self._theta
        size = len(starts) - 1
        dense: Any = sparse.csr_array(
            (values, columns.view(np.int32), starts), (size, size)
        ).toarray()
        with threads_for(size):
            return self.linear - log_determinant(dense, overwrite=True)

    def __call__(self) -> float:
        return self._value


def is_clearly_positive(theta: Compressed, most_steps: int) -> bool:
    """Return whether so many steps show Θ, whose rows start on the diagonal, positive definite."""
    size = len(theta[0]) - 1
    return _converges(theta, _normal_numbers(1 << size.bit_length())[:size], most_steps)


@cache
def _normal_numbers(count: int) -> Floats:
    return np.random.default_rng(0).standard_normal(count)


@kernel
def _symmetrised(regressions: Compressed, diagonal: Floats) -> Compressed:
    """Average the two regressions' opinions of each entry of Θ. A row starts with its diagonal."""
    size = len(diagonal)
    starts, support, beta = regressions
    ends = np.zeros(size + 1, np.int32)
    for i in support:
        ends[i + 1] += 1
    for j in range(size):
        ends[j + 1] += ends[j] + starts[j + 1] - starts[j] + 1
    columns, values = np.empty(ends[size], np.uint32), np.empty(ends[size], np.float64)
    for j in range(size):
        columns[ends[j]], values[ends[j]] = j, diagonal[j]
        ends[j] += 1
    for j in range(size):
        for a in range(starts[j], starts[j + 1]):
            i, half = support[a], -0.5 * beta[a] * diagonal[j]
            columns[ends[j]], columns[ends[i]] = i, j
            values[ends[j]] = values[ends[i]] = half
            ends[j] += 1
            ends[i] += 1

    merged, places = np.zeros(size + 1, np.int32), np.zeros(size, np.int32)
    count, first = 0, 0
    for j in range(size):
        for a in range(first, ends[j]):
            i, value = columns[a], values[a]
            if places[i] > merged[j]:
                values[places[i] - 1] += value
            else:
                columns[count], values[count] = i, value
                places[i] = count = count + 1
        merged[j + 1], first = count, ends[j]
    return merged, columns[:count], values[:count]


@kernel
def _on_bounds(
    theta: Compressed, covariance: Floats, penalty: Floats, members: Ints, scale: Floats
) -> tuple[Ints, Floats, Floats]:
    """For each entry of Θ, return its row, its value in the data's units, and the bound on W."""
    starts, columns, values = theta
    rows = np.empty(len(values), np.uint32)
    estimate, bounds = np.empty(len(values)), np.empty(len(values))
    for j in range(len(members)):
        centres, limits = covariance[members[j]], penalty[min(members[j], len(penalty) - 1)]
        for a in range(starts[j], starts[j + 1]):
            i, factor = members[columns[a]], scale[j] * scale[columns[a]]
            rows[a], estimate[a] = j, values[a] * factor
            bounds[a] = (centres[i] + math.copysign(limits[i], values[a])) * factor
        bounds[starts[j]] = 1
    return rows, estimate, bounds


@kernel
def _defect(theta: Compressed, dual: Floats, bounds: Floats, errors: Floats, work: Floats) -> float:
    """Return s for the W that equals `bounds` at the entries of Θ, and `dual` elsewhere.

    It computes E = ΘW − I for a few columns at a time, which stay in the cache. A tile of E waits
    in `errors` until its mirror image is known.
    """
    starts, columns, values = theta
    size = len(starts) - 1
    panel, product = work[: len(dual)], work[len(dual) :]
    for j in range(size, len(dual)):
        store(product[j], 0, 0)
    waiting, trace = shaped(errors, (errors.size // LANES, LANES)), lanes_like(panel, 0)
    for left in range(0, size, LANES):
        for top in range(0, size, LANES):
            transpose_tile(panel, top, 0, dual, left, top)
        for j in range(left, min(left + LANES, size)):
            for a in range(starts[j], starts[j + 1]):
                panel[columns[a], j - left] = bounds[a]
        for j in range(size):
            row = lanes_like(panel, 0)
            for a in range(np.uint32(starts[j]), np.uint32(starts[j + 1])):
                row += values[a] * load(panel[columns[a]], 0)
            store(product[j], 0, row)
        for j in range(left, min(left + LANES, size)):
            product[j, j - left] -= 1

        for top in range(left, size, LANES):
            transpose_tile(waiting, _first_place(top) + left, 0, product, top, 0)
        for j in range(left + LANES):
            both = load(product[j], 0) * load(waiting[_first_place(left) + j], 0)
            trace += both * (2.0 if j < left else 1.0)
    return float(np.sqrt(abs(total(trace))))


@inner_kernel
def _first_place(top: int) -> int:
    """Pack the tiles on and below the diagonal, a row of them after another."""
    return top * (top + LANES) // (2 * LANES)


@kernel
def _converges(theta: Compressed, probe: Floats, most_steps: int) -> bool:
    """Return whether conjugate gradients solve for a random `probe`, curving up all the way.

    Such steps never shrink the residual along an eigenvector whose eigenvalue is not positive. If
    there were one, the probe would have to be orthogonal to it to within the final residual.
    """
    starts, columns, values = theta
    size = len(probe)
    residual, direction, image = np.empty(size), np.zeros(size), np.zeros(size)
    # The diagonal preconditions, so the probe is normal on the scale where that is 1.
    weights = np.empty(size)
    for j in range(size):
        residual[j], weights[j] = probe[j] * np.sqrt(values[starts[j]]), 1 / values[starts[j]]
    previous, length = np.inf, 0.0
    for _ in range(most_steps):
        norm = 0.0
        for j in range(size):
            residual[j] -= length * image[j]
            norm += residual[j] * residual[j] * weights[j]
        if norm <= _DOUBT**2:
            return True
        for j in range(size):
            direction[j] = residual[j] * weights[j] + norm / previous * direction[j]
        curvature = 0.0
        for j in range(size):
            product = 0.0
            for a in range(np.uint32(starts[j]), np.uint32(starts[j + 1])):
                product += values[a] * direction[columns[a]]
            image[j] = product
            curvature += product * direction[j]
        if not curvature > 0:
            return False
        previous, length = norm, norm / curvature
    return False
