"""Refit on subsamples: how often each edge and module comes back."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from blockggm.errors import NoSolutionError
from blockggm.graph import centralities
from blockggm.numerics.arrays import Floats, Mask
from blockggm.numerics.parallel import Repeats
from blockggm.selection.problem import Fit, Problem
from blockggm.selection.rule import Choice
from blockggm.selection.search import boundary
from blockggm.steps import Step, step


@dataclass(frozen=True)
class Stability:
    """Each edge's selection frequency, each module's mean Jaccard index with its best match, and
    the standard deviations of each variable's centralities."""

    edges: sparse.csr_array
    nodes: dict[str, Floats]
    modules: Floats
    n_used: int
    n_degenerate: int

    @property
    def steps(self) -> list[Step]:
        total = self.n_used + self.n_degenerate
        failed = [step("degenerate", count=self.n_degenerate, total=total)] * bool(
            self.n_degenerate
        )
        return [step("stability", count=self.n_used), *failed] if total else []


class Subsamples:
    """`count` draws, without replacement, of a `share` of the units."""

    def __init__(self, problem: Problem, share: float, count: int, repeats: Repeats) -> None:
        # A fresh problem holds no solver's state, which a cluster would have to be sent.
        self._problem = problem.on(
            problem.sample if problem.sample.n_units else problem.sample.rows
        )
        self.share, self.count, self._repeats = share, count, repeats

    def problem(self, index: int) -> Problem:
        whole = self._problem
        return whole.on(whole.sample.subsample(self.share, self._repeats.stream(index)))

    def fits(self, refit: Callable[[Problem], Fit]) -> Iterator[Fit]:
        """Yield the fit on each subsample that has one."""
        fits = self._repeats.run(self._fit_or_none, self.count, "Resampling", refit)
        return (fit for fit in fits if fit is not None)

    def _fit_or_none(self, refit: Callable[[Problem], Fit], index: int) -> Fit | None:
        try:
            return refit(self.problem(index))
        except NoSolutionError:
            return None

    def matching_alpha(self, fit: Fit) -> float:
        """Return the smallest penalty that gives a subsample no more edges than `fit` has.

        At a larger one, even a certain edge could be just entering, and be missed half the time.
        """
        if self._problem.is_complete(fit):
            return fit.alpha / 2
        # The half keeps the search from ending at the first penalty with exactly so many.
        most, start = fit.n_edges + 0.5, fit.alpha / np.sqrt(self.share)
        for index in range(self.count):
            with suppress(NoSolutionError):
                search = boundary(self.problem(index), lambda f: f.n_edges, most, start, 0.06, True)
                return search.fit.alpha
        return fit.alpha


def rough_fit(alpha: float, problem: Problem) -> Fit:
    return problem.fit(alpha, rough=True)


def measure_stability(halves: Subsamples, reported: Fit, choice: Choice) -> Stability:
    """Count how often the `reported` edges and modules appear in the subsamples."""
    edges, n_used = reported.support, 0
    counts, overlaps = 0 * edges, np.zeros(reported.n_modules)
    if not reported.n_edges and not (reported.n_modules and choice.repeat):
        return Stability(edges, {}, overlaps * np.nan, 0, 0)
    repeat = choice.repeat or partial(rough_fit, halves.matching_alpha(choice.penalised))
    nodes = []
    for fit in halves.fits(partial(_finished_fit, repeat)):
        nodes.append(centralities(fit.weights + fit.weights.T))
        counts, n_used = counts + edges * fit.support, n_used + 1
        if reported.modules is not None and fit.modules is not None:
            overlaps += _best_jaccard(reported.modules != 0, fit.modules != 0)
    frequencies = sparse.csr_array(counts / n_used if n_used else edges * np.nan)
    spreads = {
        f"{name}_sd": np.std([each[name] for each in nodes], axis=0, ddof=1)
        for name in (nodes[0] if n_used > 1 else ())
    }
    return Stability(
        frequencies, spreads, overlaps / (n_used or np.nan), n_used, halves.count - n_used
    )


def _finished_fit(repeat: Callable[[Problem], Fit], problem: Problem) -> Fit:
    return problem.finish(repeat(problem))


def _best_jaccard(modules: Mask, others: Mask) -> Floats:
    first, second = (sparse.csr_array(own.astype(np.float32)) for own in (modules, others))
    common = (first.T @ second).toarray()
    union = modules.sum(axis=0)[:, None] + others.sum(axis=0) - common
    best: Floats = (common / np.maximum(union, 1)).max(axis=1, initial=0)
    return best
