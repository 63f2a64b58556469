"""Choose a model's second setting, which its penalty then follows."""

from collections.abc import Iterable

from blockggm.selection.criteria import Tuning
from blockggm.selection.problem import LikelihoodProblem
from blockggm.selection.search import Search

# Counts of edges differ by this much through the search's resolution, or by one chance edge.
_MARGIN = 0.02


def most_revealing(candidates: Iterable[tuple[Tuning, LikelihoodProblem]]) -> tuple[int, Search]:
    """Return which candidate finds the most edges at the same share of chance ones, and how.

    The first stands unless another is clearly better.
    """
    searches: list[Search] = []
    height = None
    for tuning, problem in candidates:
        ceiling = tuning.noise.ceiling
        searches.append(tuning.chance_boundary(problem, height and height * ceiling))
        # A large graph ends at about the same share of the noise's ceiling for every candidate.
        if searches[0].fit.n_edges > problem.n_variables and ceiling:
            height = searches[-1].fit.alpha / ceiling
    first, *others = (search.fit.n_edges for search in searches)
    counts = [(1 + _MARGIN) * first + 1, *others]
    best = counts.index(max(counts))
    return best, searches[best]
