"""What the modules say of each pair before its own evidence is seen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from blockggm.inference.modules.beliefs import Beliefs
from blockggm.inference.prior import Prior
from blockggm.numerics.arrays import Floats, Ints

# The pairs across modules always keep some of the error rate.
_STRENGTHS = np.linspace(0, 0.9, 19)
# About the z at which a pair is called an edge.
_THRESHOLD = 3.5
# Near there, dividing a penalty by w to this power makes it a few times w as likely to be passed.
_EXPONENT = 0.15
# The search alone gives members a z of about 2 with their score, given their neighbours.
_CLEAR = 3.0
_ROWS_AT_ONCE = 200


def _fitted_strength(beliefs: Beliefs, factors: Floats | float = 1.0) -> float:
    """Return the share of the edges that the modules predict, by maximum likelihood."""
    evidence = beliefs.evidence
    relative = beliefs.expected_rates(evidence.pairs, factors) / beliefs.mean_rate
    likelihoods = [np.log1p(evidence.odds * (1 - c + c * relative)).sum() for c in _STRENGTHS]
    return float(_STRENGTHS[np.argmax(likelihoods)])


@dataclass(frozen=True, eq=False, kw_only=True)
class ModularPrior(Prior):
    """Weights for the tests: a share `strength` of the error rate follows the modules.

    Each module may spend only a fraction of its part, which is its entry in `discounts`.
    """

    beliefs: Beliefs
    strength: float
    discounts: Floats

    @classmethod
    def fitted(cls, prior: Prior, beliefs: Beliefs, strength: float | None) -> Self:
        # Paths through unseen edges shift the z of the pairs in a module that are no edge, and a
        # shift of d makes a false discovery up to exp(d z) times as likely.
        shifts = np.sqrt(beliefs.evidence.n) * beliefs.unexplained_loadings() ** 2
        discounts = np.exp(-_THRESHOLD * shifts)
        strength = _fitted_strength(beliefs, discounts) if strength is None else strength
        return cls(
            prior.n_variables,
            prior.weights,
            beliefs=beliefs,
            strength=strength,
            discounts=discounts,
        )

    def shares(self, pairs: Ints) -> Floats:
        relative = self.beliefs.expected_rates(pairs, self.discounts) / self._mean_rate
        return super().shares(pairs) * (1 - self.strength + self.strength * relative)

    @cached_property
    def _mean_rate(self) -> float:
        if self.weights is None:
            return self.beliefs.mean_rate
        pairs = np.column_stack(np.triu_indices(self.n_variables, 1))
        return float(super().shares(pairs) @ self.beliefs.rough_rates()[*pairs.T]) + 1e-300


def weighted_penalties(prior: Prior, beliefs: Beliefs) -> tuple[Prior, float]:
    """Lower the penalties within modules. Also return the strength.

    They are lowered in full only if the modules clearly hold edges that are not seen. Where all
    edges are plain to see, favouring a module only lets in its members' indirect links.
    """
    strength, rates, mean = _fitted_strength(beliefs), beliefs.rough_rates(), beliefs.mean_rate
    for top in range(0, len(rates), _ROWS_AT_ONCE):
        strip = np.triu(rates[top : top + _ROWS_AT_ONCE], top + 1)
        pairs = np.argwhere(strip > 0.05 * mean) + np.array([top, 0])
        rates[*pairs.T] = rates[*pairs.T[::-1]] = beliefs.expected_rates(pairs)
    z = np.sqrt(beliefs.n) * np.average(
        beliefs.unexplained_loadings(), weights=beliefs.sizes + 1e-9
    )
    exponent = _EXPONENT * min(z / _CLEAR, 1) ** 3
    factors = (1 + strength / (1 - strength) / mean * rates) ** -exponent
    factors = np.minimum(factors, factors.T)
    weights = factors if prior.weights is None else factors * prior.weights
    return Prior(prior.n_variables, weights), strength
