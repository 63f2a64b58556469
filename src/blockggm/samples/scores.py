"""A sample whose rows are at hand: a table's values, or the scores of curves."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from blockggm.errors import NoSolutionError
from blockggm.numerics.arrays import Floats, Ints, diagonal_blocks, score_indices
from blockggm.samples.design import Design
from blockggm.samples.missing import expect_missing
from blockggm.samples.sample import Sample


@dataclass(frozen=True)
class Scores(Sample):
    """An n × pM matrix, centred within each group.

    Missing values are replaced by their expectations. `imputation_covariance` then holds, for
    each group, the mean pM × pM conditional covariance that this leaves out.
    """

    values: Floats
    size: int
    design: Design
    imputation_covariance: Floats | None = None

    @classmethod
    def completed(cls, centred: Floats, block_size: int, design: Design) -> "Scores":
        if not np.isnan(centred).any():
            return cls(centred, block_size, design)
        values, covariance = expect_missing(centred, design.groups, design.n_groups)
        return cls(values, block_size, design, covariance)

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
        return self.design.n_subjects

    @cached_property
    def covariance(self) -> Floats:
        covariance = self.values.T @ self.values
        covariance /= self.n_samples
        if self.imputation_covariance is not None:
            covariance += self._pooled(self.imputation_covariance)
        return covariance

    @property
    def factor(self) -> Floats | None:
        few = 2 * self.n_samples <= self.values.shape[1] and self.imputation_covariance is None
        return self.values / np.sqrt(self.n_samples) if few else None

    @property
    def rows(self) -> "Scores":
        return self

    def diagonal_blocks(self) -> Floats:
        stacked = self.values.T.reshape(self.n_variables, self.size, -1)
        blocks = stacked @ stacked.mT / self.n_samples
        if self.imputation_covariance is not None:
            blocks += diagonal_blocks(self._pooled(self.imputation_covariance), self.size)
        return blocks

    def _pooled(self, by_group: Floats) -> Floats:
        return np.tensordot(self.group_sizes / self.n_samples, by_group, axes=1)

    def by_group(self) -> list["Scores"]:
        """Subjects keep their codes."""
        parts, omitted = [], self.imputation_covariance
        for group in range(self.n_groups):
            rows = self.design.groups == group
            design = Design(0 * self.design.groups[rows], self.design.subjects[rows], np.zeros(1))
            own = None if omitted is None else omitted[group, None]
            parts.append(Scores(self.values[rows], self.size, design, own))
        return parts

    def of_variables(self, variables: Ints) -> "Scores":
        columns, omitted = score_indices(variables, self.size), self.imputation_covariance
        own = None if omitted is None else omitted[:, columns[:, None], columns]
        return Scores(self.values[:, columns], self.size, self.design, own)

    def subsample(self, share: float, rng: np.random.Generator) -> "Scores":
        return self._take(self.design.subsample(share, rng))

    def folds(self, count: int, rng: np.random.Generator) -> list[tuple["Scores", "Scores"]]:
        """Test rows are centred on the training rows' means."""
        parts = []
        for held_out in self.design.folds(count, rng):
            kept = np.setdiff1d(np.arange(self.n_samples), held_out)
            training, design = self._take(kept), self.design.take(held_out)
            means = group_means(self.values[kept], training.design.groups)
            test = replace(self, values=self.values[held_out] - means[design.groups], design=design)
            parts.append((training, test))
        return parts

    def null_rows(self, rng: np.random.Generator) -> tuple[Floats, Ints]:
        return self.values, self.design.subjects

    def _take(self, rows: Ints) -> "Scores":
        values, design = self.values[rows], self.design.take(rows)
        for group in range(self.n_groups):
            own = values[design.groups == group]
            varying = (own != own[:1]).any(axis=0).reshape(self.n_variables, -1)
            if not varying.any(axis=1).all():
                raise NoSolutionError("A variable is constant in this part of the data.")
        values -= group_means(values, design.groups)[design.groups]
        return replace(self, values=values, design=design)


def group_means(values: Floats, groups: Ints) -> Floats:
    """Return each group's mean over the observed values."""
    mean = np.nanmean if np.isnan(values).any() else np.mean
    return np.array([mean(values[groups == group], axis=0) for group in range(groups.max() + 1)])
