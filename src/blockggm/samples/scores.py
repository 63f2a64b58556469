"""A sample whose rows are at hand: a table's values, or the scores of curves."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from blockggm.errors import NoSolutionError
from blockggm.numerics.arrays import Floats, Ints, Mask, diagonal_blocks, score_indices
from blockggm.samples.covariates import adjusted
from blockggm.samples.design import Design
from blockggm.samples.information import (
    elliptical_kurtosis,
    intraclass_correlation,
    jointly_observed,
    other_rows,
    sandwich_ratios,
    unit_sums,
)
from blockggm.samples.missing import expect_given, expect_missing
from blockggm.samples.missing_wide import expect_from_neighbours, expect_from_rows, is_scattered
from blockggm.samples.sample import Sample

_SETTLED_SHARE = 5e-3


@dataclass(frozen=True)
class Scores(Sample):
    """An n × pM matrix, centred within each group.

    Values that are `missing`, an n × p mask, are replaced by their expectations. The mean
    conditional covariance that this leaves out is `imputation_covariance`, pM × pM for each group.
    A wide table with scattered gaps has just its diagonal, `imputation_variances`, instead.
    """

    values: Floats
    size: int
    design: Design
    missing: Mask | None = None
    imputation_covariance: Floats | None = None
    signed: bool = True
    spare_share: float = 1.0  # of the degrees of freedom, after the covariates have had theirs
    imputation_variances: Floats | None = None

    @classmethod
    def completed(
        cls, centred: Floats, block_size: int, design: Design, may_be_wide: bool = False
    ) -> "Scores":
        missing = np.isnan(centred[:, ::block_size])
        if not missing.any():
            return cls(centred, block_size, design)
        if may_be_wide and block_size == 1 and is_scattered(missing):
            values, variances = expect_from_rows(centred, design.groups)
            return cls(values, 1, design, missing, imputation_variances=variances)
        values, covariance = expect_missing(centred, design.groups, design.n_groups)
        return cls(values, block_size, design, missing, covariance)

    def imputed(self, precisions: sparse.csr_array) -> tuple["Scores", bool]:
        """Impute afresh under the groups' precision matrices, which lie along the diagonal of one.

        Also returns whether the values have settled.
        """
        assert self.missing is not None
        missing, groups = np.repeat(self.missing, self.size, axis=1), self.design.groups
        is_wide = self.imputation_variances is not None
        expect = expect_from_neighbours if is_wide else expect_given
        values, omitted, moved = expect(self.values, missing, groups, precisions)
        values -= group_means(values, groups)[groups]
        # `moved` is in conditional variances. A standard error in each parameter would make it
        # about the number of scores.
        settled = moved < _SETTLED_SHARE * values.shape[1]
        if is_wide:
            return replace(self, values=values, imputation_variances=omitted), settled
        return replace(self, values=values, imputation_covariance=omitted), settled

    @property
    def omitted_variances(self) -> Floats | None:
        variances = self.imputation_variances
        return None if variances is None else self._pooled(variances)

    @property
    def is_complete(self) -> bool:
        return self.missing is None

    @property
    def is_signed(self) -> bool:
        return self.signed

    @cached_property
    def _unit_sums(self) -> sparse.csr_array | None:
        return unit_sums(self.design.subjects)

    @cached_property
    def effective_sizes(self) -> Floats:
        if self._unit_sums is None:
            return self.spare_share * self.group_sizes
        kish = 1 + other_rows(self._unit_sums) * self._intraclass
        total = self.spare_share * self.n_samples / kish
        if self.n_groups == 1:
            return np.array([total])
        # A subject in several groups does not count afresh in each.
        own = np.concatenate([group.effective_sizes for group in self.by_group()])
        sizes: Floats = own * min(total / own.sum(), 1)
        return sizes

    @cached_property
    def _intraclass(self) -> float:
        sums = self._unit_sums
        return 0.0 if sums is None else intraclass_correlation(self.values, sums)

    def contrast_variance(self, weights: Floats) -> float:
        """Return the variance of a weighted sum of the rows' products, if one has variance 1."""
        of_units, shared = np.bincount(self.design.subjects, weights), min(self._intraclass, 0.99)
        return float((1 - shared) * weights @ weights + shared * of_units @ of_units)

    @cached_property
    def kurtosis(self) -> float:
        return elliptical_kurtosis(self.values, self.size)

    def observed_shares(self, pairs: Ints) -> Floats:
        return (
            np.ones(len(pairs)) if self.missing is None else jointly_observed(self.missing, pairs)
        )

    def design_effects(self, filters: sparse.csr_array, pairs: Ints) -> Floats:
        columns = np.ascontiguousarray(self.values.T)
        ratios = sandwich_ratios(
            lambda some: some @ columns, self.n_samples, filters, self.size, self._unit_sums
        )
        if self.missing is not None:
            # Gaps that coincide make the products vary more, but they also leave more of them.
            apart = (1 - self.missing.mean(axis=0))[pairs].prod(axis=1)
            ratios *= apart / np.maximum(self.observed_shares(pairs), 1e-9)
        return self.effects_of(ratios)

    def effects_of(self, ratios: Floats) -> Floats:
        """Turn ratios of sandwich to Gaussian variances into design effects."""
        effects: Floats = np.maximum(
            ratios * self.effective_sizes.sum() / (self.spare_share * self.n_samples), self.kurtosis
        )
        return effects

    @property
    def block_size(self) -> int:
        return self.size

    @property
    def n_variables(self) -> int:
        return int(self.values.shape[1]) // self.size

    @cached_property
    def group_sizes(self) -> Ints:
        return np.bincount(self.design.groups, minlength=self.design.n_groups)

    @property
    def n_units(self) -> int:
        return self.n_samples if self._unit_sums is None else self._unit_sums.shape[0]

    @cached_property
    def covariance(self) -> Floats:
        covariance = self.values.T @ self.values
        covariance /= self.n_samples
        if self.imputation_covariance is not None:
            covariance += self._pooled(self.imputation_covariance)
        if (variances := self.omitted_variances) is not None:
            covariance[np.diag_indices_from(covariance)] += variances
        return covariance

    @cached_property
    def factor(self) -> Floats | None:
        few = 2 * self.n_samples <= self.values.shape[1] and self.imputation_covariance is None
        # In this order a variable's values lie together, as the regressions read them.
        return np.divide(self.values, np.sqrt(self.n_samples), order="F") if few else None

    @property
    def rows(self) -> "Scores":
        return self

    def diagonal_blocks(self) -> Floats:
        stacked = self.values.T.reshape(self.n_variables, self.size, -1)
        blocks = stacked @ stacked.mT / self.n_samples
        if self.imputation_covariance is not None:
            blocks += diagonal_blocks(self._pooled(self.imputation_covariance), self.size)
        if (variances := self.omitted_variances) is not None:
            blocks += variances[:, None, None]
        return blocks

    def covariance_of(self, variables: Ints) -> Floats:
        if "covariance" in vars(self):
            return super().covariance_of(variables)
        return self.of_variables(variables).covariance

    def _pooled(self, by_group: Floats) -> Floats:
        return np.tensordot(self.group_sizes / self.n_samples, by_group, axes=1)

    def omitted_under(self, weights: Floats) -> Floats:
        """Return what imputation omits from a sum of the rows' products with these weights."""
        assert self.imputation_covariance is not None
        shares = np.bincount(self.design.groups, weights, self.n_groups)
        return np.tensordot(shares, self.imputation_covariance, axes=1)

    def scaled(self, factors: Floats | float) -> "Scores":
        """Multiply each score by its factor."""
        omitted, variances = self.imputation_covariance, self.imputation_variances
        return replace(
            self,
            values=self.values * factors,
            imputation_covariance=None if omitted is None else omitted * np.outer(factors, factors),
            imputation_variances=None if variances is None else variances * factors**2,
        )

    def transformed(self, maps: Floats) -> "Scores":
        """Multiply each variable's scores by its M × M matrix."""
        if self.size == 1:
            return self.scaled(maps.ravel())
        blocks = sparse.bsr_array((maps, np.arange(len(maps)), np.arange(len(maps) + 1)))
        omitted = self.imputation_covariance
        if omitted is not None:
            omitted = np.array([(own @ blocks).T @ blocks for own in omitted])
        values = np.ascontiguousarray(self.values @ blocks)
        return replace(self, values=values, imputation_covariance=omitted)

    def variances_along(self, weights: Floats) -> Floats:
        variances: Floats = ((self.values @ weights) ** 2).mean(axis=0)
        return variances

    def by_group(self) -> list["Scores"]:
        return [self] if self.n_groups == 1 else self._groups

    @cached_property
    def _groups(self) -> list["Scores"]:
        """Subjects keep their codes."""
        parts, omitted, variances = [], self.imputation_covariance, self.imputation_variances
        for group in range(self.n_groups):
            rows = np.flatnonzero(self.design.groups == group)
            design = Design(0 * rows, self.design.subjects[rows], np.zeros(1))
            own = replace(
                self._rows(rows),
                design=design,
                imputation_covariance=None if omitted is None else omitted[group, None],
                imputation_variances=None if variances is None else variances[group, None],
            )
            parts.append(own)
        return parts

    def of_variables(self, variables: Ints) -> "Scores":
        columns, omitted = score_indices(variables, self.size), self.imputation_covariance
        variances = self.imputation_variances
        return replace(
            self,
            values=self.values[:, columns],
            missing=None if self.missing is None else self.missing[:, variables],
            imputation_covariance=None
            if omitted is None
            else omitted[:, columns[:, None], columns],
            imputation_variances=None if variances is None else variances[:, columns],
        )

    def subsample(self, share: float, rng: np.random.Generator) -> "Scores":
        return self._take(self.design.subsample(share, rng))

    def folds(self, count: int, rng: np.random.Generator) -> list[tuple["Scores", "Scores"]]:
        """Test rows are centred on the training rows' means."""
        parts = []
        for held_out in self.design.folds(count, rng):
            kept = np.setdiff1d(np.arange(self.n_samples), held_out)
            training, test = self._take(kept), self._rows(held_out)
            means = group_means(self.values[kept], training.design.groups)
            parts.append((training, replace(test, values=test.values - means[test.design.groups])))
        return parts

    def _rows(self, rows: Ints) -> "Scores":
        missing = None if self.missing is None else self.missing[rows]
        return replace(
            self, values=self.values[rows], design=self.design.take(rows), missing=missing
        )

    def _take(self, rows: Ints) -> "Scores":
        part = self._rows(rows)
        values, groups = part.values, part.design.groups
        for group in range(self.n_groups):
            own = values[groups == group]
            varying = (own != own[:1]).any(axis=0).reshape(self.n_variables, -1).any(axis=1)
            if part.missing is not None:
                varying &= (~part.missing[groups == group]).sum(axis=0) > 1
            if not varying.all():
                raise NoSolutionError("A variable is constant in this part of the data.")
        if adjusting := part.design.covariates:
            values = adjusted(values, adjusting, groups)
            part = replace(part, spare_share=1 - part.design.n_adjusted / len(rows))
        values -= group_means(values, groups)[groups]
        return part


def group_means(values: Floats, groups: Ints) -> Floats:
    """Return each group's mean over the observed values."""
    mean = np.nanmean if np.isnan(values).any() else np.mean
    return np.array([mean(values[groups == group], axis=0) for group in range(groups.max() + 1)])
