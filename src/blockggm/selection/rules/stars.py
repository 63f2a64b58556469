"""The stability approach to regularisation selection (StARS)."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from blockggm.errors import NoSolutionError
from blockggm.numerics.parallel import Repeats
from blockggm.selection.problem import Fit, LikelihoodProblem
from blockggm.selection.rule import Choice, Rule
from blockggm.selection.search import boundary
from blockggm.selection.stability import Subsamples, rough_fit
from blockggm.steps import step

_LIMIT = 0.05
_N_SUBSAMPLES = 20
_SURELY_SPARSE = _LIMIT / 4
# The share of unconnected pairs whose covariance is beyond the least penalty that is tried.
_HOPELESS = 0.1


@dataclass(frozen=True)
class Stars(Rule):
    repeats: Repeats

    def choose(self, problem: LikelihoodProblem) -> Choice:
        share = min(0.8, 10 / np.sqrt(problem.sample.n_units or problem.sample.rows.n_units))
        subsamples = Subsamples(problem, share, _N_SUBSAMPLES, self.repeats)
        instability = partial(_instability, subsamples)
        # With fewer samples than scores the graphs stop growing, maybe before any is unstable.
        singular = (
            share * problem.sample.n_samples
            <= problem.sample.n_variables * problem.sample.block_size
        )
        least = problem.chance_alpha(_HOPELESS) if singular else 0.0
        search = boundary(problem, instability, _LIMIT, _start(problem), 0.01, True, least)
        fit = problem.fit(search.fit.alpha)
        steps = [step("stars", alpha=fit.alpha)] + [step("stars_ended")] * (fit.alpha <= least)
        return Choice(fit, fit, search.trials, steps)


def _start(problem: LikelihoodProblem) -> float | None:
    """Skip the graphs that are too sparse to be unstable, which costs no subsample."""
    most = int(_SURELY_SPARSE * problem.edge_counts[-1])
    if most < max(problem.sample.n_variables, problem.edge_counts[0]):
        return None
    return boundary(problem, lambda fit: fit.n_edges, most, None, 0.05, True).fit.alpha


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
