"""A D-trace problem on two covariances, solved for one penalty after another."""

import numpy as np
from scipy import sparse

from blockggm.numerics.arrays import Floats, frobenius
from blockggm.solvers.difference.blocks import Blocks
from blockggm.solvers.difference.loss import Loss
from blockggm.solvers.difference.working_set import WorkingSet
from blockggm.solvers.solution import Solution

DEFAULT_TOL = 1e-6
DEFAULT_MAX_ITER = 20_000

_FEWEST_CANDIDATES = 64
# Blocks this close to entering join the working set, which often saves a full gradient.
_NEARLY = 0.9


class DTraceSolver:
    """Alternates full gradients with working-set solves, starting from the last solution."""

    def __init__(self, loss: Loss) -> None:
        self.loss = loss
        self._delta = Blocks.none(loss.block_size)
        self._gradient = self._gradient_at_zero = loss.gradient(self._delta)

    @property
    def penalty_max(self) -> float:
        """The smallest penalty at which Δ = 0."""
        return float(self._gradient_at_zero.norms.max()) * self.loss.unit

    @property
    def gradient_norms(self) -> Floats:
        """Each block's norm in the gradient at the last solution."""
        return self._gradient.norms * self.loss.unit

    def penalty_admitting(self, n_blocks: int) -> float:
        """Return the penalty that so many of the last solution's zero blocks would violate."""
        norms = self._norms_off_support().ravel()
        if n_blocks >= len(norms):
            return 0.0
        norms.partition(-n_blocks)
        return float(norms[-n_blocks]) * self.loss.unit

    def start_from(self, delta: sparse.csr_array) -> None:
        loss = self.loss
        blocks = Blocks.of(delta, loss.block_size)
        self._move_to(blocks.transformed(loss.basis_x.mT * loss.unit, loss.basis_y.mT))

    def solve(
        self, penalty: float, tol: float = DEFAULT_TOL, max_iter: int = DEFAULT_MAX_ITER
    ) -> Solution[sparse.csr_array]:
        """Solve to a largest block violation of `tol` times the penalty."""
        loss = self.loss
        scale = (penalty or self.penalty_max or 1.0) / loss.unit
        penalty = penalty / loss.unit
        n_iter = 0
        violation = self._violation(penalty)
        while violation > tol * scale and n_iter < max_iter:
            start, complete = self._choose_blocks(penalty)
            gradient = self._gradient.at(start.rows, start.columns)
            # Single precision gains about four digits a round.
            goal = max(0.5 * tol * scale, violation * (1e-4 if complete else 0.03))
            working_set = WorkingSet(loss, start, gradient, penalty)
            self._move_to(working_set.solve(goal, max_iter - n_iter))
            n_iter += working_set.n_sweeps
            violation = self._violation(penalty)
        estimate = self._delta.transformed(loss.basis_x / loss.unit, loss.basis_y)
        return Solution(
            estimate.to_sparse(loss.n_variables, loss.n_variables),
            converged=violation <= tol * scale,
            n_iter=n_iter,
            residual=violation / scale,
            _objective=self._objective(penalty),
        )

    def _move_to(self, delta: Blocks) -> None:
        self._delta = delta.without_zeros()
        self._gradient = self.loss.gradient(self._delta)

    def _norms_off_support(self) -> Floats:
        norms = self._gradient.norms.copy()
        norms[self._delta.rows, self._delta.columns] = 0
        return norms

    def _violation(self, penalty: float) -> float:
        rows, columns, values = self._delta
        directions = values / self._delta.norms()[:, None, None]
        on_support = frobenius(self._gradient.at(rows, columns) + penalty * directions)
        return float(on_support.max(initial=max(self._norms_off_support().max() - penalty, 0)))

    def _choose_blocks(self, penalty: float) -> tuple[Blocks, bool]:
        """Return Δ padded with the likeliest zero blocks, and whether all violators are there."""
        size, delta = self.loss.n_variables, self._delta
        norms = self._norms_off_support().ravel()
        candidates = np.flatnonzero(norms > _NEARLY * penalty)
        most, complete = max(_FEWEST_CANDIDATES, len(delta.rows)), True
        if len(candidates) > most:
            candidates = candidates[np.argpartition(norms[candidates], -most)[-most:]]
            complete = norms[candidates].min() <= penalty
        positions = np.concatenate([delta.rows * size + delta.columns, candidates])
        values = np.concatenate(
            [delta.values, np.zeros((len(candidates), *delta.values.shape[1:]))]
        )
        order = np.argsort(positions)
        return Blocks(*np.divmod(positions[order], size), values[order]), complete

    def _objective(self, penalty: float) -> float:
        rows, columns, values = self._delta
        # For a quadratic, the mean of the gradients at both ends is the mean slope between them.
        slope = (self._gradient.at(rows, columns) + self._gradient_at_zero.at(rows, columns)) / 2
        return float(np.vdot(slope, values) + penalty * self._delta.norms().sum())
