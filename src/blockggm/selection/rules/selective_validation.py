"""FuDGE's selective cross-validation."""

from dataclasses import dataclass

import numpy as np

from blockggm.inference.differences.refit import (
    MOST_UNKNOWNS,
    Refit,
    batches_of,
    dtrace_loss,
    support_of,
)
from blockggm.inference.differences.sides import Comparison, comparisons_of
from blockggm.numerics.arrays import Ints, symmetric_blocks
from blockggm.numerics.parallel import Repeats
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
        size, p, folds = problem.sample.rows.block_size, problem.sample.n_variables, []
        for training, test in problem.sample.folds(N_FOLDS, self.repeats.stream(0)):
            both = zip(problem.on(training).comparisons, comparisons_of(test.rows), strict=True)
            folds.append([(fitted, own.with_gains(*fitted.gains)) for fitted, own in both])

        def held_out_loss(fit: Fit) -> float:
            supports = [support_of(delta, size) for delta in problem.deltas(fit)]
            if max(map(len, supports)) * size**2 > MOST_UNKNOWNS:
                return np.inf
            shared = folds, supports, problem.shrinkage, p
            return sum(self.repeats.run(_loss, N_FOLDS, "Validating", *shared)) / N_FOLDS

        search = minimum(problem, held_out_loss)
        return Choice(search.fit, search.fit, search.trials, [step("scv", alpha=search.fit.alpha)])


def _loss(
    folds: list[list[tuple[Comparison, Comparison]]],
    supports: list[Ints],
    shrinkage: float,
    p: int,
    index: int,
) -> float:
    loss = 0.0
    for (training, test), pairs in zip(folds[index], supports, strict=True):
        if len(pairs):
            refit = Refit(training, pairs, shrinkage, batches_of([training]))
            blocks = refit.solve(np.arange(len(pairs))).estimate
            loss += dtrace_loss(symmetric_blocks(pairs, blocks, p), test)
    return loss
