"""One part of a blockwise problem: its starts, sweeps and certificate."""

from collections.abc import Iterator

import numpy as np

from blockggm.numerics.arrays import Floats
from blockggm.numerics.linalg import inverse, log_determinant
from blockggm.solvers.glasso.ascent import Ascent, Certified, Mode, Objective, is_well_inside
from blockggm.solvers.glasso.blockwise.columns import update_columns
from blockggm.solvers.glasso.blockwise.groups import Groups
from blockggm.solvers.glasso.blockwise.newton import count_unknowns, newton_points
from blockggm.solvers.glasso.blockwise.pairs import certify_pairs
from blockggm.solvers.glasso.blockwise.penalty import GROUP_LASSO, Penalty
from blockggm.solvers.glasso.blockwise.starts import shrunk_covariances
from blockggm.solvers.rotation import rotated_symmetric

# Python sees Ctrl-C between batches of this many variables.
_BATCH = 32
_REFRESH = 8
_SMALL_CHANGE = 0.95
_MOST_UNKNOWNS = 5000


class BlockAscent(Ascent):
    """`dual` and `precision` hold a matrix for each group, in the data's units."""

    precision: Floats

    def __init__(self, groups: Groups, penalty: Penalty, axes: Floats | None = None) -> None:
        """`axes` rotate the estimate back to the caller's."""
        self.groups = self._given = groups
        self.penalty, self._axes = penalty, axes
        # Keeping these between sweeps lets even the slowest steps of `fuse` converge.
        n_groups, size = len(groups.weights), groups.block_size
        entries = size**2 if penalty.kind is not GROUP_LASSO and size > 1 else 0
        entries *= 2 if n_groups > 2 else 1
        self._pair_duals = np.zeros((*penalty.sparsity.shape, n_groups, n_groups, entries))

    @property
    def _state(self) -> tuple[Floats, Floats, Floats, Groups, Penalty]:
        return self.precision, self.dual, self._pair_duals, self.groups, self.penalty

    def resume(self, dual: Floats, precision: Floats, ratio: float) -> None:
        """Start from an earlier solution, with its W made feasible for this penalty.

        The penalty has changed by `ratio`. Where S is singular, clipping W to lower bounds can
        ruin it, whereas a mixture of S and W is feasible and positive definite.
        """
        self.precision, self.dual = precision, dual
        _, self.dual, _ = certify_pairs(*self._state)
        if ratio < _SMALL_CHANGE:
            mixed = ratio * dual + (1 - ratio) * self.groups.covariances
            _, mixed, _ = certify_pairs(0 * precision, mixed, *self._state[2:])
            if self._log_determinant(mixed) > self._log_determinant(self.dual):
                self.dual = mixed
        for share in (0.2, 0.5, 1.0):
            if is_well_inside(self.dual):
                break
            self.dual += share * (shrunk_covariances(self.groups, self.penalty, 0.01) - self.dual)

    def prepare(self, mode: Mode, ridge: float = 0.0) -> None:
        given = self._given
        self.groups = given._replace(covariances=given.covariances + self._ridge(ridge))

    def restart(self, least_shrinkage: float) -> None:
        self.dual = shrunk_covariances(self.groups, self.penalty, least_shrinkage)
        self.precision = _diagonal(1 / np.einsum("qii->qi", self.dual))
        self._pair_duals[:] = 0  # A breakdown leaves NaN there.

    def without_ridge(self, ridge: float) -> Floats:
        # Sweeps leave W only nearly feasible, which could hide that there is no solution.
        near, zero = self.dual - self._ridge(ridge), np.zeros_like(self.dual)
        return certify_pairs(zero, near, self._pair_duals, self._given, self.penalty)[1]

    def _ridge(self, ridge: float) -> Floats | float:
        return ridge and _diagonal(ridge * np.einsum("qii->qi", self._given.covariances))

    def sweep(self, relaxation: float, looseness: float) -> float:
        if self.penalty.kind is not GROUP_LASSO and self.n_sweeps % _REFRESH == _REFRESH - 1:
            self._refresh()
        count = len(self.penalty.sparsity)
        return sum(
            update_columns(*self._state, (first, min(first + _BATCH, count)), relaxation, looseness)
            for first in range(0, count, _BATCH)
        )

    def _refresh(self) -> None:
        """Take Θ⁻¹ for W if that is better. Sweeps are slow to make fused groups' W alike."""
        primal, dual, _ = certify_pairs(*self._state)
        inverses = [matrix for matrix in map(inverse, primal) if matrix is not None]
        if len(inverses) == len(primal):
            _, rival, _ = certify_pairs(primal, np.array(inverses), *self._state[2:])
            if self._log_determinant(rival) > self._log_determinant(dual):
                self.dual = rival

    def _log_determinant(self, matrices: Floats) -> float:
        return float(np.dot(self.groups.weights, [log_determinant(own) for own in matrices]))

    def _expected_gap_per_step(self, goal: float) -> float:
        # Factorising costs more sweeps in a larger problem, so the guess is more cautious there.
        return float(np.clip(self.dual.shape[-1] / 20_000, 0.02, 0.2))

    def certify(self) -> Certified:
        """The groups' matrices follow one another along the diagonal."""
        primal, dual, linear = certify_pairs(*self._state)
        objective = linear - self._log_determinant(primal) if np.isfinite(linear) else np.inf
        gap = max(objective - dual.shape[1] - self._log_determinant(dual), 0.0)
        return self._certified(primal, objective, gap)

    def _certified(self, primal: Floats, objective: float, gap: float) -> Certified:
        estimate = rotated_symmetric(primal, self._axes)
        group, rows, columns = np.unravel_index(np.flatnonzero(estimate != 0), primal.shape)
        values, shift = estimate[group, rows, columns], group * primal.shape[1]
        return Certified(rows + shift, columns + shift, values, Objective.known(objective), gap)

    def without_edges(self) -> Certified:
        """All groups get the same estimate, which costs no coupling."""
        self.restart(least_shrinkage=1.0)
        weights, n_groups = self.groups.weights, len(self.dual)
        diagonal = 1 / np.einsum("q,qii->i", weights, self.dual)
        norms = np.linalg.norm(diagonal.reshape(-1, self.groups.block_size), axis=1)
        objective = np.einsum("q,qii,i->", weights, self.groups.covariances, diagonal)
        objective += n_groups * norms @ self.penalty.sparsity.diagonal() - np.log(diagonal).sum()
        return self._certified(_diagonal(np.tile(diagonal, (n_groups, 1))), objective, np.inf)

    @property
    def _sweeps_before_newton(self) -> float:
        count = count_unknowns(self.groups, self.penalty)
        return 60 + (count / 200) ** 2 if count <= _MOST_UNKNOWNS else np.inf

    def _newton(self) -> Iterator[Certified]:
        if self._sweeps_before_newton == np.inf:
            return
        size, count = self.groups.block_size, len(self.penalty.sparsity)
        later, earlier = np.tril_indices(len(self.dual), -1)
        for point in newton_points(self.groups, self.penalty, self.dual):
            self.precision, self.dual = point.precision, point.dual
            self.n_sweeps += point.n_steps
            if self._pair_duals.size:
                links = point.links.reshape(-1, count, size, count, size).transpose(1, 3, 0, 2, 4)
                self._pair_duals[:] = 0
                self._pair_duals[:, :, later, earlier, : size**2] = links.reshape(
                    count, count, -1, size**2
                )
            yield self.certify()

    def warm_start(self) -> tuple[Floats, Floats]:
        return self.dual, self.precision


def _diagonal(values: Floats) -> Floats:
    return values[..., None] * np.eye(values.shape[1])
