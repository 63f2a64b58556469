"""One part of a graphical lasso with block size 1: its scaling and its starts."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.compiled import copy_entries, kernel
from blockggm.numerics.lanes import (
    LANES,
    aligned,
    lanes_like,
    load,
    padded,
    padded_width,
    store,
    total,
)
from blockggm.solvers.glasso.ascent import Ascent, Certified, Mode, Objective
from blockggm.solvers.glasso.certificate import certify
from blockggm.solvers.glasso.columns import Compressed, scratch_rows, sweep_columns
from blockggm.solvers.glasso.part import Part

# Thresholding S usually leaves it positive definite if no row's squares sum to more than this.
_WEAK = 1.0


class ScalarAscent(Ascent):
    """Sweeps on the scale where W has a unit diagonal. `padded_dual` holds W."""

    diagonal: Floats
    regressions: Compressed

    def __init__(self, part: Part) -> None:
        self.part = part
        members = part.members
        self.scale = (part.covariance.diagonal()[members] + part.diagonal_penalty[members]) ** -0.5
        self._allocate_dual(np.float32)
        self._forget_regressions(np.float32)

    @property
    def dual(self) -> Floats:
        return self.padded_dual[: len(self.scale), : len(self.scale)]

    @dual.setter
    def dual(self, matrix: Floats) -> None:
        self.dual[:] = matrix

    def _allocate_dual(self, dtype: DTypeLike) -> None:
        size = len(self.scale)
        self.padded_dual = padded(size + -size % LANES, size, dtype, padded_width(size))
        self.padded_dual[size:] = 0

    def resume(self, duals: Iterable[tuple[Ints, Floats]], precision: sparse.csr_array) -> None:
        """Start from earlier parts, each with its members and its W, and from this part's Θ."""
        size = len(self.scale)
        self.padded_dual[:] = 0
        for earlier, dual in duals:
            _, here, there = np.intersect1d(self.part.members, earlier, True, return_indices=True)
            if len(here) == len(earlier) == size:
                self.dual = dual[:size, :size]
            elif len(here):
                copy_entries(self.padded_dual, here, dual.astype(np.float32, copy=False), there)
        np.fill_diagonal(self.dual, 1)
        precision.sort_indices()
        rows = np.repeat(np.arange(size), np.diff(precision.indptr))
        scaled = precision.data / (self.scale[rows] * self.scale[precision.indices])
        self.diagonal[:size] = precision.diagonal() / self.scale**2
        off = rows != precision.indices
        self.regressions = (
            (precision.indptr - np.arange(size + 1)).astype(np.int32),
            precision.indices[off].astype(np.uint32),
            -(scaled / self.diagonal[rows])[off],
        )

    def prepare(self, mode: Mode, ridge: float = 0.0) -> None:
        part, size = self.part, len(self.scale)
        scale = self.scale / np.sqrt(1 + ridge)
        # A single penalty on equal variances needs no matrix.
        uniform = len(part.penalty) == 1 and scale.max() - scale.min() <= 1e-14 * scale[0]
        n_rows = size + (1 if uniform else size)
        # The allocator keeps one large array for the next solve, but hands several back to the
        # system. Rows that are never used take up no memory.
        memory = aligned(n_rows + 2 * scratch_rows(size), padded_width(size), mode.dtype)
        memory[:n_rows, size:] = 0
        self.target, self.radius, self._scratch = (
            memory[:size],
            memory[size:n_rows],
            memory[n_rows:],
        )
        _gather_scaled(self.target, part.covariance, part.members, scale)
        _gather_scaled(self.radius, part.penalty, part.members, scale)
        if self.padded_dual.dtype != mode.dtype:
            earlier = self.dual
            self._allocate_dual(mode.dtype)
            self.dual = earlier
        self.diagonal = self.diagonal.astype(mode.dtype)
        starts, support, values = self.regressions
        self.regressions = starts, support, values.astype(mode.dtype)

    def restart(self, least_shrinkage: float) -> None:
        self._forget_regressions(self.target.dtype)
        # Only a caller that allows an infeasible start can afford one that may be indefinite.
        if not (least_shrinkage and _threshold(self.padded_dual, self.target, self.radius)):
            _shrink(self.padded_dual, self.target, self.radius, self.part.labels, least_shrinkage)

    def _forget_regressions(self, dtype: DTypeLike) -> None:
        size = len(self.scale)
        self.diagonal = np.ones(self.padded_dual.shape[1], dtype)
        self.regressions = np.zeros(size + 1, np.int32), np.zeros(0, np.uint32), np.zeros(0, dtype)

    def without_ridge(self, ridge: float) -> Floats:
        dual = self.dual * (1 + ridge)
        np.fill_diagonal(dual, 1.0)
        return dual

    def sweep(self, relaxation: float, looseness: float) -> float:
        self.regressions, step = sweep_columns(
            self.padded_dual, self.target, self.radius, self.regressions, self.diagonal,
            self._scratch, relaxation, looseness,
        )  # fmt: skip
        return step

    def _expected_gap_per_step(self, goal: float) -> float:
        # The certificate says nothing of a gap above ½.
        return 0.025 * (1 + 2.5 * goal)

    def certify(self) -> Certified:
        return certify(
            self.part, self.scale, self.padded_dual, self.regressions, self.diagonal, self._scratch
        )

    def without_edges(self) -> Certified:
        self.padded_dual[:] = 0
        return diagonal_estimate(self.scale**-2)

    def warm_start(self) -> tuple[Ints, Floats]:
        return self.part.members, self.padded_dual


