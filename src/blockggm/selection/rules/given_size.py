"""The user gives the number of edges."""

import warnings
from dataclasses import dataclass

from blockggm.selection.problem import Problem
from blockggm.selection.rule import Choice, Rule
from blockggm.selection.search import boundary, require_room
from blockggm.steps import step


@dataclass(frozen=True)
class GivenSize(Rule):
    n_edges: int

    def choose(self, problem: Problem) -> Choice:
        require_room(problem, self.n_edges, "n_edges")
        most = min(self.n_edges, problem.edge_counts[-1])
        search = boundary(problem, lambda fit: fit.n_edges, most, resolution=1e-6)
        if search.ended:
            warnings.warn(f"There are fewer edges than asked for. {search.ended}", stacklevel=3)
        given = step("given_size", alpha=search.fit.alpha, most=self.n_edges)
        return Choice(search.fit, search.fit, search.trials, [given])
