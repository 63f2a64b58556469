"""Solve a problem's independent parts, and bring their total gap within the tolerance."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from blockggm.numerics.arrays import Floats, Ints
from blockggm.solvers.glasso.ascent import Ascent, Certified, Objective
from blockggm.solvers.solution import Solution


class Assembled(NamedTuple):
    precision: sparse.csr_array
    objectives: list[Objective]
    gap: float
    n_sweeps: int
    warm_starts: list[Any]

    def objective(self) -> float:
        return sum(part.exact() for part in self.objectives)


def solve_to_tolerance(
    attempt: Callable[[float, int], Assembled], size: int, tol: float, max_iter: int
) -> Solution[sparse.csr_array]:
    """Call `attempt` with a goal for the gap and the sweeps that are left. `size` is pM."""
    # The objective's size is not known in advance. A guess that proves too lax costs a retry.
    goal, n_iter = 0.5 * tol * size, 0
    while True:
        whole = attempt(goal, max_iter - n_iter)
        n_iter += whole.n_sweeps
        least = sum(part.least for part in whole.objectives)
        most = sum(part.most for part in whole.objectives)
        magnitude = min(max(least, -most, 1), size)
        if whole.gap > tol * magnitude:
            magnitude = min(max(abs(whole.objective()), 1), size)
        if whole.gap <= tol * magnitude or whole.gap > goal or n_iter >= max_iter:
            residual = float(whole.gap / magnitude)
            return Solution(whole.precision, residual <= tol, n_iter, residual, whole.objective)
        goal = 0.9 * tol * magnitude


def solve_parts(
    parts: Iterable[tuple[Ints, Ascent]],
    goal_per_row: float,
    max_sweeps: int,
    warm: bool,
    known: Iterable[tuple[Ints, Certified]] = (),
) -> Assembled:
    """Solve each part, and join it to the `known` ones. All come with their rows in the whole."""
    solved, warm_starts, n_sweeps = list(known), [], 0
    for members, ascent in parts:
        solved.append((members, ascent.solve(goal_per_row * len(members), max_sweeps, warm)))
        warm_starts.append(ascent.warm_start())
        n_sweeps = max(n_sweeps, ascent.n_sweeps)
    size = sum(len(members) for members, _ in solved)
    rows, columns, values = _entries(solved)
    starts = rows.searchsorted(np.arange(size + 1, dtype=rows.dtype))
    arrays = values, columns.astype(np.int32), starts.astype(np.int32)
    precision = sparse.csr_array(arrays, (size, size))
    objectives = [result.objective for _, result in solved]
    gap = sum(result.gap for _, result in solved)
    return Assembled(precision, objectives, gap, n_sweeps, warm_starts)


def _entries(solved: list[tuple[Ints, Certified]]) -> tuple[Ints, Ints, Floats]:
    """Return all rows, in order, with their columns and values."""
    if len(solved) == 1:
        return solved[0][1].rows, solved[0][1].columns, solved[0][1].values
    rows = np.concatenate([members.take(result.rows) for members, result in solved])
    columns = np.concatenate([members.take(result.columns) for members, result in solved])
    order = rows.argsort(kind="stable")
    return rows[order], columns[order], np.concatenate([own.values for _, own in solved])[order]
