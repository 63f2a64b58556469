"""The two weighted sides of each contrast, with every variable on its own conditional scale.

A changed edge moves the variances of the variables around it, but not their variances given their
neighbours. On that scale, a difference of precision matrices is one of partial correlations.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from blockggm.errors import NoSolutionError
from blockggm.inference.edges import given_neighbours, whitened_blocks
from blockggm.inference.neighbourhoods import Neighbourhoods
from blockggm.inference.prior import Prior
from blockggm.inference.regressions import Lists, Regressor
from blockggm.numerics.arrays import Floats, Ints, adjacency_of, score_indices
from blockggm.samples.contrasts import Contrasts
from blockggm.samples.design import Design
from blockggm.samples.scores import Scores

_NEIGHBOURS_RATE = 0.2
_SCREENINGS = 3
_LEAST_VARIANCE = 1e-6
_LEAST_SHARE = 1e-4


@dataclass(frozen=True)
class Side:
    """Rows that have been multiplied by the roots of n times their `weights`, which sum to 1.

    They may also have been multiplied by `gains`. `filters` then give each variable's residual on
    its neighbours, with a mean square of 1.
    """

    scores: Scores
    weights: Floats
    n_effective: float
    gains: Floats | float = 1.0
    filters: sparse.csr_array | None = None

    def with_gains(self, gains: Floats | float) -> "Side":
        return replace(self, scores=self.scores.scaled(gains), gains=gains)

    @cached_property
    def rows(self) -> Floats:
        """The rows whose products sum to the covariance, but for what imputation omits."""
        return np.divide(self.scores.values, np.sqrt(len(self.weights)), order="F")

    def scale_errors(self, variables: Ints) -> Floats:
        """Return each row's share in the relative error of each of these variables' scale."""
        if self.filters is None:
            return np.zeros((len(variables), len(self.weights)))
        size = self.scores.size
        residuals = self.filters[score_indices(variables, size)] @ self.rows.T
        energies: Floats = (residuals**2).reshape(len(variables), size, -1).mean(axis=1)
        energies -= energies.sum(axis=1, keepdims=True) * self.weights
        return energies / 2

    def partial_correlations(self, graph: sparse.csr_array, pairs: Ints) -> Floats:
        """For curves, return the largest partial canonical correlation."""
        fitted = Regressor(self.scores).regress(pairs, given_neighbours(graph, pairs))
        blocks = whitened_blocks(fitted.residual_covariances)
        return blocks[:, 0, 0] if self.scores.signed else np.linalg.svd(blocks)[1][:, 0]


@dataclass(frozen=True)
class Comparison:
    """Δ = Θ(x) − Θ(y). `deviations` are the conditional ones, which both sides then share."""

    x: Side
    y: Side
    span: float
    deviations: Floats

    @property
    def gains(self) -> tuple[Floats | float, Floats | float]:
        return self.x.gains, self.y.gains

    def with_gains(self, x: Floats | float, y: Floats | float) -> "Comparison":
        return replace(self, x=self.x.with_gains(x), y=self.y.with_gains(y))


@dataclass(frozen=True, eq=False)
class Frame:
    """What all resamples take over from the whole sample.

    For curves, `eigenfunctions` are the (p, T, M) functions of the scores.
    """

    scores: Scores
    removes_gains: bool
    eigenfunctions: Floats | None = None

    @cached_property
    def neighbours(self) -> sparse.csr_array:
        """A graph of any group's edges, sparse enough for regressions within the smallest side."""
        scores, prior = self.scores, Prior(self.scores.n_variables)
        around = Neighbourhoods(_in_groups(scores), prior, _NEIGHBOURS_RATE, prior.kept)
        around.most = int(fewest_effective(scores) / (3 * scores.size))
        for _ in range(_SCREENINGS * bool(around.most)):
            around.screen()
            if not around.settle():
                break
        return adjacency_of(around.pairs, scores.n_variables)

    @cached_property
    def whitening(self) -> Floats:
        """The (p, M, M) maps to white scores, of functions that are alike in all variables."""
        variances, axes = np.linalg.eigh(self.scores.diagonal_blocks())
        variances = np.maximum(variances, _LEAST_SHARE * variances[:, -1:])
        maps: Floats = axes / np.sqrt(variances)[:, None] @ axes.mT
        if (functions := self.eigenfunctions) is None:
            return maps
        # Procrustes rotations, towards the functions that all variables share most.
        stacked = functions.mT.reshape(-1, functions.shape[1])
        shared = np.linalg.svd(stacked, full_matrices=False)[2][: self.scores.size]
        u, _, v = np.linalg.svd(functions.mT @ shared.T)
        rotated: Floats = maps @ u @ v
        return rotated

    def white(self, scores: Scores) -> Scores:
        return scores.transformed(self.whitening)

    def equalised(self, comparisons: list[Comparison]) -> list[Comparison]:
        if not self.removes_gains:
            return comparisons
        return [_equalised(each, self.neighbours) for each in comparisons]


