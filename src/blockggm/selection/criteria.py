"""Rules that choose the penalty of a model with a likelihood."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from blockggm.inference.noise import Noise, Strength, measure_noise
from blockggm.numerics.parallel import Repeats
from blockggm.samples.design import Design
from blockggm.samples.scores import Sample, require_scores
from blockggm.selection.choice import Choice
from blockggm.selection.minimum import minimum
from blockggm.selection.problem import Fit, LikelihoodProblem
from blockggm.selection.resampling import Subsamples, instability
from blockggm.selection.search import Search, Trial, boundary, empty_fit

Criterion: TypeAlias = Literal["fdr", "ebic", "bic", "aic", "cv", "stars"]

CHANCE_SHARE = 0.1
N_FOLDS = 5
_EBIC_GAMMA = 0.5
_STARS_LIMIT = 0.05
_STARS_SUBSAMPLES = 20


@dataclass(frozen=True)
class Tuning:
    """A sample and what each rule needs to judge fits on it."""

    sample: Sample
    repeats: Repeats
    strength: Strength | None = None

    @cached_property
    def noise(self) -> Noise:
        return measure_noise(self.sample, self.repeats, self.strength)

    @property
    def _edge_level(self) -> float:
        """Falls as n grows, so that the false edges due to the penalty's bias do not build up."""
        return float(special.chdtrc(1, max(np.log(self.sample.n_samples / 20), 1)))

    def choose(
        self,
        criterion: Criterion,
        make_problem: Callable[[Sample], LikelihoodProblem],
        guess: float | None = None,
        found: Search | None = None,
    ) -> Choice:
        """`found` is the result of `chance_boundary`, if that is already known."""
        problem = make_problem(self.sample)
        if criterion == "fdr":
            return self._by_false_discoveries(
                problem, found or self.chance_boundary(problem, guess)
            )
        if criterion == "stars":
            search = self._stable_boundary(problem, make_problem)
            reason = "gives the densest graph that is stable under subsampling (StARS)"
        elif criterion == "cv":
            search = minimum(problem, self._held_out_loss(make_problem), smooth=True)
            reason = f"predicts held-out samples best ({N_FOLDS}-fold cross-validation)"
        else:
            search = self._least_information(problem, criterion)
            reason = f"has the lowest {criterion.upper()}"
        # These two search with rough fits.
        fit = problem.fit(search.fit.alpha) if criterion in ("stars", "cv") else search.fit
        return Choice(fit, fit, search.trials, f"The penalty alpha = {fit.alpha:.4g} {reason}.")

    def chance_boundary(self, problem: LikelihoodProblem, guess: float | None = None) -> Search:
        """Find the densest testable graph in which few edges are expected by chance."""
        testable = most_testable_edges(self.sample)

        def chance_share(fit: Fit) -> float:
            expected = self.noise.expected_above(problem.thresholds(fit))
            crowding = CHANCE_SHARE * fit.n_edges / testable
            # The tests are the costly part, and cannot matter while chance edges are rare.
            matters = expected > 0.25 * CHANCE_SHARE * fit.n_edges
            kept = problem.supported(fit, self._edge_level).sum() if matters else fit.n_edges
            return float(max(expected / max(kept, 1), crowding))

        if problem.alpha_max <= self.noise.ceiling:
            fit = empty_fit(problem)
            return Search(fit, [Trial(fit.alpha, 0, float("nan"))])
        return boundary(problem, chance_share, CHANCE_SHARE, guess, resolution=0.02, rough=True)

    def _by_false_discoveries(self, problem: LikelihoodProblem, search: Search) -> Choice:
        fit = problem.fit(search.fit.alpha)
        if not fit.n_edges:
            explanation = "No two variables are more strongly related than chance would make them."
            return Choice(fit, fit, search.trials, explanation)
        reported = problem.restricted(fit, problem.supported(fit, self._edge_level))
        explanation = (
            f"The penalty alpha = {fit.alpha:.4g} keeps the edges expected by chance within "
            f"{CHANCE_SHARE:.0%}, and the graph sparse enough to test. Of its "
            f"{fit.n_edges:,} edges, {reported.n_edges:,} held up when tested against their "
            "neighbours, and were kept."
        )
        return Choice(reported, fit, search.trials, explanation)

    def _least_information(self, problem: LikelihoodProblem, criterion: str) -> Search:
        n, p = self.sample.n_samples, self.sample.n_variables
        per_parameter = 2 if criterion == "aic" else np.log(n)
        per_edge = 4 * _EBIC_GAMMA * np.log(p) if criterion == "ebic" else 0

        def information(fit: Fit) -> float:
            cost = per_parameter * problem.n_parameters(fit) + per_edge * fit.n_edges
            return float(n * problem.loss(fit, self.sample) + cost)

        # Strong correlations bring many edges before much fit, so the score can rise a long way and
        # then fall. It rises for good only once the edges that arrive are noise.
        def is_mostly_chance(fit: Fit) -> bool:
            return self.noise.expected_above(problem.thresholds(fit)) > fit.n_edges / 2

        # More neighbours than samples can fit a variable exactly, so the loss has no floor.
        most_edges = p * n / (2 * self.sample.block_size)
        search = minimum(problem, information, is_mostly_chance, most_edges)
        if search.ended:
            warnings.warn(
                f"{criterion.upper()} has no minimum with so few samples. {search.ended} That "
                "graph overfits: use the default criterion.",
                stacklevel=5,
            )
        return search

    def _held_out_loss(
        self, make_problem: Callable[[Sample], LikelihoodProblem]
    ) -> Callable[[Fit], float]:
        scores = require_scores(self.sample, "Cross-validation")
        splits = map(scores.split, Design(scores).folds(N_FOLDS, self.repeats.stream(0)))
        folds = [(make_problem(training), test) for training, test in splits]

        def held_out_loss(fit: Fit) -> float:
            results = list(self.repeats.run(_fold_loss, N_FOLDS, "Validating", folds, fit.alpha))
            # A cluster works on copies. Taking them back gives it the same warm starts as threads.
            folds[:] = [(own, test) for (_, own), (_, test) in zip(results, folds, strict=True)]
            return float(np.mean([loss for loss, _ in results]))

        return held_out_loss

    def _stable_boundary(
        self, problem: LikelihoodProblem, make_problem: Callable[[Sample], LikelihoodProblem]
    ) -> Search:
        scores = require_scores(self.sample, "StARS")
        share = min(0.8, 10 / np.sqrt(Design(scores).n_subjects))
        subsamples = Subsamples(scores, make_problem, share, _STARS_SUBSAMPLES, self.repeats)
        return boundary(
            problem, lambda fit: instability(subsamples, fit.alpha), _STARS_LIMIT, None, 0.01, True
        )


def most_testable_edges(sample: Sample) -> float:
    """Testing an edge regresses each end on its neighbours, which must stay well below n."""
    return sample.n_variables * max(sample.n_samples / (6 * sample.block_size), 1)


def _fold_loss(
    folds: list[tuple[LikelihoodProblem, Sample]], alpha: float, index: int
) -> tuple[float, LikelihoodProblem]:
    problem, test = folds[index]
    # Losses differ so little near their minimum that a rough fit would move it.
    return problem.loss(problem.fit(alpha), test), problem
