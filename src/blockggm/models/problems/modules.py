"""One network with overlapping modules."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from blockggm.models.problems.network import ROUGH_GAP, NetworkProblem, links_of, precision_weights
from blockggm.numerics.arrays import Floats, block_norms
from blockggm.selection.problem import Fit
from blockggm.solvers.grab import GrabSolution, GrabSolver, ModulePrior
from blockggm.solvers.grab.directions import rotate_towards
from blockggm.solvers.grab.modules import keep_memberships, module_evidence, module_shares

_MOST_ROUNDS = 500


@dataclass(eq=False)
class ModuleProblem(NetworkProblem):
    """Every fit starts Z afresh, so that it does not depend on the penalties tried before."""

    modules: ModulePrior
    overlap: float | None
    tol: float
    seed: int

    @cached_property
    def _grab(self) -> GrabSolver:
        return GrabSolver(self.solver, self.modules, self.seed, self.prior.weights)

    def fit(self, alpha: float, rough: bool = False) -> Fit:
        if rough:
            solution = self._grab.solve(alpha, ROUGH_GAP, 1, ROUGH_GAP)
        else:
            solution = self._grab.solve(alpha, self.tol, _MOST_ROUNDS, self.gap)
        return Fit(alpha, solution, self._weights(solution))

    def finish(self, fit: Fit) -> Fit:
        """Add each variable's strength in each module, with the columns of Z to match."""
        if not isinstance(fit.solution, GrabSolution):
            penalised = self.fit(self.chance_alpha(0.5 / self.sample.n_variables))
            solution = replace(penalised.solution, estimate=fit.solution.estimate)
            fit = replace(fit, alpha=penalised.alpha, solution=solution)
        solution = cast(GrabSolution, fit.solution)
        membership = strengths = solution.membership.estimate
        if not self.modules.hard:
            shares = module_shares(evidence_of(self, fit.alpha), membership)
            membership = rotate_towards(membership, shares)
            shares[links_of(fit.weights).sum(axis=1) == 0] = 0
            strengths = keep_memberships(shares, self.overlap)
        order = np.argsort(-(strengths > 0).sum(axis=0), kind="stable")
        z_step = replace(solution.membership, estimate=membership[:, order])
        return replace(
            fit, solution=replace(solution, membership=z_step), modules=strengths[:, order]
        )

    def _penalties(self, fit: Fit) -> Floats:
        return self._grab.penalties(fit.alpha, cast(GrabSolution, fit.solution).membership.estimate)


def evidence_of(problem: NetworkProblem, alpha: float) -> Floats:
    """Return how strongly each pair seems to share a module."""
    # Pairs that just missed being edges count too. An even penalty favours no module.
    looser, size = problem.solver.solve(0.67 * alpha, ROUGH_GAP), problem.sample.block_size
    links = links_of(precision_weights(looser.estimate, size))
    return module_evidence(links, block_norms(problem.sample.covariance, size), alpha)
