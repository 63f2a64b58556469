"""One network of a table, beside hidden factors: a sparse precision matrix less one of low rank."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from blockggm.inference.factors import loss_of_factors
from blockggm.models.problems.network import ROUGH_GAP, NetworkProblem, covariance_of
from blockggm.numerics.arrays import Floats
from blockggm.samples.sample import Sample
from blockggm.selection.problem import Fit
from blockggm.solvers.latent import LatentSolver
from blockggm.solvers.solution import Solution


@dataclass(frozen=True, kw_only=True)
class LatentFit(Fit):
    """`solution` has the sparse part. `beta` is the penalty on the trace of the other."""

    loadings: Floats
    beta: float


@dataclass(eq=False)
class LatentProblem(NetworkProblem):
    n_factors: int

    @cached_property
    def _latent_solver(self) -> LatentSolver:
        return LatentSolver(self.sample.covariance)

    @cached_property
    def alpha_max(self) -> float:
        """The factors explain some of the largest covariance."""
        fit = self.fit(super().alpha_max, rough=True)
        closeness = np.where(self._penalties(fit) > 0, self.closeness(fit), 0)
        return float(fit.alpha * max(1.05 * np.triu(closeness, 1).max(), 1e-12))

    def fit(self, alpha: float, rough: bool = False) -> LatentFit:
        solved, beta = self._latent_solver.solve_for_rank(
            self._penalty(alpha), self.n_factors, ROUGH_GAP if rough else self.gap
        )
        precision, hidden = solved.estimate
        solution = replace(cast(Solution[Any], solved), estimate=precision)
        weights = self._weights(solution)
        return LatentFit(alpha, solution, weights, loadings=hidden.loadings, beta=beta)

    def closeness(self, fit: Fit) -> Floats:
        loadings = cast(LatentFit, fit).loadings
        modelled = covariance_of(fit.solution.estimate) + loadings @ loadings.T
        return np.abs(modelled - self.sample.covariance) / np.maximum(self._penalties(fit), 1e-300)

    def loss(self, fit: Fit, sample: Sample) -> float:
        own = loss_of_factors(fit.solution.estimate, cast(LatentFit, fit).loadings, sample)
        return super().loss(fit, sample) + own