def _in_groups(scores: Scores) -> Scores:
    """Split at a trait's middle, or a connection that changes its sign there would be missed."""
    if not scores.design.has_trait:
        return scores
    halves = (Contrasts(scores.design).weights[0] > 0).astype(int)
    omitted = scores.imputation_covariance
    omitted = None if omitted is None else omitted.repeat(2, axis=0)
    design = Design(halves, scores.design.subjects, np.arange(2))
    return replace(scores, design=design, imputation_covariance=omitted)


def fewest_effective(scores: Scores) -> float:
    """Return the effective size of the smallest side."""
    weights = Contrasts(scores.design).weights
    return min(_n_effective(scores, np.maximum(own, 0)) for own in [*weights, *-weights])


def comparisons_of(scores: Scores) -> list[Comparison]:
    contrasts, ones = Contrasts(scores.design), np.ones(scores.n_variables)
    if not contrasts.weights.any(axis=1).all():
        raise NoSolutionError(
            "In this part of the samples the covariates determine the labels. Use more samples, "
            "or fewer covariates."
        )
    return [
        Comparison(_side(scores, (-own).clip(0)), _side(scores, own.clip(0)), float(span), ones)
        for own, span in zip(contrasts.weights, contrasts.spans, strict=True)
    ]


def _n_effective(scores: Scores, weights: Floats) -> float:
    return float(scores.effective_sizes.sum() / scores.n_samples / (weights @ weights))


def _side(scores: Scores, weights: Floats) -> Side:
    rows = np.flatnonzero(weights)
    omitted = None if scores.is_complete else scores.omitted_under(weights)[None]
    own = Scores(
        scores.values[rows] * np.sqrt(len(rows) * weights[rows, None]),
        scores.size,
        Design(0 * rows, scores.design.subjects[rows], np.zeros(1)),
        None if scores.missing is None else scores.missing[rows],
        omitted,
        scores.signed,
        1 / scores.design.adjustment_effect(weights),
    )
    return Side(own, weights[rows], _n_effective(scores, weights))


def _conditional(side: Side, neighbours: sparse.csr_array) -> tuple[Floats, sparse.csr_array]:
    """Return each variable's standard deviation given its neighbours, and the residual filters."""
    scores, size = side.scores, side.scores.size
    everyone = np.arange(scores.n_variables)[:, None]
    fitted = Regressor(scores).regress(everyone, Lists.of(neighbours))
    spare = np.maximum(1 - (size * np.diff(neighbours.indptr) + 1) / side.n_effective, 0.2)
    variances = np.einsum("jaa->j", fitted.residual_covariances) / (size * spare)
    marginal = np.einsum("jaa->j", scores.diagonal_blocks()) / size
    return np.sqrt(variances + _LEAST_VARIANCE * (marginal + marginal.mean())), fitted.filters()


def _equalised(sides: Comparison, neighbours: sparse.csr_array) -> Comparison:
    fitted, size = (
        [_conditional(side, neighbours) for side in (sides.x, sides.y)],
        sides.x.scores.size,
    )
    common, scaled = np.sqrt(fitted[0][0] * fitted[1][0]), []
    for side, (own, filters) in zip((sides.x, sides.y), fitted, strict=True):
        gains = (common / own).repeat(size)
        unit = sparse.diags_array(1 / own.repeat(size)) @ filters @ sparse.diags_array(1 / gains)
        scaled.append(replace(side.with_gains(gains), filters=sparse.csr_array(unit)))
    return Comparison(scaled[0], scaled[1], sides.span, common)
