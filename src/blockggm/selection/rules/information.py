"""The information criteria: AIC, BIC and the extended BIC."""

import warnings
from dataclasses import dataclass

import numpy as np

from blockggm.selection.minimum import minimum
from blockggm.selection.problem import Fit, LikelihoodProblem
from blockggm.selection.rule import Choice, Rule
from blockggm.steps import step

_EBIC_GAMMA = 0.5


@dataclass(frozen=True)
class Information(Rule):
    criterion: str

    def choose(self, problem: LikelihoodProblem) -> Choice:
        sample, name = problem.sample, self.criterion.upper()
        n, p = sample.effective_sizes.sum(), sample.n_variables
        per_parameter = 2 if name == "AIC" else np.log(n)
        per_edge = 4 * _EBIC_GAMMA * np.log(p) if name == "EBIC" else 0

        def information(fit: Fit) -> float:
            cost = per_parameter * problem.n_parameters(fit) + per_edge * fit.n_edges
            return float(n * problem.loss(fit, sample) + cost)

        # Strong correlations bring many edges before much fit, so the score can rise a long way and
        # then fall. It rises for good only once the edges that arrive are noise.
        def is_mostly_chance(fit: Fit) -> bool:
            return fit.alpha < problem.chance_alpha(fit.n_edges / (p * (p - 1)))

        # More neighbours than samples can fit a variable exactly, so the loss has no floor.
        search = minimum(problem, information, is_mostly_chance, p * n / (2 * sample.block_size))
        if search.ended:
            warnings.warn(
                f"{name} has no minimum with so few samples. {search.ended} That graph overfits: "
                "use the default criterion.",
                stacklevel=3,
            )
        least = step(
            "ebic" if name == "EBIC" else "information", alpha=search.fit.alpha, criterion=name
        )
        return Choice(search.fit, search.fit, search.trials, [least])
