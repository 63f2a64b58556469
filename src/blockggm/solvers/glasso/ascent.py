"""Drive the column sweeps on one part of a graphical lasso until the duality gap is small."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from blockggm.errors import NoSolutionError
from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.linalg import log_determinant

_PATIENCE = 8


class Mode(NamedTuple):
    dtype: type[np.floating[Any]]
    looseness: float  # of each column's subproblem
    most_relaxation: float


# The first mode nearly always suffices. Only the last is sure to keep W positive definite.
_BOLD = (Mode(np.float32, 0.1, 1.7), Mode(np.float64, 0.01, 1.7))
_CAREFUL = Mode(np.float64, 1e-6, 1.0)


class Objective(NamedTuple):
    """Bounds on a value, and a way to compute it that may take a factorisation."""

    least: float
    most: float
    exact: Callable[[], float]

    @staticmethod
    def known(value: float) -> "Objective":
        return Objective(value, value, partial(float, value))


@dataclass(frozen=True)
class Certified:
    """The entries of Θ, row by row, with their objective and duality gap."""

    rows: Ints
    columns: Ints
    values: Floats
    objective: Objective
    gap: float


class Ascent(ABC):
    """The changing state of one part. `dual` is W, or a stack of one W for each group."""

    dual: Floats
    n_sweeps = 0

    @abstractmethod
    def prepare(self, mode: Mode, ridge: float = 0.0) -> None:
        """Set up for sweeps in this mode, on the problem with S + ridge · diag(S)."""

    @abstractmethod
    def restart(self, least_shrinkage: float) -> None:
        """Start from S shrunk towards its diagonal: as far as is feasible, or at least this far."""

    @abstractmethod
    def without_ridge(self, ridge: float) -> Floats:
        """Return the W for the original problem that corresponds to the present one."""

    @abstractmethod
    def sweep(self, relaxation: float, looseness: float) -> float:
        """Update every column. Return the step's size, or NaN after a breakdown."""

    @abstractmethod
    def certify(self) -> Certified:
        """Return Θ, with an infinite objective if it is not positive definite."""

    @abstractmethod
    def without_edges(self) -> Certified:
        """Move to a diagonal estimate, and return it."""

    @abstractmethod
    def warm_start(self) -> Any:
        """Return the arrays that a later solve resumes from."""

    @abstractmethod
    def _expected_gap_per_step(self, goal: float) -> float:
        """Guess the certified gap over the last step's size. The guess is revised if it fails."""

    @property
    def _sweeps_before_newton(self) -> float:
        """How many sweeps cost about as much as `_newton`. Infinite if there is no such method."""
        return np.inf

    def _newton(self) -> Iterator[Certified]:
        """Yield ever better estimates by a method that ill-conditioning does not slow."""
        yield from ()

    def solve(self, goal: float, max_sweeps: int, warm: bool) -> Certified:
        """Return the best estimate found while trying to bring the gap down to `goal`."""
        best = None
        for result in self._attempts(goal, max_sweeps, warm):
            if result is not None and result.objective.most < np.inf:
                best = min(best or result, result, key=lambda own: (own.gap, own.objective.most))
            if (best is not None and best.gap <= goal) or self.n_sweeps >= max_sweeps:
                break
        return best or replace(self.without_edges(), gap=np.inf)

    def _attempts(self, goal: float, max_sweeps: int, warm: bool) -> Iterator[Certified | None]:
        most = min(max_sweeps, self._sweeps_before_newton)
        for mode in _BOLD:
            self.prepare(mode)
            if not warm:
                self.restart(least_shrinkage=0.01 if mode is _BOLD[0] else 0.0)
            yield (result := self._ascend(mode, goal, most))
            warm = result is not None and result.gap < np.inf
            if self.n_sweeps >= most:
                break
        self._enter_interior()
        yield from self._newton()
        yield self._ascend(_CAREFUL, goal, max_sweeps)

    def _ascend(self, mode: Mode, goal: float, max_sweeps: float) -> Certified | None:
        # A certificate can cost more than a sweep, so the step's size predicts when it will pass.
        gap_per_step = self._expected_gap_per_step(goal)
        relaxation, smallest, previous, stalled = 1.0, np.inf, np.inf, 0
        while True:
            step = self.sweep(relaxation, mode.looseness)
            self.n_sweeps += 1
            if not np.isfinite(step):
                return None
            stalled = 0 if step < smallest else stalled + 1
            last = stalled >= _PATIENCE or self.n_sweeps >= max_sweeps
            if last or gap_per_step * step <= goal:
                result = self.certify()
                if last or result.gap <= goal:
                    return result
                gap_per_step = min(1.5 * result.gap / max(step, 1e-300), 100 * gap_per_step)
            relaxation = min(_best_relaxation(relaxation, step, previous), mode.most_relaxation)
            smallest, previous = min(smallest, step), step

    def _enter_interior(self) -> None:
        """Find a feasible, positive definite W. Zero penalties on a singular S make that hard."""
        self.prepare(_CAREFUL)
        self.restart(least_shrinkage=0.0)
        start = self.dual
        ridges = iter(10.0 ** -np.arange(1, 8))
        while not is_well_inside(start):
            ridge = next(ridges, None)
            if ridge is None:
                raise NoSolutionError(
                    "The graphical lasso has no solution: the covariance is singular on variables "
                    "whose penalties are zero or nearly so. Raise those penalties, or drop "
                    "variables that are copies or sums of others."
                )
            self.prepare(_CAREFUL, ridge)
            self.restart(least_shrinkage=0.0)
            all(np.isfinite(self.sweep(1.0, 1e-3)) for _ in range(_PATIENCE))
            start = self.without_ridge(ridge)
        self.prepare(_CAREFUL)
        self.dual = start


def is_well_inside(dual: Floats) -> bool:
    """Return whether each matrix of a stack is positive definite by more than rounding."""
    stack = dual.reshape(-1, *dual.shape[-2:])
    return all(log_determinant(W - np.diag(1e-10 * W.diagonal())) > -np.inf for W in stack)


def _best_relaxation(relaxation: float, step: float, previous: float) -> float:
    """Apply Young's formula for successive over-relaxation to the observed rate."""
    if relaxation == 1.0:
        return 1.4
    if not 0 < step < previous:
        return max(1.0, relaxation - 0.1)
    rate = np.sqrt(step / previous)
    if rate <= relaxation - 1:
        return relaxation
    jacobi = (rate + relaxation - 1) ** 2 / (rate * relaxation**2)
    return float(2 / (1 + np.sqrt(1 - jacobi)))
