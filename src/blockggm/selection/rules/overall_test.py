"""Test whether the groups differ at all, before another rule chooses the edges."""

from dataclasses import dataclass, replace

import numpy as np

from blockggm.errors import InputError
from blockggm.inference.permutation import permutation_p_value
from blockggm.numerics.parallel import Repeats
from blockggm.selection.problem import Problem
from blockggm.selection.rule import Choice, Rule
from blockggm.selection.search import Trial, empty_fit
from blockggm.steps import step


@dataclass(frozen=True)
class AfterOverallTest(Rule):
    """With `gates`, the graph is empty unless the test is significant at `level`."""

    then: Rule
    n_permutations: int
    level: float
    gates: bool
    repeats: Repeats

    def choose(self, problem: Problem) -> Choice:
        if 1 / (self.n_permutations + 1) > self.level:
            raise InputError(
                f"With {self.n_permutations} permutations no p-value can reach level "
                f"{self.level:g}. Use at least {int(np.ceil(1 / self.level)) - 1}."
            )
        p_value = permutation_p_value(problem.sample.rows, self.n_permutations, self.repeats)
        if self.gates and p_value > self.level:
            fit = empty_fit(problem)
            choice = Choice(fit, fit, [Trial(fit.alpha, 0, 0)], [step("candidates")])
        else:
            choice = self.then.choose(problem)
        verdict = "differ" if p_value <= self.level else "do not differ significantly"
        tested = step("permutation", verdict=verdict, p_value=p_value)
        return replace(choice, steps=[tested, *choice.steps], p_value=p_value)
