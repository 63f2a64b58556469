"""Follow a model's graphs as the penalty falls."""

from dataclasses import dataclass

import numpy as np

from blockggm.errors import NoSolutionError
from blockggm.graph import Graph
from blockggm.numerics.arrays import Floats
from blockggm.progress import track
from blockggm.selection.problem import Fit, Problem
from blockggm.selection.search import descend, empty_fit, require_room

_GROWTH = 1.25


@dataclass(frozen=True)
class Path:
    """A model's graphs from the empty one onwards.

    Attributes
    ----------
    alphas : array
        Falling penalties.
    graphs : list of Graph
        One for each.
    ranking : array of shape (p, p)
        Larger for pairs that enter earlier: about the penalty at which they do. Pairs that never
        enter follow, by how near they come.
    ended : str or None
        Why the path stopped early, if it did.
    """

    alphas: Floats
    graphs: list[Graph]
    ranking: Floats
    ended: str | None = None


def trace(problem: Problem, max_edges: int) -> tuple[list[Fit], str | None]:
    """Return the fits with at most `max_edges` edges, and why they ended early if they did."""
    require_room(problem, max_edges, "max_edges")
    fits = [empty_fit(problem)]
    if problem.is_complete(fits[0]):
        return fits, None
    try:
        for fit in track(descend(problem, fits[0], _GROWTH), "Following the path"):
            if fit.n_edges > max_edges:
                break
            fits.append(fit)
            if problem.is_complete(fit):
                break
    except NoSolutionError as error:
        return fits, str(error)
    return fits, None


def rank_pairs(problem: Problem, fits: list[Fit]) -> Floats:
    """Return `Path.ranking`."""
    # A pair that came near at first may since have been explained away by one correlated with it.
    first, last = (fit.alpha * problem.closeness(fit) for fit in (fits[0], fits[-1]))
    nearest = np.maximum(first, last) / fits[0].alpha
    ranking: Floats = fits[-1].alpha * np.minimum(nearest, 1 - 1e-9)
    ranking = np.triu(np.maximum(ranking, ranking.T), 1)
    for index, fit in reversed(list(enumerate(fits))):
        # Of the pairs that enter between two penalties, the stronger ones came first.
        entries = fit.weights.tocoo()
        strength = np.abs(entries.data) / (np.abs(entries.data).max(initial=0) * (1 + 1e-9))
        above = fits[index - 1].alpha if index else 2 * fit.alpha
        ranking[entries.row, entries.col] = fit.alpha + (above - fit.alpha) * strength
    return ranking + ranking.T
