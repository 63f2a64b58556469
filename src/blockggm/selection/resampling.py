"""Refit on subsamples: how often each edge and block comes back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from blockggm.errors import NoSolutionError
from blockggm.numerics.arrays import Floats, Mask
from blockggm.numerics.parallel import Repeats
from blockggm.samples.design import Design
from blockggm.samples.scores import Scores
from blockggm.selection.problem import Fit, Problem
from blockggm.selection.search import boundary

ProblemFactory = Callable[[Scores], Problem]


@dataclass(frozen=True)
class Stability:
    """Each edge's selection frequency, and each block's mean Jaccard index with its best match."""

    edges: sparse.csr_array
    blocks: Floats
    n_used: int
    n_degenerate: int


@dataclass(frozen=True)
class Subsamples:
    """`count` draws, without replacement, of a `share` of the subjects."""

    scores: Scores
    make_problem: ProblemFactory
    share: float
    count: int
    repeats: Repeats
    finish: Callable[[Any, Fit], Fit] | None = None  # adds what a bare fit lacks, such as blocks

    def problem(self, design: Design, index: int) -> Problem:
        rows = design.subsample(self.share, self.repeats.stream(index))
        return self.make_problem(self.scores.take(rows))

    def fits(self, alpha: float) -> Iterator[Fit]:
        """Yield the fit on each subsample that has one."""
        shared = self, Design(self.scores), alpha
        results = self.repeats.run(_fit_or_none, self.count, "Resampling", *shared)
        return (fit for fit in results if fit is not None)

    def matching_alpha(self, fit: Fit) -> float:
        """Return the smallest penalty that gives a subsample no more edges than `fit` has.

        At a larger one, even a certain edge could be just entering, and be missed half the time.
        """
        if fit.is_complete:
            return fit.alpha / 2
        # The half keeps the search from ending at the first penalty with exactly so many.
        design, most = Design(self.scores), fit.n_edges + 0.5
        for index in range(self.count):
            try:
                problem, start = self.problem(design, index), fit.alpha / np.sqrt(self.share)
                search = boundary(problem, lambda f: f.n_edges, most, start, 0.06, rough=True)
            except NoSolutionError:
                continue
            return search.fit.alpha
        return fit.alpha


def _fit_or_none(subsamples: Subsamples, design: Design, alpha: float, index: int) -> Fit | None:
    try:
        problem = subsamples.problem(design, index)
        fit = problem.fit(alpha, rough=True)
        return subsamples.finish(problem, fit) if subsamples.finish else fit
    except NoSolutionError:
        return None


def measure_stability(subsamples: Subsamples, reported: Fit, alpha: float) -> Stability:
    """Count how often the `reported` edges and blocks appear in subsamples at this penalty."""
    edges = _indicator(reported)
    counts, overlaps, n_used = 0 * edges, np.zeros(reported.n_blocks), 0
    for fit in subsamples.fits(alpha):
        counts = counts + edges * _indicator(fit)
        if reported.blocks is not None and fit.blocks is not None:
            overlaps += _best_jaccard(reported.blocks > 0, fit.blocks > 0)
        n_used += 1
    divisor = n_used or np.nan
    frequencies = sparse.csr_array(counts / n_used if n_used else edges * np.nan)
    return Stability(frequencies, overlaps / divisor, n_used, subsamples.count - n_used)


def _indicator(fit: Fit) -> sparse.csr_array:
    return abs(fit.weights).sign()


def _best_jaccard(blocks: Mask, others: Mask) -> Floats:
    common = blocks.T.astype(float) @ others
    union = blocks.sum(axis=0)[:, None] + others.sum(axis=0) - common
    best: Floats = (common / np.maximum(union, 1)).max(axis=1, initial=0)
    return best


def instability(subsamples: Subsamples, alpha: float) -> float:
    """Return StARS's measure: how often two subsamples disagree on a pair, averaged over pairs."""
    size = subsamples.scores.n_variables
    counts, n_used = sparse.csr_array((size, size)), 0
    for fit in subsamples.fits(alpha):
        counts, n_used = counts + _indicator(fit), n_used + 1
    if n_used < 2:
        raise NoSolutionError(
            "StARS found a variable to be constant in nearly every subsample. Drop variables that "
            "hardly vary, or use another criterion."
        )
    frequencies = counts.data / n_used
    return float(4 * frequencies @ (1 - frequencies) / max(size * (size - 1), 1))
