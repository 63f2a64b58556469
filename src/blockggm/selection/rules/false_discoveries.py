"""The default rule for networks: a test decides each edge."""

from dataclasses import dataclass
from functools import partial
from math import comb

import numpy as np
from scipy import special

from blockggm.inference.likelihood import MOST_CONNECTED, largest_component, refitted_precision
from blockggm.inference.network import TestedNetwork
from blockggm.numerics.arrays import Ints
from blockggm.selection.problem import Fit, LikelihoodProblem
from blockggm.selection.rule import Choice, Rule
from blockggm.selection.search import Trial
from blockggm.steps import Step, step


@dataclass(frozen=True)
class FalseDiscoveries(Rule):
    fdr: float

    def choose(self, problem: LikelihoodProblem) -> Choice:
        tested = problem.tested(self.fdr)
        edges, p = tested.edges, problem.sample.n_variables
        level = self.fdr * (len(edges.pairs) + 1) / comb(p, 2)
        solution = refitted_precision(tested.sample, edges.pairs, problem.gap)
        fit = Fit.of_tests(problem.chance_alpha(level), solution, edges, p)
        trial, steps = Trial(fit.alpha, fit.n_edges, float("nan")), self._steps(tested, level)
        return Choice(
            fit, fit, [trial], steps, repeat=partial(self._repeat, fit, tested.candidates)
        )

    def _repeat(self, whole: Fit, candidates: Ints, problem: LikelihoodProblem) -> Fit:
        """A pair that never came near to significance in all the samples is not tried in half."""
        edges = problem.tested(self.fdr, candidates).edges
        return Fit.of_tests(whole.alpha, whole.solution, edges, problem.sample.n_variables)

    def _steps(self, tested: TestedNetwork, level: float) -> list[Step]:
        sample, pairs = tested.sample, tested.edges.pairs
        steps = [step("edge_tests", fdr=self.fdr, count=len(pairs)), step("refit")]
        if sample.n_groups > 1:
            steps.append(step("group_tests", fdr=self.fdr))
        if tested.n_saturated:
            steps.append(step("saturated", count=tested.n_saturated))
        if largest_component(pairs, sample) > MOST_CONNECTED:
            steps.append(step("local_precision", most=MOST_CONNECTED))
        if 2 * len(pairs) < sample.n_variables:
            freedom = max(sample.effective_sizes.sum() - 3, 1)
            least = np.tanh(np.sqrt(special.chdtri(sample.edge_freedom, level) / freedom))
            steps.append(step("few_edges", least=least))
        return steps
