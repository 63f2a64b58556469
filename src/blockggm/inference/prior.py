"""Prior knowledge of the pairs, as it bears on the penalty and on the tests."""

from dataclasses import dataclass
from functools import cached_property
from math import comb

import numpy as np

from blockggm.numerics.arrays import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Prior:
    """Each pair's penalty weight: 0 keeps it in, and infinity keeps it out. None is all ones."""

    n_variables: int
    weights: Floats | None = None

    def penalties(self, alpha: float) -> Floats:
        """Return the p × p penalties, with `alpha` on the diagonal."""
        penalties = np.full(2 * [self.n_variables], alpha, float)
        if self.weights is not None:
            barred = np.isinf(self.weights)
            np.multiply(penalties, self.weights, out=penalties, where=~barred)
            penalties[barred] = np.inf
            np.fill_diagonal(penalties, alpha)
        return penalties

    def allowed(self, strip: Floats, top: int) -> Floats:
        """Zero the barred pairs in a strip that starts on the diagonal, at variable `top`."""
        if self.weights is None:
            return strip
        return strip * np.isfinite(self.weights[top : top + len(strip), top:])

    def is_kept(self, pairs: Ints) -> Mask:
        if self.weights is None:
            return np.zeros(len(pairs), bool)
        kept: Mask = self.weights[*pairs.T] == 0
        return kept

    @cached_property
    def kept(self) -> Ints:
        """The pairs j < l that are in whatever the data says."""
        return np.argwhere(
            np.triu(np.zeros((0, 0)) if self.weights is None else self.weights == 0, 1)
        )

    @cached_property
    def n_allowed(self) -> int:
        """The number of pairs that are not barred."""
        barred = 0 if self.weights is None else int(np.isinf(self.weights).sum()) // 2
        return comb(self.n_variables, 2) - barred

    def shares(self, pairs: Ints) -> Floats:
        """Return each pair's share of the error rate: less, in proportion, for a higher penalty."""
        if self.weights is None:
            return np.full(len(pairs), 1 / comb(self.n_variables, 2))
        return _reciprocals(self.weights[*pairs.T]) / self._total

    @cached_property
    def _total(self) -> float:
        assert self.weights is not None
        return float(np.triu(_reciprocals(self.weights), 1).sum()) or 1.0


def _reciprocals(weights: Floats) -> Floats:
    reciprocals: Floats = np.divide(1, weights, out=np.zeros(weights.shape), where=weights > 0)
    return reciprocals
