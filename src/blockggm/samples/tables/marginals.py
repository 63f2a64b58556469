"""Each variable's own distribution."""

from functools import cached_property

import numpy as np
from scipy import special

from blockggm.numerics.arrays import Floats, Ints, Mask

# The chance that a check takes a clean Gaussian table for something else.
CHECK_LEVEL = 1e-3
# A scale from 0 to 10 is the longest that questionnaires use.
_MOST_LEVELS = 11
# A variable that shares more than this of its variance with its normal scores gains nothing.
_NORMAL_ENOUGH = 0.98


class Marginals:
    """`sorted` has a row for each variable, which ends with its missing values."""

    def __init__(self, values: Floats) -> None:
        self.sorted = np.array(values.T, order="C")
        self.sorted.sort(axis=1)
        self.is_complete = not np.isnan(self.sorted[:, -1]).any()
        self.counts: Ints = np.full(len(self.sorted), len(values))
        if not self.is_complete:
            self.counts = self.counts - np.isnan(self.sorted).sum(axis=1)

    def quantile(self, share: float) -> Floats:
        places = np.rint(share * (self.counts - 1)).astype(int)
        quantiles: Floats = self.sorted[np.arange(len(places)), places]
        return quantiles

    @cached_property
    def _tied(self) -> Mask:
        tied: Mask = self.sorted[:, 1:] == self.sorted[:, :-1]
        return tied

    @cached_property
    def n_levels(self) -> Ints:
        """The number of different values."""
        n_levels: Ints = self.counts - np.count_nonzero(self._tied, axis=1)
        return n_levels

    @cached_property
    def n_commonest(self) -> Ints:
        """How often the commonest value occurs."""
        counts, having = np.ones(len(self.sorted), int), self.n_levels < self.counts
        places = np.arange(1, self.sorted.shape[1], dtype=np.int32)
        starts = np.maximum.accumulate(places * ~self._tied[having], axis=1)
        counts[having] += (places - starts).max(axis=1, initial=0)
        return counts

    @property
    def has_few_levels(self) -> Mask:
        return (self.n_levels <= _MOST_LEVELS) & (3 * self.n_levels <= self.counts)

    @cached_property
    def normality(self) -> Floats:
        """Shapiro and Francia's W′: each variable's squared correlation with normal quantiles."""
        fits = np.ones(len(self.sorted))
        for count in np.unique(self.counts[self.counts > 2]):
            chosen = slice(None) if self.is_complete else self.counts == count
            own = self.sorted[chosen, :count]
            own = own - own.mean(axis=1, keepdims=True)
            normal = special.ndtri((np.arange(count) + 0.625) / (count + 0.25))
            squares = np.einsum("jn,jn->j", own, own) * (normal @ normal)
            fits[chosen] = (own @ normal) ** 2 / np.maximum(squares, 1e-300)
        return fits

    @property
    def is_far_from_normal(self) -> Mask:
        """Which variables depart both beyond chance, by Royston's approximation, and materially."""
        log_n = np.log(np.maximum(self.counts, 5))
        mean = -1.2725 + 1.0521 * (np.log(log_n) - log_n)
        spread = 1.0308 - 0.26758 * (np.log(log_n) + 2 / log_n)
        chance = np.exp(mean - spread * special.ndtri(CHECK_LEVEL / len(log_n)))
        far: Mask = self.normality < np.minimum(1 - chance, _NORMAL_ENOUGH)
        return far

    def normal_scores(self, values: Floats) -> Floats:
        """Return the normal quantile of the rank that each value has, or would have, here."""
        columns = np.array(values.T, order="C")
        for column, known, count in zip(columns, self.sorted, self.counts, strict=True):
            twice = known.searchsorted(column, "left") + known.searchsorted(column, "right") + 1
            column[:] = twice / (2 * count + 2)
        return np.where(np.isnan(values), np.nan, special.ndtri(columns.T.clip(max=1)))
