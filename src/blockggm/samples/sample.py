"""What every model, test and resample may ask of the data."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np
from scipy import sparse

from blockggm.numerics.arrays import Floats, Ints, score_indices

if TYPE_CHECKING:
    from blockggm.samples.scores import Scores

# A variance below this share of its variable's largest leaves a direction without information.
_SINGULAR = 1e-8


class Sample(Protocol):
    """Evidence about p variables of M scores each, in one or more groups. A table has M = 1."""

    @property
    def block_size(self) -> int: ...

    @property
    def n_variables(self) -> int: ...

    @property
    def group_sizes(self) -> Ints:
        """The number of samples in each group."""

    @property
    def n_units(self) -> int:
        """The number of independent units that can be resampled: subjects, or else rows."""

    @property
    def covariance(self) -> Floats:
        """The pM × pM covariance within groups, pooled over them."""

    @property
    def factor(self) -> Floats | None:
        """A matrix A of few rows with AᵀA = `covariance`, if that is cheaper to work with."""

    @property
    def rows(self) -> "Scores":
        """The samples themselves. Raises `InputError` if they are not available."""

    def diagonal_blocks(self) -> Floats:
        """Return the covariance's (p, M, M) diagonal blocks, without forming the rest."""

    def covariance_of(self, variables: Ints) -> Floats:
        """Return a copy of these variables' part of the covariance, without forming the rest."""
        scores = score_indices(variables, self.block_size)
        return self.covariance.take(scores, axis=0).take(scores, axis=1)

    def variances_along(self, weights: Floats) -> Floats:
        """Return the variance of the scores' weighted sum, for each column of pM × K weights."""
        variances: Floats = (weights * (self.covariance @ weights)).sum(axis=0)
        return variances

    def by_group(self) -> Sequence["Sample"]: ...

    def subsample(self, share: float, rng: np.random.Generator) -> "Sample":
        """Return this share of the units. Raises `NoSolutionError` if they teach too little."""

    def folds(self, count: int, rng: np.random.Generator) -> Sequence[tuple["Sample", "Sample"]]:
        """Return the training and the test part of each fold."""

    @property
    def effective_sizes(self) -> Floats:
        """The number of independent samples that each group is worth."""
        return self.group_sizes.astype(float)

    @property
    def has_rows(self) -> bool:
        """Whether `rows` are available."""
        return bool(self.n_units)

    @property
    def kurtosis(self) -> float:
        """The least design effect of any pair: that of heavy tails which whole rows share."""
        return 1.0

    @property
    def is_complete(self) -> bool:
        """Whether no value is imputed."""
        return True

    @property
    def omitted_variances(self) -> Floats | None:
        """What `factor` lacks of the covariance's diagonal, where a few values are imputed."""
        return None

    @property
    def is_signed(self) -> bool:
        """Whether a connection has a sign. That of a principal component is arbitrary."""
        return True

    @property
    def is_coherency(self) -> bool:
        """Whether a variable's two scores are the real and imaginary parts of a Fourier term."""
        return False

    @property
    def edge_freedom(self) -> int:
        """The number of free entries in a pair's block."""
        return 2 if self.is_coherency else self.block_size**2

    def observed_shares(self, pairs: Ints) -> Floats:
        """Return the share of the samples that have both variables of each pair."""
        return np.ones(len(pairs))

    def design_effects(self, filters: sparse.csr_array, pairs: Ints) -> Floats:
        """Return how much noisier each pair's partial correlation is than its size suggests.

        `filters` turn the scores into the residuals of both ends of each pair.
        """
        return np.ones(len(pairs))

    @property
    def n_samples(self) -> int:
        return int(self.group_sizes.sum())

    @property
    def n_groups(self) -> int:
        return len(self.group_sizes)

    def full_rank_blocks(self, ridge: float) -> Floats:
        """Return `diagonal_blocks`. A singular one gets `ridge` times its mean variance added.

        Its precision would otherwise be infinite along directions that connect to nothing.
        """
        blocks = self.diagonal_blocks()
        spectra = np.linalg.eigvalsh(blocks)
        ridges = ridge * spectra.mean(axis=1) * (spectra[:, 0] < _SINGULAR * spectra[:, -1])
        mended: Floats = blocks + ridges[:, None, None] * np.eye(self.block_size)
        return mended
