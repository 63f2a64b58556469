"""The stability approach to regularisation selection (StARS)."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from blockggm.errors import NoSolutionError
from blockggm.numerics.parallel import Repeats
from blockggm.selection.problem import Fit, Problem
from blockggm.selection.rule import Choice, Rule
from blockggm.selection.search import boundary
from blockggm.selection.stability import Subsamples, rough_fit
from blockggm.steps import step

_LIMIT = 0.05
_N_SUBSAMPLES = 20


@dataclass(frozen=True)
class Stars(Rule):
    repeats: Repeats

    def choose(self, problem: Problem) -> Choice:
        share = min(0.8, 10 / np.sqrt(problem.sample.rows.n_units))
        subsamples = Subsamples(problem, share, _N_SUBSAMPLES, self.repeats)
        search = boundary(problem, partial(_instability, subsamples), _LIMIT, None, 0.01, True)
        fit = problem.fit(search.fit.alpha)
        return Choice(fit, fit, search.trials, [step("stars", alpha=fit.alpha)])


def _instability(subsamples: Subsamples, fit: Fit) -> float:
    """Return how often two subsamples disagree on a pair, averaged over pairs."""
    size = fit.weights.shape[0]
    counts, n_used = sparse.csr_array((size, size)), 0
    for other in subsamples.fits(partial(rough_fit, fit.alpha)):
        counts, n_used = counts + other.support, n_used + 1
    if n_used < 2:
        raise NoSolutionError(
            "StARS found a variable to be constant in nearly every subsample. Drop variables that "
            "hardly vary, or use another criterion."
        )
    frequencies = counts.data / n_used
    return float(4 * frequencies @ (1 - frequencies) / (size * (size - 1)))
