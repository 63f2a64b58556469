"""A sample of recordings, in which the subject is the unit of evidence."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NoReturn

import numpy as np
from scipy import sparse

from blockggm.errors import InputError
from blockggm.numerics.arrays import Floats, Ints, Mask, diagonal_blocks
from blockggm.samples.design import Design
from blockggm.samples.recordings.moments import Matrices
from blockggm.samples.sample import Sample

_LEAST_EIGENVALUE = 1e-6


@dataclass(frozen=True, eq=False)
class Scans(Sample):
    """Some `members` of a stack of correlation or coherency matrices, with their `design`.

    Attributes
    ----------
    matrices : array of shape (n, p, p)
    worths : array of shape (n,)
        The number of independent observations behind each.
    is_absent : array of shape (n, p)
        The channels whose rows and columns are imputed.
    whole : Scans or None
        The sample that this was drawn from, which knows better how subjects vary.
    """

    matrices: Matrices
    worths: Floats
    is_absent: Mask
    design: Design
    members: Ints
    whole: "Scans | None" = None

    factor = None
    has_rows = False

    @property
    def block_size(self) -> int:
        return 1 + self.is_coherency

    @property
    def is_coherency(self) -> bool:
        return np.iscomplexobj(self.matrices)

    @property
    def is_signed(self) -> bool:
        return not self.is_coherency

    @property
    def n_variables(self) -> int:
        return int(self.matrices.shape[1])

    @property
    def group_sizes(self) -> Ints:
        return np.bincount(self.design.groups, minlength=self.design.n_groups)

    @property
    def n_units(self) -> int:
        return self.design.n_subjects

    @property
    def rows(self) -> NoReturn:
        raise InputError("That criterion does not apply to recordings. Use the default one.")

    @cached_property
    def _weights(self) -> Floats:
        """Subjects count equally, and a subject's runs by their worth."""
        cells, worths = (
            self.design.subjects * self.n_groups + self.design.groups,
            self.worths[self.members],
        )
        shares: Floats = worths / np.bincount(cells, worths)[cells]
        shares /= shares.sum()
        return shares

    @cached_property
    def mean(self) -> Matrices:
        weights = np.zeros(len(self.matrices), self.matrices.dtype)
        weights[self.members] = self._weights
        mean = np.tensordot(weights, self.matrices, axes=1)
        # Gaps, adjustment and single precision can each leave it a little indefinite.
        spectrum, axes = np.linalg.eigh(mean.astype(np.result_type(mean, float)))
        definite: Matrices = axes * spectrum.clip(_LEAST_EIGENVALUE) @ axes.conj().T
        definite += definite.conj().T
        return definite / 2

    @cached_property
    def covariance(self) -> Floats:
        if not self.is_coherency:
            return self.mean
        # A complex number acts on its two parts as this real block does.
        return np.kron(self.mean.real, np.eye(2)) + np.kron(self.mean.imag, [[0, -1], [1, 0]])

    def diagonal_blocks(self) -> Floats:
        return diagonal_blocks(self.covariance, self.block_size)

    def by_group(self) -> list["Scans"]:
        return [self] if self.n_groups == 1 else self._groups

    @cached_property
    def _groups(self) -> list["Scans"]:
        parts = []
        for group in range(self.n_groups):
            rows = np.flatnonzero(self.design.groups == group)
            design = Design.of(len(rows), None, self.design.subjects[rows])
            own = self.whole and self.whole.by_group()[group]
            parts.append(replace(self, design=design, members=self.members[rows], whole=own))
        return parts

    @cached_property
    def unit_variances(self) -> Floats:
        """For each pair of one group, the variance over subjects of their partial correlation's
        influence function, relative to that of one Gaussian observation."""
        if self.whole:
            return self.whole.unit_variances
        p, subjects, weights = self.n_variables, self.design.subjects, self._weights
        filters = np.linalg.inv(self.mean + np.eye(p) * p / self.worths[self.members].sum() / 10)
        filters /= np.sqrt(np.einsum("jk,kj->j", filters @ self.mean, filters).real)[:, None]
        partial, squares = filters @ self.mean @ filters.conj().T, np.zeros((p, p))
        single = filters.astype(self.matrices.dtype)
        for subject in range(self.n_units):
            shares = weights[subjects == subject] * self.n_units
            own = np.tensordot(
                shares.astype("f"), self.matrices[self.members[subjects == subject]], axes=1
            )
            own = single @ own @ single.conj().T
            squares += np.abs(own - partial * np.add.outer(own.diagonal(), own.diagonal()) / 2) ** 2
        gaussian = np.maximum(1 - np.abs(partial) ** 2, 1e-3) ** 2
        freedom = max(self.n_units - 1 - self.design.n_adjusted, 1)
        variances: Floats = squares / gaussian / freedom
        return variances

    @cached_property
    def effective_sizes(self) -> Floats:
        if self.n_groups > 1:
            # A subject in several groups does not count afresh in each.
            own = np.concatenate([group.effective_sizes for group in self.by_group()])
            sizes: Floats = own * self.n_units / self.design.subjects_per_group.sum()
            return sizes
        p, gaussian = self.n_variables, self._weights**2 @ (1 / self.worths[self.members])
        between = self.unit_variances.sum() / (p * (p - 1)) / self.n_units
        return np.array([1 / max(gaussian, between)])

    def design_effects(self, filters: sparse.csr_array, pairs: Ints) -> Floats:
        variances = self.unit_variances[*pairs.T] / self.n_units
        effects: Floats = np.maximum(variances * self.effective_sizes[0], 1)
        return effects

    def subsample(self, share: float, rng: np.random.Generator) -> "Scans":
        return self._take(self.design.subsample(share, rng))

    def folds(self, count: int, rng: np.random.Generator) -> list[tuple["Scans", "Scans"]]:
        everyone = np.arange(len(self.members))
        return [
            (self._take(np.setdiff1d(everyone, held_out)), self._take(held_out))
            for held_out in self.design.folds(count, rng)
        ]

    def _take(self, rows: Ints) -> "Scans":
        design, members = self.design.take(rows), self.members[rows]
        return replace(self, design=design, members=members, whole=self)
