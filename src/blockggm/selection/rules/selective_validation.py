"""FuDGE's selective cross-validation."""

from dataclasses import dataclass

import numpy as np

from blockggm.inference.refit import MOST_UNKNOWNS, Candidates, dtrace_loss, support_of
from blockggm.numerics.arrays import Ints
from blockggm.numerics.parallel import Repeats
from blockggm.samples.sample import Sample
from blockggm.selection.minimum import minimum
from blockggm.selection.problem import ChangeProblem, Fit
from blockggm.selection.rule import Choice, Rule
from blockggm.selection.rules.validation import N_FOLDS
from blockggm.steps import step


@dataclass(frozen=True)
class SelectiveValidation(Rule):
    """Takes each support from all the data, refits it in each fold, and scores it there."""

    repeats: Repeats

    def choose(self, problem: ChangeProblem) -> Choice:
        folds, size = (
            problem.sample.folds(N_FOLDS, self.repeats.stream(0)),
            problem.sample.block_size,
        )

        def held_out_loss(fit: Fit) -> float:
            pairs = support_of(fit.solution.estimate, size)
            if len(pairs) * size**2 > MOST_UNKNOWNS / 2:
                return np.inf
            losses = self.repeats.run(_loss, N_FOLDS, "Validating", folds, pairs, problem.shrinkage)
            return sum(losses) / N_FOLDS

        search = minimum(problem, held_out_loss)
        return Choice(search.fit, search.fit, search.trials, [step("scv", alpha=search.fit.alpha)])


def _loss(folds: list[tuple[Sample, Sample]], pairs: Ints, shrinkage: float, index: int) -> float:
    training, test = folds[index]
    if not len(pairs):
        return 0.0
    return dtrace_loss(Candidates(training, pairs, shrinkage).delta(list(range(len(pairs)))), test)
