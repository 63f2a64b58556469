"""What a comparison asks of a design, as weights on the samples, and how it is permuted.

The label or trait, less its regression on the covariates, splits the samples into two weighted
sides that have the same covariates on average. For two groups these are the overlap weights.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from blockggm.numerics.arrays import Floats, Ints
from blockggm.samples.covariates import centred_basis
from blockggm.samples.design import Design


@dataclass(frozen=True)
class Contrasts:
    """The second of two groups against the first, each of more against the rest, or a trait."""

    design: Design

    @cached_property
    def targets(self) -> Floats:
        """The (n, k) indicators, or the trait."""
        if (trait := self.design.trait) is not None:
            return trait[:, None]
        indicators: Floats = np.eye(self.design.n_groups)[self.design.groups]
        return indicators[:, 1:] if self.design.n_groups == 2 else indicators

    @property
    def freedom(self) -> int:
        return max(self.design.n_groups - 1, 1)

    @cached_property
    def nuisance(self) -> Floats:
        """An orthonormal basis of the centred covariates."""
        confounders = self.design.confounders
        return centred_basis(confounders.matrix) if confounders else self.targets[:, :0]

    def residuals(self, columns: Floats) -> Floats:
        centred = columns - columns.mean(axis=0)
        left: Floats = centred - self.nuisance @ (self.nuisance.T @ centred)
        return left

    def weights_of(self, targets: Floats) -> Floats:
        """Return (k, n) weights, which sum to 1 on one side and to −1 on the other."""
        left = self.residuals(targets).T
        # A site with one label only belongs to neither side.
        left[np.abs(left) < 1e-9 * np.abs(left).max(axis=1, keepdims=True)] = 0
        weights: Floats = 2 * left / np.maximum(np.abs(left).sum(axis=1, keepdims=True), 1e-300)
        return weights

    @cached_property
    def weights(self) -> Floats:
        return self.weights_of(self.targets)

    @property
    def spans(self) -> Floats:
        """How far apart the sides of each contrast are: 1 for groups, or in the trait's units."""
        spans: Floats = np.einsum("kn,nk->k", self.weights, self.targets)
        return spans

    @cached_property
    def _cells(self) -> tuple[Ints, Ints, Ints]:
        """Return each row's cell, and each cell's subject and first row, sorted by subject.

        A cell is the rows of one subject that have one label.
        """
        design = self.design
        labels = design.groups if design.trait is None else pd.factorize(design.trait)[0]
        keys = design.subjects * (labels.max() + 1) + labels
        _, first, cells = np.unique(keys, return_index=True, return_inverse=True)
        return cells, design.subjects[first], first

    @cached_property
    def _parts(self) -> tuple[Floats, Floats, Ints]:
        """Return each subject's mean residual, each cell's deviation from it, and the strata."""
        cells, subjects, first = self._cells
        of_cells = _means(self.residuals(self.targets), cells)
        of_subjects, counts = _means(of_cells, subjects), np.bincount(subjects)
        levels = self.design.confounders.strata[first] if self.design.confounders else 0 * first
        strata = levels[counts.cumsum() - 1] * (counts.max() + 1) + counts
        return of_subjects, of_cells - of_subjects[subjects], strata

    def permuted(self, rng: np.random.Generator) -> Floats:
        """Return the weights of a shuffled design.

        Labels move between whole subjects that share the levels of all factors, and between the
        cells of a subject who has several. What moves is their residual, which is adjusted afresh
        (Dekker, Krackhardt and Snijders 2007).
        """
        (cells, subjects, _), (between, within, strata) = self._cells, self._parts
        moved = between[_shuffled(strata, rng)][subjects] + within[_shuffled(subjects, rng)]
        # With few subjects, a shuffled label can coincide with a covariate. That counts as a tie.
        is_lost = np.abs(self.residuals(moved[cells])).max(axis=0) < 1e-9 * np.abs(moved).max()
        return self.weights if is_lost.any() else self.weights_of(moved[cells])


def _means(values: Floats, codes: Ints) -> Floats:
    sums = np.column_stack([np.bincount(codes, column) for column in values.T])
    return sums / np.bincount(codes)[:, None]


def _shuffled(strata: Ints, rng: np.random.Generator) -> Ints:
    sources = np.empty(len(strata), int)
    sources[np.argsort(strata, kind="stable")] = np.lexsort((rng.random(len(strata)), strata))
    return sources