def diagonal_estimate(variances: Floats) -> Certified:
    """Return the solution for variables that have no edges."""
    indices = np.arange(len(variances))
    objective = len(variances) + float(np.log(variances).sum())
    return Certified(indices, indices, 1 / variances, Objective.known(objective), 0.0)


@kernel
def _gather_scaled(out: Floats, matrix: Floats, members: Ints, scale: Floats) -> None:
    size = len(members)
    for j in range(len(out)):
        row, factor = matrix[min(members[j], len(matrix) - 1)], scale[j]
        if size == len(row):
            for i in range(size):
                out[j, i] = row[i] * (factor * scale[i])
        else:
            for i in range(size):
                out[j, i] = row[np.uint64(members[i])] * (factor * scale[i])


@kernel
def _threshold(dual: Floats, target: Floats, radius: Floats) -> bool:
    """Start each entry as near zero as its bounds allow, unless the correlations are too strong."""
    for j in range(len(target)):
        limits, squares = radius[min(j, len(radius) - 1)], lanes_like(dual, 0)
        for i in range(0, len(limits), LANES):
            centre, limit = load(target[j], i), load(limits, i)
            nearest = centre - max(min(centre, limit), 0 - limit)
            store(dual[j], i, nearest)
            squares += nearest * nearest
        if total(squares) - dual[j, j] ** 2 > _WEAK:
            return False
        dual[j, j] = 1
    return True


@kernel
def _shrink(
    dual: Floats, target: Floats, radius: Floats, labels: Ints, least_shrinkage: float
) -> None:
    size = len(target)
    shrinkage = target.dtype.type(1)
    for j in range(size):
        row, tighter = min(j, len(radius) - 1), 0
        for i in range(j):
            tighter += radius[row, i] < shrinkage * abs(target[j, i])
        for i in range(j if tighter else 0):
            if radius[row, i] < shrinkage * abs(target[j, i]):
                shrinkage = radius[row, i] / abs(target[j, i])
    kept = target.dtype.type(1 - np.maximum(shrinkage, least_shrinkage))
    for j in range(size):
        for i in range(size):
            dual[j, i] = target[j, i] * kept * (labels[i] == labels[j])
        dual[j, j] = 1
