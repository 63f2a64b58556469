"""Cross-validation of the likelihood."""

from dataclasses import dataclass

import numpy as np

from blockggm.numerics.parallel import Repeats
from blockggm.samples.sample import Sample
from blockggm.selection.minimum import minimum
from blockggm.selection.problem import Fit, LikelihoodProblem
from blockggm.selection.rule import Choice, Rule
from blockggm.steps import step

N_FOLDS = 5


@dataclass(frozen=True)
class CrossValidation(Rule):
    repeats: Repeats

    def choose(self, problem: LikelihoodProblem) -> Choice:
        trainings, tests = zip(*problem.sample.folds(N_FOLDS, self.repeats.stream(0)), strict=True)
        problems = [problem.on(training) for training in trainings]
        # A rough fit would move a shallow minimum. With fewer samples than scores it is steep.
        rough = trainings[0].n_samples < trainings[0].n_variables * trainings[0].block_size

        def held_out_loss(fit: Fit) -> float:
            results = self.repeats.run(
                _loss, N_FOLDS, "Validating", problems, tests, fit.alpha, rough
            )
            # A cluster works on copies. Taking them back gives it the same warm starts as threads.
            losses, problems[:] = zip(*results, strict=True)
            return float(np.mean(losses))

        search = minimum(problem, held_out_loss, smooth=True)
        fit = problem.fit(search.fit.alpha)
        return Choice(fit, fit, search.trials, [step("cv", alpha=fit.alpha, n_folds=N_FOLDS)])


def _loss(
    problems: list[LikelihoodProblem], tests: list[Sample], alpha: float, rough: bool, index: int
) -> tuple[float, LikelihoodProblem]:
    problem = problems[index]
    return problem.loss(problem.fit(alpha, rough), tests[index]), problem
