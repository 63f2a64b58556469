"""The default rule for a difference: a test decides each edge."""

from dataclasses import dataclass, replace
from functools import partial
from math import comb
from operator import methodcaller

import numpy as np

from blockggm.inference.differences.changes import Changes
from blockggm.inference.differences.edges import changed_edges, own_correlations
from blockggm.inference.differences.sides import comparisons_of
from blockggm.inference.edges import EdgeTable
from blockggm.numerics.arrays import Ints, Mask
from blockggm.selection.problem import ChangeProblem, Fit, SeparableProblem
from blockggm.selection.rule import Choice, Rule
from blockggm.selection.search import Trial
from blockggm.steps import step

# With more changes than this, a half starts from those of all the samples, to save the steps.
_MOST_FROM_NOTHING = 50


@dataclass(frozen=True)
class TestedChanges(Rule):
    fdr: float

    def choose(self, problem: ChangeProblem | SeparableProblem) -> Choice:
        return (
            self._separately(problem)
            if isinstance(problem, SeparableProblem)
            else self._forwards(problem)
        )

    def _separately(self, problem: SeparableProblem) -> Choice:
        fit = problem.tested(self.fdr)
        steps = [step("connectome_tests", fdr=self.fdr, count=fit.n_edges)]
        steps += [step("candidates")] * (not fit.n_edges)
        trials = [Trial(fit.alpha, fit.n_edges, np.nan)]
        return Choice(fit, fit, trials, steps, repeat=methodcaller("tested", self.fdr))

    def _forwards(self, problem: ChangeProblem) -> Choice:
        changes = self._changes(problem)
        changes.search()
        fit = self._fit(problem, changes)
        assert fit.tests is not None
        pairs, n_inside = fit.tests.pairs, changes.inside.sum()
        own = own_correlations(fit.tests, changes, problem.frame)
        groups = [EdgeTable(pairs, {"weight": each}) for each in own]
        fit = replace(fit, tests=replace(fit.tests, groups=groups))
        steps = [step("change_tests", fdr=self.fdr, count=len(pairs))]
        if n_own := np.equal(*changes.pairs[changes.significant].T).sum():
            steps.append(step("variances", count=n_own))
        steps += [step("candidates")] * (not len(pairs))
        steps += [step("crowded")] * bool(n_inside >= changes.most)
        near = changes.promising
        start = changes.inside[near] & (n_inside > _MOST_FROM_NOTHING)
        repeat = partial(self._repeat, changes.pairs[near], start)
        return Choice(fit, fit, [Trial(fit.alpha, fit.n_edges, np.nan)], steps, repeat=repeat)

    def _repeat(self, candidates: Ints, start: Mask, problem: ChangeProblem) -> Fit:
        changes = self._changes(problem)
        changes.settle(candidates, start)
        return self._fit(problem, changes)

    def _changes(self, problem: ChangeProblem) -> Changes:
        frame = problem.frame
        comparisons = frame.equalised(comparisons_of(frame.white(problem.sample.rows)))
        return Changes(comparisons, self.fdr, problem.shrinkage)

    def _fit(self, problem: ChangeProblem, changes: Changes) -> Fit:
        contrasts, p = problem.contrasts, problem.sample.n_variables
        edges, solution = changed_edges(changes, problem.frame, contrasts, problem.threshold)
        level = min(self.fdr * (len(edges.pairs) + 1) / comb(p, 2), 0.5)
        return Fit.of_tests(problem.chance_alpha(level), solution, edges, p)
