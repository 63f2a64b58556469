"""Several groups' networks, coupled. The graph of a fit is their union."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from blockggm.inference.likelihood import full_rank_covariance
from blockggm.models.problems.network import (
    NetworkProblem,
    gaussian_loss,
    precision_weights,
)
from blockggm.numerics.arrays import Floats
from blockggm.numerics.linalg import inverse
from blockggm.samples.sample import Sample
from blockggm.selection.problem import Fit
from blockggm.solvers.glasso.blockwise.entry import entry_penalties
from blockggm.solvers.glasso.blockwise.groups import Groups
from blockggm.solvers.glasso.blockwise.penalty import KINDS, Coupling, Terms
from blockggm.solvers.glasso.blockwise.problem import BlockSolver
from blockggm.solvers.glasso.problem import DEFAULT_MAX_ITER
from blockggm.solvers.joint import by_group
from blockggm.solvers.solution import Solution

_FIRST_ROWS = 16


@dataclass(frozen=True)
class CouplingPenalty:
    """The coupling, whose penalty is `fixed` + `ratio` × alpha."""

    kind: Coupling
    fixed: float = 0.0
    ratio: float = 0.0

    def penalty(self, alpha: float) -> float:
        return self.fixed + self.ratio * alpha

    def entering(self, offsets: Groups, accuracy: float = 0.03, least: float = 0.0) -> Floats:
        """Return the alpha below which each block of W − S makes an edge."""
        kind = KINDS[self.kind]
        fixed, growing = Terms(0.0, self.fixed, kind), Terms(1.0, self.ratio, kind)
        return entry_penalties(offsets, fixed, growing, accuracy, least)


@dataclass(eq=False)
class JointProblem(NetworkProblem):
    coupling: CouplingPenalty

    @cached_property
    def covariances(self) -> Floats:
        return np.array([full_rank_covariance(own) for own in self.sample.by_group()])

    @property
    def _shares(self) -> Floats:
        return self.sample.group_sizes / self.sample.n_samples

    @cached_property
    def _joint(self) -> BlockSolver:
        size = self.sample.block_size
        return BlockSolver(self.covariances, size, self._shares, self.coupling.kind)

    def chance_alpha(self, level: float) -> float:
        """The largest group's noise enters first, against both penalties."""
        alone = super().chance_alpha(level) * float(np.sqrt(self._shares.max()))
        return max((alone - self.coupling.fixed) / (1 + self.coupling.ratio), alone / 2)

    @cached_property
    def alpha_max(self) -> float:
        largest = 1e-12 * self.covariances.max()
        # The largest in the first few rows spares the whole pass nearly every pair.
        for rows in (
            self.covariances[:, : _FIRST_ROWS * self.sample.block_size],
            self.covariances,
        ):
            entering = self.coupling.entering(self._as_groups(rows), 1e-8, largest)
            largest = np.triu(entering, 1).max(initial=largest)
        return float(largest)

    def closeness(self, fit: Fit) -> Floats:
        fitted = np.array([inverse(own.toarray()) for own in self._estimates(fit.solution)])
        entering = self.coupling.entering(self._as_groups(fitted - self.covariances), 1e-3)
        return entering / max(fit.alpha, 1e-300)

    def loss(self, fit: Fit, sample: Sample) -> float:
        return joint_loss(self._estimates(fit.solution), sample)

    def n_parameters(self, fit: Fit) -> int:
        """Entries that are fused count once."""
        entries = [sparse.triu(own, format="coo") for own in self._estimates(fit.solution)]
        places = np.concatenate([np.ravel_multi_index(own.coords, own.shape) for own in entries])
        return len(np.unique(places + 1j * np.concatenate([own.data for own in entries])))

    def _solve(
        self, alpha: float, penalty: float | Floats, gap: float
    ) -> Solution[sparse.csr_array]:
        return self._joint.solve(penalty, self.coupling.penalty(alpha), gap, DEFAULT_MAX_ITER)

    def _weights(self, solution: Solution[sparse.csr_array]) -> sparse.csr_array:
        size = self.sample.block_size
        return reduce(_stronger, (precision_weights(e, size) for e in self._estimates(solution)))

    def _estimates(self, solution: Solution[sparse.csr_array]) -> list[sparse.csr_array]:
        return by_group(solution.estimate, self.sample.n_groups)

    def _as_groups(self, offsets: Floats) -> Groups:
        return Groups.of(offsets, self._shares, self.sample.block_size)


def joint_loss(precisions: list[sparse.csr_array], sample: Sample) -> float:
    """Return the mean over the samples of tr(SΘ) − log det Θ, each with its group's Θ."""
    groups = zip(precisions, sample.by_group(), strict=True)
    total = sum(
        own.n_samples * gaussian_loss(e, own.covariance) for e, own in groups if own.n_samples
    )
    return total / sample.n_samples


def _stronger(first: sparse.csr_array, second: sparse.csr_array) -> sparse.csr_array:
    wins = abs(second) > abs(first)
    return sparse.csr_array(first - first * wins + second * wins)
