"""The default rule for networks: few edges expected by chance, each then tested."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from blockggm.inference.deviances import supported
from blockggm.inference.noise import CHANCE_SHARE, most_testable_edges
from blockggm.numerics.arrays import Mask
from blockggm.numerics.parallel import Repeats
from blockggm.selection.problem import Fit, LikelihoodProblem
from blockggm.selection.rule import Choice, Rule
from blockggm.selection.search import Search, Trial, boundary, empty_fit
from blockggm.steps import step


@dataclass(frozen=True)
class FalseDiscoveries(Rule):
    repeats: Repeats

    def choose(self, problem: LikelihoodProblem) -> Choice:
        search = problem.found or self.chance_boundary(problem, problem.guess)
        fit = problem.fit(search.fit.alpha)
        if not fit.n_edges:
            return Choice(fit, fit, search.trials, [step("independent")])
        reported = problem.restricted(fit, _supported(problem, fit))
        counts = {"proposed": fit.n_edges, "kept": reported.n_edges}
        tested = step("chance", alpha=fit.alpha, share=CHANCE_SHARE, **counts)
        return Choice(reported, fit, search.trials, [tested])

    def chance_boundary(self, problem: LikelihoodProblem, guess: float | None = None) -> Search:
        """Find the densest testable graph in which few edges are expected by chance."""
        testable, noise = most_testable_edges(problem.sample), problem.noise(self.repeats)

        def chance_share(fit: Fit) -> float:
            expected = noise.expected_above(problem.thresholds(fit))
            crowding = CHANCE_SHARE * fit.n_edges / testable
            # The tests are the costly part, and cannot matter while chance edges are rare.
            matters = expected > 0.25 * CHANCE_SHARE * fit.n_edges
            kept = _supported(problem, fit).sum() if matters else fit.n_edges
            return float(max(expected / max(kept, 1), crowding))

        if problem.alpha_max <= noise.ceiling:
            fit = empty_fit(problem)
            return Search(fit, [Trial(fit.alpha, 0, float("nan"))])
        return boundary(problem, chance_share, CHANCE_SHARE, guess, resolution=0.02, rough=True)


def _supported(problem: LikelihoodProblem, fit: Fit) -> Mask:
    # The level falls as n grows, so that the false edges due to the penalty's bias do not build up.
    level = special.chdtrc(1, max(np.log(problem.sample.n_samples / 20), 1))
    return supported(problem.covariances, problem.sample, fit.weights, float(level))
