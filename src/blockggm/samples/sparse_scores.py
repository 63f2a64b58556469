"""A sample of many rows that is never dense as a whole: a sparse matrix less one of low rank."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from blockggm.errors import NoSolutionError
from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.memory import require_memory
from blockggm.samples.covariates import Adjustment
from blockggm.samples.design import Design
from blockggm.samples.information import sandwich_ratios, unit_sums
from blockggm.samples.sample import Sample
from blockggm.samples.scores import Scores

_STRIP_ENTRIES = 2**21
# What is an average over the variables is taken from so many of them.
_TYPICAL = 40


def strips(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Yield as many rows at a time as may be made dense."""
    height = max(_STRIP_ENTRIES // n_columns, 1)
    return (slice(top, top + height) for top in range(0, n_rows, height))


@dataclass(frozen=True)
class SparseScores(Sample):
    """The n × p matrix `entries` − `left` @ `right`. Means and depths are in the second term."""

    entries: sparse.csr_array
    left: Floats
    right: Floats
    design: Design
    spare_share: float = 1.0

    block_size = 1
    factor = None

    @property
    def n_variables(self) -> int:
        return int(self.entries.shape[1])

    @cached_property
    def group_sizes(self) -> Ints:
        return np.bincount(self.design.groups, minlength=self.design.n_groups)

    @cached_property
    def _typical(self) -> Scores:
        chosen = np.arange(0, self.n_variables, self.n_variables // _TYPICAL + 1)
        values = self.entries[:, chosen].toarray() - self.left @ self.right[:, chosen]
        return Scores(values, 1, self.design, spare_share=self.spare_share)

    @cached_property
    def n_units(self) -> int:
        return len(np.unique(self.design.subjects))

    @property
    def effective_sizes(self) -> Floats:
        return self._typical.effective_sizes

    @property
    def kurtosis(self) -> float:
        return self._typical.kurtosis

    def _strips(self) -> Iterator[Floats]:
        for rows in strips(*self.entries.shape):
            yield self.entries[rows].toarray() - self.left[rows] @ self.right

    @cached_property
    def covariance(self) -> Floats:
        covariance = np.zeros(2 * [self.n_variables])
        for strip in self._strips():
            single = strip.astype(np.float32)
            covariance += single.T @ single
        return covariance / self.n_samples

    @cached_property
    def _variances(self) -> Floats:
        if "covariance" in vars(self):
            return self.covariance.diagonal()
        squares: Floats = np.sum([np.einsum("np,np->p", own, own) for own in self._strips()], 0)
        return squares / self.n_samples

    def diagonal_blocks(self) -> Floats:
        return self._variances[:, None, None]

    @property
    def rows(self) -> Scores:
        require_memory(
            24.0 * self.n_samples * self.n_variables,
            f"Making {self.n_samples:,} samples of {self.n_variables:,} variables dense",
            "Keep fewer samples or variables",
        )
        values = self.entries.toarray() - self.left @ self.right
        return Scores(values, 1, self.design, spare_share=self.spare_share)

    def design_effects(self, filters: sparse.csr_array, pairs: Ints) -> Floats:
        columns, left = sparse.csr_array(self.entries.T), self.left.T.astype(np.float32, order="C")

        def residuals(some: sparse.csr_array) -> Floats:
            used, places = np.unique(some.indices, return_inverse=True)
            weights = sparse.csr_array((some.data, places, some.indptr), dtype=np.float32).toarray()
            own: Floats = weights @ -self.right.T[used].astype(np.float32) @ left
            own += weights @ columns[used]
            return own

        ratios = sandwich_ratios(
            residuals, self.n_samples, filters, 1, unit_sums(self.design.subjects)
        )
        return self._typical.effects_of(ratios)

    def scaled(self, factors: Floats) -> "SparseScores":
        entries = self.entries.copy()
        entries.data *= factors.astype(np.float32)[entries.indices]
        return replace(self, entries=entries, right=self.right * factors)

    def less(self, left: Floats, right: Floats) -> "SparseScores":
        return replace(
            self, left=np.hstack([self.left, left]), right=np.vstack([self.right, right])
        )

    def times(self, matrix: Floats) -> Floats:
        products = [self.entries[rows] @ matrix for rows in strips(*self.entries.shape)]
        product: Floats = np.vstack(products) - self.left @ (self.right @ matrix)
        return product

    def variances_along(self, weights: Floats) -> Floats:
        variances: Floats = (self.times(weights) ** 2).mean(axis=0)
        return variances

    def mixed(self, weights: Floats) -> Floats:
        """Return these weighted sums of the rows."""
        sums = sum(weights[:, rows] @ self.entries[rows] for rows in strips(*self.entries.shape))
        mixed: Floats = sums - weights @ self.left @ self.right
        return mixed

    def centred(self) -> tuple["SparseScores", Floats, Adjustment]:
        """Remove each group's means and its covariates' effects, and return them too."""
        groups, covariates = self.design.groups, self.design.covariates
        matrix = covariates.matrix if covariates else np.zeros((len(groups), 0))
        centred, centres, coefficients = self, [], []
        for inside in (groups == group for group in range(self.design.n_groups)):
            centres.append(matrix[inside].mean(axis=0))
            regressors = np.column_stack([np.ones(len(groups)), matrix - centres[-1]])
            regressors *= inside[:, None]
            lengths = np.linalg.norm(regressors, axis=0) + 1e-300
            solver = np.linalg.pinv(regressors / lengths, 1e-8) / lengths[:, None]
            coefficients.append(self.mixed(solver))
            centred = centred.less(regressors, coefficients[-1])
        fitted, spare = np.array(coefficients), 1 - self.design.n_adjusted / len(groups)
        adjustment = Adjustment(np.array(centres), fitted[:, 1:])
        return replace(centred, spare_share=min(spare, self.spare_share)), fitted[:, 0], adjustment

    def by_group(self) -> list["SparseScores"]:
        return [self] if self.n_groups == 1 else self._groups

    @cached_property
    def _groups(self) -> list["SparseScores"]:
        members = [np.flatnonzero(self.design.groups == group) for group in range(self.n_groups)]
        designs = [Design(0 * rows, self.design.subjects[rows], np.zeros(1)) for rows in members]
        return [replace(self._rows(r), design=d) for r, d in zip(members, designs, strict=True)]

    def subsample(self, share: float, rng: np.random.Generator) -> "SparseScores":
        return self._take(self.design.subsample(share, rng))[0]

    def folds(self, count: int, rng: np.random.Generator) -> list[tuple[Sample, Sample]]:
        """Test rows are centred on the training rows' means."""
        parts: list[tuple[Sample, Sample]] = []
        for held_out in self.design.folds(count, rng):
            training, means = self._take(np.setdiff1d(np.arange(self.n_samples), held_out))
            test = self._rows(held_out)
            parts.append((training, test.less(np.eye(self.n_groups)[test.design.groups], means)))
        return parts

    def _rows(self, rows: Ints) -> "SparseScores":
        design = self.design.take(rows)
        return replace(self, entries=self.entries[rows], left=self.left[rows], design=design)

    def _take(self, rows: Ints) -> tuple["SparseScores", Floats]:
        part, means, _ = self._rows(rows).centred()
        for group in part.by_group():
            if not np.bincount(group.entries.indices, minlength=self.n_variables).all():
                raise NoSolutionError("A variable is constant in this part of the data.")
        return part, means
