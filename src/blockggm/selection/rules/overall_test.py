"""Test whether the groups differ at all, before another rule chooses the edges."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from blockggm.errors import InputError
from blockggm.inference.differences.permutation import joining_level, permutation_test
from blockggm.numerics.parallel import Repeats
from blockggm.selection.problem import Fit, ScannedProblem, SeparableProblem
from blockggm.selection.rule import Choice, Rule
from blockggm.selection.search import Trial
from blockggm.solvers.solution import Solution
from blockggm.steps import step


@dataclass(frozen=True)
class AfterOverallTest(Rule):
    """With `gates`, the graph is empty unless the test is significant at `level`."""

    then: Rule
    n_permutations: int
    level: float
    gates: bool
    repeats: Repeats

    def choose(self, problem: ScannedProblem) -> Choice:
        if 1 / (self.n_permutations + 1) > self.level:
            raise InputError(
                f"With {self.n_permutations} permutations no p-value can reach level "
                f"{self.level:g}. Use at least {int(np.ceil(1 / self.level)) - 1}."
            )
        scan = problem.scan
        permuted = permutation_test(scan, self.n_permutations, self.repeats)
        p_value, is_different = permuted.p_value, permuted.p_value <= self.level
        choice = (
            _no_change(problem) if self.gates and not is_different else self.then.choose(problem)
        )
        sets = permuted.subnetworks
        found = sets.numbers[sets.p_values <= self.level].max(initial=0)
        verdict = "differ" if is_different else "do not differ significantly"
        steps = [
            step("permutation", verdict=verdict, p_value=p_value),
            step(
                "flipped" if isinstance(problem, SeparableProblem) else "permuted",
                count=self.n_permutations,
            ),
            step("joined", level=joining_level(scan.n_variables)),
            *[step("subnetworks", count=found)] * bool(found),
        ]
        return replace(choice, steps=steps + choice.steps, permuted=permuted)


def _no_change(problem: ScannedProblem) -> Choice:
    sample, p = problem.sample, problem.sample.n_variables
    size = len(problem.contrasts.weights) * p * sample.block_size
    solution = Solution(sparse.csr_array((size, size)), True, 0, 0.0, 0.0)
    fit = Fit(problem.chance_alpha(1 / p**2), solution, sparse.csr_array((p, p)))
    return Choice(fit, fit, [Trial(fit.alpha, 0, 0)], [step("candidates")])
