"""One network with overlapping blocks."""

from dataclasses import replace
from typing import cast

import numpy as np

from blockggm.models.problems.network import ROUGH_GAP, NetworkProblem, links_of
from blockggm.numerics.arrays import Floats
from blockggm.samples.scores import Sample
from blockggm.selection.problem import Fit
from blockggm.solvers.glasso.problem import DEFAULT_TOL
from blockggm.solvers.grab import GrabSolution, GrabSolver, ModulePrior
from blockggm.solvers.grab.directions import rotate_towards
from blockggm.solvers.grab.modules import keep_memberships, module_shares

_MOST_ROUNDS = 500
_SAMPLED_VARIABLES = 200


class ModuleProblem(NetworkProblem):
    """Every fit starts Z afresh, so that it does not depend on the penalties tried before."""

    def __init__(
        self, sample: Sample, prior: ModulePrior, overlap: float | None, tol: float, seed: int
    ) -> None:
        super().__init__(sample, prior.penalize_diagonal, min(tol, DEFAULT_TOL))
        self._prior, self._overlap, self._tol = prior, overlap, tol
        self._grab = GrabSolver(self._solver, prior, seed)

    def fit(self, alpha: float, rough: bool = False) -> Fit:
        if rough:
            solution = self._grab.solve(alpha, ROUGH_GAP, 1, ROUGH_GAP)
        else:
            solution = self._grab.solve(alpha, self._tol, _MOST_ROUNDS, self._gap)
        return Fit(alpha, solution, self._weights(solution))

    def with_blocks(self, fit: Fit) -> Fit:
        """Add each variable's strength in each block, with the columns of Z to match."""
        solution = cast(GrabSolution, fit.solution)
        membership = strengths = solution.membership.estimate
        if not self._prior.hard:
            shares = module_shares(self.block_evidence(fit), membership)
            membership = rotate_towards(membership, shares)
            shares[links_of(fit.weights).sum(axis=1) == 0] = 0
            strengths = keep_memberships(shares, self._overlap)
        order = np.argsort(-(strengths > 0).sum(axis=0), kind="stable")
        z_step = replace(solution.membership, estimate=membership[:, order])
        return replace(
            fit, solution=replace(solution, membership=z_step), blocks=strengths[:, order]
        )

    def thresholds(self, fit: Fit) -> Floats:
        membership = cast(GrabSolution, fit.solution).membership.estimate
        some = membership[:: -(-len(membership) // _SAMPLED_VARIABLES)]
        return self._prior.penalties(fit.alpha, some)[np.triu_indices(len(some), 1)]

    def _penalties(self, fit: Fit) -> Floats:
        return self._prior.penalties(
            fit.alpha, cast(GrabSolution, fit.solution).membership.estimate
        )
