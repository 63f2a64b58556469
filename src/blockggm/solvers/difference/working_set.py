"""Solve the D-trace problem restricted to a working set of blocks."""

from functools import cached_property

import numpy as np

from blockggm.errors import NoSolutionError
from blockggm.numerics.arrays import Floats
from blockggm.numerics.lanes import padded
from blockggm.solvers.anderson import mix
from blockggm.solvers.difference.blocks import Blocks
from blockggm.solvers.difference.loss import Loss
from blockggm.solvers.difference.newton import MOST_UNKNOWNS, block_hessian, newton_descent
from blockggm.solvers.difference.recession import Recession
from blockggm.solvers.difference.sweeps import add_image, quadratic_form, sweep_blocks

# A problem that is slow to converge repays a longer history.
_SHORT_HISTORY, _LONG_HISTORY = 5, 12
_FIRST_RUNAWAY_CHECK = 60
_SWEEPS_BEFORE_NEWTON = 600


class WorkingSet:
    """Sweeps with Anderson extrapolation, from `start`, where the loss has this `gradient`."""

    def __init__(self, loss: Loss, start: Blocks, gradient: Floats, penalty: float) -> None:
        self._loss, self._start, self._penalty = loss, start, penalty
        self._row_variables, self._rows = np.unique(start.rows, return_inverse=True)
        self._column_variables, self._columns = np.unique(start.columns, return_inverse=True)
        self._s_x, self._s_y = loss.restricted(
            self._row_variables, self._column_variables, np.float32
        )
        self._image = self._zero_image()
        curvature = loss.spectrum_x[start.rows, :, None] * loss.spectrum_y[start.columns, None]
        self._origin, self._gradient, self._curvature = (
            np.ascontiguousarray(blocks).reshape(len(blocks), -1)
            for blocks in (start.values, gradient, curvature)
        )
        self._values = self._origin.copy()
        self.n_sweeps = 0

    def solve(self, goal: float, max_sweeps: int) -> Blocks:
        """Sweep until no block violates its optimality condition by more than `goal`."""
        history = [self._values.copy()]
        next_check, skip_zeros = _FIRST_RUNAWAY_CHECK, False
        while self.n_sweeps < max_sweeps:
            settled = self._sweep(skip_zeros) <= goal
            if settled and not skip_zeros:
                break
            length = _SHORT_HISTORY if self.n_sweeps <= 6 * _SHORT_HISTORY else _LONG_HISTORY
            skip_zeros = not settled and len(history) < length
            history.append(self._values.copy())
            if len(history) > length:
                if self.n_sweeps >= next_check:
                    next_check = int(1.3 * self.n_sweeps)
                    self._refuse_runaway(history[-1] - history[0])
                if self.n_sweeps >= _SWEEPS_BEFORE_NEWTON and self._values.size <= MOST_UNKNOWNS:
                    self._finish_by_newton()
                    break
                if not settled:
                    self._extrapolate(np.reshape(history, (len(history), -1)))
                history = [self._values.copy()]
        return self._start._replace(values=self._as_blocks(self._values))

    def _zero_image(self) -> Floats:
        return padded(len(self._s_y), 0, np.float32, width=self._s_x.shape[1])

    def _sweep(self, skip_zeros: bool) -> float:
        self.n_sweeps += 1
        violation = sweep_blocks(
            self._s_x, self._s_y, self._image, self._rows, self._columns,
            self._values, self._gradient, self._curvature, self._penalty, skip_zeros,
        )  # fmt: skip
        if not np.isfinite(violation):
            raise self._unbounded()
        return violation

    def _extrapolate(self, iterates: Floats) -> None:
        """Move to the combination of iterates with the least residual, if that is no worse."""
        steps = np.diff(iterates, axis=0)
        gram, candidate = steps @ steps.T, self._values.copy()
        mix(candidate.ravel(), iterates[1:], gram, gram, len(gram), len(gram) - 1)
        candidate[~self._values.any(axis=1)] = 0
        image = self._zero_image()
        change = self._as_blocks(candidate - self._origin)
        add_image(image, self._s_x, self._rows, self._columns, change)
        if self._objective(candidate, image) < self._objective(self._values, self._image):
            self._values, self._image = candidate, image

    def _objective(self, values: Floats, image: Floats) -> float:
        change = values - self._origin
        quadratic = quadratic_form(self._s_y, image, self._rows, self._columns, change)
        norms = np.sqrt(np.einsum("ki,ki->k", values, values))
        return float(quadratic / 2 + np.vdot(change, self._gradient) + self._penalty * norms.sum())

    def _as_blocks(self, flattened: Floats) -> Floats:
        return flattened.reshape(self._start.values.shape)

    @cached_property
    def _exact_covariances(self) -> tuple[Floats, Floats]:
        s_x, s_y = self._loss.restricted(self._row_variables, self._column_variables, np.float64)
        return s_x[:, : len(s_x)], s_y[:, : len(s_y)]

    @cached_property
    def _recession(self) -> Recession:
        linear = self._loss.linear_term(self._row_variables, self._column_variables)
        return Recession(*self._exact_covariances, linear, self._loss.block_size)

    def _finish_by_newton(self) -> None:
        size = self._loss.block_size
        hessian = block_hessian(*self._exact_covariances, self._rows, self._columns, size)
        change = hessian @ (self._values - self._origin).ravel()
        gradient = self._gradient + change.reshape(self._values.shape)
        if self._recession.possible:
            # A flat direction then gives a very long step, which is the proof of unboundedness.
            hessian[np.diag_indices_from(hessian)] *= 1 + 1e-9
        before = self._values
        self._values = newton_descent(hessian, gradient, before, self._penalty)
        self._refuse_runaway(self._values - before)

    def _refuse_runaway(self, drift: Floats) -> None:
        if not self._recession.possible:
            return
        blocks = Blocks(self._rows, self._columns, self._as_blocks(drift))
        direction = blocks.to_sparse(len(self._row_variables), len(self._column_variables))
        if self._recession.critical_penalty(direction.toarray()) > self._penalty * (1 + 1e-9):
            raise self._unbounded()

    def _unbounded(self) -> NoSolutionError:
        return NoSolutionError(
            f"The D-trace objective is unbounded at penalty {self._penalty * self._loss.unit:.4g}, "
            "because a covariance is singular (fewer samples than scores, or collinear "
            "variables). Raise the penalty, or use shrinkage."
        )
