"""The outcome of choosing a penalty, and the two ways in which users make the choice."""

import warnings
from dataclasses import dataclass
from math import comb

from blockggm.selection.problem import Fit, Problem
from blockggm.selection.search import Trial, boundary


@dataclass(frozen=True)
class Choice:
    """The graph to report, the penalised fit that it came from, and the reasons in plain words."""

    reported: Fit
    penalised: Fit
    trials: list[Trial]
    explanation: str


def given_alpha(problem: Problem, alpha: float) -> Choice:
    fit = problem.fit(alpha)
    trial = Trial(alpha, fit.n_edges, float("nan"))
    return Choice(fit, fit, [trial], f"The penalty alpha = {alpha:.4g} was given.")


def given_size(problem: Problem, n_edges: int) -> Choice:
    most = min(n_edges, comb(problem.n_variables, 2))
    search = boundary(problem, lambda fit: fit.n_edges, most, resolution=1e-6)
    if search.ended:
        warnings.warn(f"There are fewer edges than asked for. {search.ended}", stacklevel=4)
    explanation = (
        f"The penalty alpha = {search.fit.alpha:.4g} gives the largest graph with at most "
        f"{n_edges} edges. These are the strongest candidates; they were not tested one by one."
    )
    return Choice(search.fit, search.fit, search.trials, explanation)
