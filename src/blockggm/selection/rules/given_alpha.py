"""The user gives the penalty."""

from dataclasses import dataclass

from blockggm.selection.problem import Problem
from blockggm.selection.rule import Choice, Rule
from blockggm.selection.search import Trial
from blockggm.steps import step


@dataclass(frozen=True)
class GivenAlpha(Rule):
    alpha: float

    def choose(self, problem: Problem) -> Choice:
        fit = problem.fit(self.alpha)
        trial = Trial(fit.alpha, fit.n_edges, float("nan"))
        return Choice(fit, fit, [trial], [step("given_alpha", alpha=fit.alpha)])
