"""One network with overlapping modules."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from blockggm.inference.modules.finding import (
    EVIDENCE_FDR,
    GeneralFactor,
    Modules,
    find_again,
    find_modules,
)
from blockggm.inference.modules.prior import ModularPrior, weighted_penalties
from blockggm.inference.neighbourhoods import Neighbourhoods
from blockggm.inference.network import (
    TestedNetwork,
    selected_neighbourhoods,
    settled_neighbourhoods,
    tested_neighbourhoods,
)
from blockggm.models.problems.network import ROUGH_GAP, NetworkProblem
from blockggm.numerics.arrays import Floats, Ints
from blockggm.samples.sample import Sample
from blockggm.selection.problem import Fit
from blockggm.solvers.grab import GrabSolution, GrabSolver, ModulePrior
from blockggm.solvers.grab.directions import rotate_towards

_MOST_ROUNDS = 500
_USUAL_STRENGTH, _USUAL_BUDGET = 0.2, 1.0


@dataclass(frozen=True)
class ModuleSettings:
    """The estimator's parameters. None leaves one to the data."""

    count: int | None
    overlap: float | None
    hard: bool
    strength: float | None
    budget: float | None
    tol: float
    seed: int

    @property
    def alternates(self) -> bool:
        """Whether a penalised fit solves the paper's objective."""
        return self.strength is not None or self.budget is not None


@dataclass(frozen=True, kw_only=True)
class ModuleFit(Fit):
    membership: Floats
    strength: float


@dataclass(eq=False)
class ModuleProblem(NetworkProblem):
    """The modules are found once, and then weigh the tests or the penalty.

    A part of the sample finds its own, but has the `whole` one's number and general factor.
    """

    settings: ModuleSettings
    whole: tuple[int, GeneralFactor | None] | None = None
    _modules: Modules | None = field(default=None, init=False)
    _strength: float = field(default=0.0, init=False)

    def on(self, sample: Sample) -> Self:
        whole = self.whole or (self.settings.count or self.modules.count, self.modules.general)
        return replace(self, sample=sample, whole=whole)

    @property
    def modules(self) -> Modules:
        return self._modules or self._find(self._neighbourhoods(None))

    def _neighbourhoods(self, candidates: Ints | None) -> Neighbourhoods:
        return selected_neighbourhoods(self.sample, self.prior, EVIDENCE_FDR, candidates)

    def _find(self, around: Neighbourhoods) -> Modules:
        whole, wanted = self.whole, self.settings.count
        self._modules = find_again(around, *whole) if whole else find_modules(around, wanted)
        return self._modules

    def tested(self, fdr: float, candidates: Ints | None = None) -> TestedNetwork:
        around, prior = self._neighbourhoods(candidates), self.prior
        if beliefs := self._find(around).beliefs:
            prior = ModularPrior.fitted(prior, beliefs, self.settings.strength)
            self._strength = prior.strength
        if self._strength or fdr != around.fdr:
            may_screen = candidates is None and fdr != around.fdr
            around.reweigh(prior, fdr)
            settled_neighbourhoods(around, may_screen)
        return tested_neighbourhoods(around)

    @cached_property
    def _weighted(self) -> NetworkProblem:
        prior = self.prior
        if not self.settings.alternates and (beliefs := self.modules.beliefs):
            prior, self._strength = weighted_penalties(prior, beliefs)
        return NetworkProblem(self.sample, self.penalize_diagonal, self.gap, prior)

    @cached_property
    def _paper_prior(self) -> ModulePrior:
        own = self.settings
        return ModulePrior(
            own.count or self.modules.count or 1,
            _USUAL_STRENGTH if own.strength is None else own.strength,
            own.budget or _USUAL_BUDGET,
            own.hard,
            self.penalize_diagonal,
        )

    @cached_property
    def _grab(self) -> GrabSolver:
        return GrabSolver(self.solver, self._paper_prior, self.settings.seed, self.prior.weights)

    @cached_property
    def alpha_max(self) -> float:
        return self._weighted.alpha_max

    def fit(self, alpha: float, rough: bool = False) -> Fit:
        """The paper's Z starts afresh, so that it does not depend on the penalties tried before."""
        if not self.settings.alternates:
            return self._weighted.fit(alpha, rough)
        if rough:
            solution = self._grab.solve(alpha, ROUGH_GAP, 1, ROUGH_GAP)
        else:
            solution = self._grab.solve(alpha, self.settings.tol, _MOST_ROUNDS, self.gap)
        return Fit(alpha, solution, self._weights(solution))

    def _penalties(self, fit: Fit) -> Floats:
        if not self.settings.alternates:
            return self._weighted.prior.penalties(fit.alpha)
        return self._grab.penalties(fit.alpha, cast(GrabSolution, fit.solution).membership.estimate)

    def finish(self, fit: Fit) -> Fit:
        """Add each variable's strength in each module, largest module first."""
        own, modules = self.settings, self.modules
        members, is_papers = (
            modules.members(own.overlap, own.hard),
            isinstance(fit.solution, GrabSolution),
        )
        if self.whole and not is_papers:  # Of a part, only the members are compared.
            return replace(fit, modules=members.astype(np.float32))
        membership = modules.probabilities()
        if own.hard:
            members = members if modules.count else np.ones((len(members), 1), bool)
            membership = members.astype(float)
        count = self._paper_prior.n_modules if is_papers else own.count or 0
        margins = (0, 0), (0, max(count - members.shape[1], 0))
        members, membership = np.pad(members, margins), np.pad(membership, margins)
        if isinstance(fit.solution, GrabSolution):
            z, strength = fit.solution.membership.estimate, self._paper_prior.strength
            members, membership = (
                (z > 0, z) if own.hard else (members, rotate_towards(z, membership))
            )
        else:
            strength = self._strength
        order = np.argsort(-members.sum(axis=0), kind="stable")
        filled = order if own.count else order[members.sum(axis=0)[order] > 0]
        return ModuleFit(
            fit.alpha,
            fit.solution,
            fit.weights,
            modules.strengths(members[:, filled]),
            fit.tests,
            membership=membership[:, order if is_papers else filled],
            strength=strength,
        )
