"""The user gives the number of edges."""

import warnings
from dataclasses import dataclass
from math import comb

from blockggm.selection.problem import Problem
from blockggm.selection.rule import Choice, Rule
from blockggm.selection.search import boundary
from blockggm.steps import step


@dataclass(frozen=True)
class GivenSize(Rule):
    n_edges: int

    def choose(self, problem: Problem) -> Choice:
        most = min(self.n_edges, comb(problem.sample.n_variables, 2))
        search = boundary(problem, lambda fit: fit.n_edges, most, resolution=1e-6)
        if search.ended:
            warnings.warn(f"There are fewer edges than asked for. {search.ended}", stacklevel=3)
        given = step("given_size", alpha=search.fit.alpha, most=self.n_edges)
        return Choice(search.fit, search.fit, search.trials, [given])
