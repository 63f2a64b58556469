"""What the models learn from: a matrix of scores, or only its covariance."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from blockggm.errors import InputError, NoSolutionError
from blockggm.numerics.arrays import Floats, Ints, diagonal_blocks, score_indices


@dataclass(frozen=True)
class Scores:
    """An n × pM matrix, centred within each group. A table is the case M = 1.

    `groups` and `subjects` hold a code from 0 upwards for each row. If missing values have been
    replaced by their expectations, `hidden` holds each group's pM × pM covariance that this omits.
    """

    values: Floats
    block_size: int
    groups: Ints
    subjects: Ints
    hidden: Floats | None = None

    @property
    def n_samples(self) -> int:
        return len(self.values)

    @property
    def n_variables(self) -> int:
        return int(self.values.shape[1]) // self.block_size

    @property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1

    @cached_property
    def covariance(self) -> Floats:
        """AᵀA / n, pooled over the groups."""
        covariance = self.values.T @ self.values
        covariance /= self.n_samples
        if self.hidden is not None:
            covariance += self._pooled(self.hidden)
        return covariance

    def diagonal_blocks(self) -> Floats:
        """Return the covariance's (p, M, M) diagonal blocks, without forming the rest."""
        stacked = self.values.T.reshape(self.n_variables, self.block_size, -1)
        blocks = stacked @ stacked.mT / self.n_samples
        if self.hidden is not None:
            blocks += diagonal_blocks(self._pooled(self.hidden), self.block_size)
        return blocks

    def _pooled(self, by_group: Floats) -> Floats:
        shares = np.bincount(self.groups, minlength=len(by_group)) / self.n_samples
        return np.tensordot(shares, by_group, axes=1)

    def by_group(self) -> list["Scores"]:
        """Split the rows by group. Subjects keep their codes."""
        parts = []
        for group in range(self.n_groups):
            part = self._rows(np.flatnonzero(self.groups == group))
            hidden = None if self.hidden is None else self.hidden[group, None]
            parts.append(replace(part, groups=np.zeros_like(part.groups), hidden=hidden))
        return parts

    def of_variables(self, variables: Ints) -> "Scores":
        columns = score_indices(variables, self.block_size)
        hidden = None if self.hidden is None else self.hidden[:, columns[:, None], columns]
        return replace(self, values=self.values[:, columns], hidden=hidden)

    def take(self, rows: Ints) -> "Scores":
        """Return some rows, centred afresh. Raises if too little is left to learn from."""
        part = self._rows(rows)
        for group in range(self.n_groups):
            own = part.values[part.groups == group]
            if (
                len(own) < 2
                or not (own != own[0]).any(0).reshape(self.n_variables, -1).any(1).all()
            ):
                raise NoSolutionError("A variable is constant in this part of the data.")
        centred = part.values - group_means(part.values, part.groups)[part.groups]
        return replace(part, values=centred, subjects=codes_of(part.subjects))

    def split(self, held_out: Ints) -> tuple["Scores", "Scores"]:
        """Return the other rows, and these rows centred on the others' means."""
        kept = np.setdiff1d(np.arange(self.n_samples), held_out)
        training, test = self.take(kept), self._rows(held_out)
        means = group_means(self.values[kept], self.groups[kept])
        return training, replace(test, values=test.values - means[test.groups])

    def _rows(self, rows: Ints) -> "Scores":
        values, groups, subjects = self.values[rows], self.groups[rows], self.subjects[rows]
        return replace(self, values=values, groups=groups, subjects=subjects)


@dataclass(frozen=True)
class Moments:
    """A covariance whose samples are not available."""

    covariance: Floats
    n_samples: int
    block_size: int = 1

    @property
    def n_variables(self) -> int:
        return len(self.covariance)


Sample: TypeAlias = Scores | Moments


def require_scores(sample: Sample, purpose: str) -> Scores:
    if not isinstance(sample, Scores):
        raise InputError(f"{purpose} needs the samples themselves. Pass them, not a covariance.")
    return sample


def group_means(values: Floats, groups: Ints) -> Floats:
    """Return each group's mean over the observed values."""
    mean = np.nanmean if np.isnan(values).any() else np.mean
    return np.array([mean(values[groups == group], axis=0) for group in range(groups.max() + 1)])


def codes_of(labels: Ints) -> Ints:
    """Number the labels in order of first appearance, so that their spelling cannot matter."""
    _, first, codes = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]
