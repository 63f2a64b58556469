"""The methods that the FuDGE paper compares. Each ranks all pairs, as `Path.ranking` does."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy import sparse

from blockggm.data import Curves, Table
from blockggm.errors import InputError
from blockggm.inference.differences.sides import Frame
from blockggm.inference.prior import Prior
from blockggm.models.problems.difference import DifferenceProblem
from blockggm.models.problems.network import NetworkProblem
from blockggm.numerics.arrays import Floats, block_norms
from blockggm.samples.curves.fpca import fit_fpca
from blockggm.samples.design import Design
from blockggm.samples.kinds import prepare
from blockggm.samples.preparation import Preparation, Settings
from blockggm.samples.sample import Sample
from blockggm.samples.scores import Scores
from blockggm.selection.minimum import minimum
from blockggm.selection.path import rank_pairs, trace
from blockggm.selection.problem import Fit
from blockggm.solvers.reference import largest_step, soft_threshold
from blockggm.solvers.solution import Solution

_TIMES = 15
_COMPONENTS, _SPLINES = 5, 10
_GAP = 1e-4


def separate_ranking(curves: Curves, labels: Any, criterion: Literal["aic", "bic"]) -> Floats:
    """The baselines AIC and BIC: subtract two functional graphical lassos, each tuned alone."""
    if criterion not in ("aic", "bic"):
        raise InputError(f"criterion is {criterion!r}. It must be 'aic' or 'bic'.")
    scores, preparation = _raw_scores(curves, labels)
    first, second = (_tuned_precision(group, criterion) for group in scores.by_group())
    norms = block_norms((first - second).toarray(), scores.block_size)
    np.fill_diagonal(norms, 0)
    return preparation.restore(norms)


def pointwise_ranking(curves: Curves, labels: Any) -> Floats:
    """The baseline Multiple: differential networks at 15 times, which vote at a common penalty."""
    times = _common_times(curves)
    wanted = np.linspace(times.min(), times.max(), _TIMES + 1)[1:]
    nearest = np.abs(times - wanted[:, None]).argmin(axis=1)
    rankings = [published_ranking(Table(curves.values[..., time]), labels) for time in nearest]
    # A pair has its majority from the median of the penalties at which it enters.
    ranking: Floats = np.median(rankings, axis=0)
    return ranking


def published_ranking(data: Curves | Table, labels: Any) -> Floats:
    """FuDGE as its authors ran it: no shrinkage, no standardising, and their stopping rule."""
    scores, preparation = _raw_scores(data, labels)
    return preparation.restore(_rank_as_published(scores))


def own_bases_ranking(curves: Curves, labels: Any) -> Floats:
    """`published_ranking` with five eigenfunctions fitted to each group alone, as in 2019.

    The groups' scores then mean different things, so an edge that they share looks like a change.
    """
    design = _two_groups(curves, labels)
    groups = design.groups
    times = _common_times(curves)[None, None]
    values = np.empty((*curves.values.shape[:2], _COMPONENTS))
    settings = Settings(n_components=_COMPONENTS, n_basis=_SPLINES)
    for rows in (groups == 0, groups == 1):
        values[rows] = fit_fpca(curves.values[rows], times, 0 * groups[rows], settings)[1]
    n, _, size = values.shape
    return _rank_as_published(Scores(values.reshape(n, -1), size, design, signed=False))


def _rank_as_published(scores: Sample) -> Floats:
    problem = PublishedProblem(
        scores, Frame(scores.rows, False), shrinkage=0, threshold=0, tol=1e-3
    )
    return rank_pairs(problem, trace(problem, max_edges=scores.n_variables**2)[0])


def _common_times(curves: Curves) -> Floats:
    if curves.times.ndim > 1:
        raise InputError("This baseline needs times in common. Put the curves on one grid.")
    return curves.times


def _two_groups(data: Curves | Table, labels: Any) -> Design:
    design = Design.of(data.n_rows, labels)
    if design.n_groups != 2:
        raise InputError(f"The baselines compare two groups, not {design.n_groups}. Pass two.")
    return design


def _raw_scores(data: Curves | Table, labels: Any) -> tuple[Sample, Preparation]:
    return prepare(data, _two_groups(data, labels), Settings(standardize=False))


def _tuned_precision(scores: Sample, criterion: str) -> sparse.csr_array:
    problem, n = NetworkProblem(scores, False, _GAP, Prior(scores.n_variables)), scores.n_samples
    # The paper counts both (j, l) and (l, j), so its BIC charges twice the usual price.
    price = 2 * (np.log(n) if criterion == "bic" else 1)

    def information(fit: Fit) -> float:
        return float(n * problem.loss(fit, scores) + price * problem.n_parameters(fit))

    return minimum(problem, information).fit.solution.estimate


_MOST_STEPS = 2000


class PublishedProblem(DifferenceProblem):
    """Takes proximal gradient steps from zero until one gains under `tol` times the objective.

    That rule also stops where the objective is unbounded, so every penalty gives a graph.
    """

    @cached_property
    def _fixed(self) -> tuple[Floats, Floats, float]:
        # Single precision is ample for so loose a rule, and twice as fast.
        s_x, s_y = (group.covariance.astype(np.float32) for group in self.sample.by_group())
        return s_x, s_y, largest_step(s_x, s_y)

    def fit(self, alpha: float, rough: bool = False) -> Fit:
        s_x, s_y, step = self._fixed
        size, linear = self.sample.block_size, s_y - s_x
        delta: Floats = np.zeros_like(linear)
        curved = delta
        objective, gain, n_iter = 0.0, np.inf, 0
        while gain > self.tol * abs(objective) and n_iter < _MOST_STEPS:
            delta = soft_threshold(delta - step * (curved - linear), step * alpha, size)
            curved = s_x @ delta @ s_y
            value = np.vdot(delta, curved / 2 - linear) + alpha * block_norms(delta, size).sum()
            objective, gain, n_iter = float(value), float(objective - value), n_iter + 1
        solution = Solution(sparse.csr_array(delta), True, n_iter, gain, objective)
        return Fit(alpha, solution, self.weights([solution.estimate]))

    def penalty_admitting(self, n_more: int) -> float:
        """Put no brake on the path: the exact solver, which would judge that, is never moved."""
        return 0.0
