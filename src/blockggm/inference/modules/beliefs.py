"""The model of modules, fitted by expectation-maximisation around belief propagation."""

import numpy as np
from scipy import sparse, special

from blockggm.inference.modules.evidence import ModuleEvidence
from blockggm.inference.modules.propagation import (
    N_CONTENDERS,
    Parameters,
    State,
    Totals,
    sweep,
    without_partner,
)
from blockggm.numerics.arrays import Floats, Ints, Mask

_MEDIAN_SQUARE = float(special.chdtri(1, 0.5))
# A module's own parameters are drawn towards those of all modules, as if by so many members.
_PRIOR_MEMBERS = 20
_LEAST_STRAY = 0.02
_DISPERSION_ROWS = 400


class Beliefs:
    """Each variable's probabilities of membership, with the parameters that go with them.

    A module's score is the sum of its members, each with its expected sign.
    """

    def __init__(self, evidence: ModuleEvidence, labels: Ints, signs: Floats, count: int) -> None:
        """Start with each variable in one module."""
        self.evidence, self.links, self.count = evidence, evidence.links(), count
        p, width = evidence.n_variables, min(N_CONTENDERS, count)
        first = np.tile(np.eye(1, width), (p, 1))
        messages = np.repeat(first, np.diff(self.links.starts), axis=0)
        contenders = (labels[:, None] + np.arange(width)) % count
        self.state = State(
            contenders, first, first * signs[:, None], np.zeros(p), messages, 0 * messages
        )
        sizes = self.sizes + 1e-3
        self._echoes, self._negative = np.zeros(count), 0.1
        self._none, self._singles = 0.05, 0.7 * sizes / p
        self._doubles = 0.5 * np.outer(sizes, sizes) / p**2
        self._rates = np.minimum(0.6 * evidence.density * p / sizes, 0.9)
        self._stray_rate = 0.2 * evidence.density
        z = np.take_along_axis(self._z_values(), contenders, axis=1)
        self.loadings = np.maximum(self._summed(self.state.weights * z) / sizes, 0.5)

    def _summed(self, values: Floats) -> Floats:
        return np.bincount(self.state.contenders.ravel(), values.ravel(), self.count).astype(float)

    def by_module(self, values: Floats | Mask) -> sparse.csr_array:
        """Spread a value for each variable's contenders into a p × K matrix."""
        p, width = values.shape
        entries = values.flatten(), self.state.contenders.flatten(), width * np.arange(p + 1)
        return sparse.csr_array(entries, (p, self.count))

    @property
    def sizes(self) -> Floats:
        return self._summed(self.state.probabilities)

    def scores(self) -> Floats:
        weights = self.by_module(self.state.weights.astype(np.float32))
        scores: Floats = weights.T @ self.evidence.directions
        return scores

    def _z_values(self) -> Floats:
        """Compare each variable with each module's score, from which it is left out."""
        scores, own, weights = self.scores(), self.state.contenders, self.state.weights
        self._lengths = np.sqrt((scores**2).sum(axis=1, dtype=float) + 0.1)
        scores /= self._lengths[:, None]
        self._correlations = (scores @ scores.T).astype(float)
        z: Floats = self.evidence.directions @ scores.T
        lengths = self._lengths[own]
        products = np.take_along_axis(z, own, axis=1) * lengths
        rest = products - weights
        # The others were drawn towards this variable too, which comes back: Onsager's reaction.
        echo = self._echoes[own] * np.maximum(np.sign(rest) * weights, 0)
        rest = np.sign(rest) * np.maximum(np.abs(rest) - echo, 0)
        rest /= np.sqrt(np.maximum(lengths**2 - 2 * weights * products + weights**2, 0.1))
        np.put_along_axis(z, own, rest, axis=1)
        self.n = self.evidence.n / self._dispersion(z)
        z *= np.float32(np.sqrt(self.n))
        return z

    def _dispersion(self, correlations: Floats) -> float:
        """How much more than by chance variables correlate with modules other than their own.

        No data is made of modules alone. Without this, a large sample would make one of anything.
        """
        rows = slice(None, None, -(-len(correlations) // _DISPERSION_ROWS))
        best = self.state.probabilities[rows].argmax(axis=1, keepdims=True)
        own = np.take_along_axis(self.state.contenders[rows], best, axis=1)
        between, some = self._correlations[own[:, 0]], correlations[rows]
        left = some - between * np.take_along_axis(some, own, axis=1)
        squares = (left**2 / np.maximum(1 - between**2, 0.02))[own != np.arange(self.count)]
        typical = np.median(squares) if squares.size else 0
        return float(max(typical * self.evidence.n / _MEDIAN_SQUARE, 1))

    def update(self, n_sweeps: int) -> None:
        for _ in range(n_sweeps):
            z, count = self._z_values(), self.count
            expected = self._rates * self.sizes
            self._model = Parameters(
                self.loadings,
                self._negative,
                self._correlations,
                self._rates,
                self._stray_rate,
                float(np.log(self._none)),
                np.log(self._singles) - expected,
                np.log(self._doubles + 1e-12) - expected - expected[:, None],
            )
            lengths = count + 1, count, count, count, len(z)
            self.totals = Totals(np.zeros((count, count)), *(np.zeros(n) for n in lengths))
            sweep(self.links, self._model, z, self.state, self.totals)
            self.z = np.take_along_axis(z, self.state.contenders, axis=1).astype(float)
            self._refit(self.totals)

    def _refit(self, totals: Totals) -> None:
        probabilities, weights = self.state.probabilities, self.state.weights
        p, sizes, extra = len(weights), self.sizes + 1e-9, _PRIOR_MEMBERS
        doubt = self._summed(np.maximum(probabilities - weights**2, 0))
        response = self.loadings * doubt / (np.sqrt(self.n) * self._lengths)
        self._echoes = np.minimum((1 + self._echoes) * response, 1)
        common = max(totals.products.sum() / (totals.squares.sum() + 1e-9), 0)
        self.loadings = np.maximum(
            (totals.products + extra * common) / (totals.squares + extra), 0.01
        )
        n_negative = (probabilities - weights).sum() / 2
        self._negative = float(np.clip((n_negative + 1) / (sizes.sum() + 2), 1e-3, 0.5))

        singles = totals.counts.diagonal()
        doubles, chance = totals.counts - np.diag(singles), np.outer(sizes, sizes)
        np.fill_diagonal(chance, 0)
        n_doubles = doubles.sum() / 2
        chance *= 2 * (n_doubles + 1) / max(chance.sum(), 1e-9)
        self._none = (totals.unattached.sum() + 1) / p
        shares = singles + extra * singles.sum() / sizes.sum() + 0.1
        self._singles = shares / shares.sum() * (p + 1 - totals.unattached.sum() - n_doubles) / p
        self._doubles = (2 * doubles + chance) / (3 * p)

        within, n_pairs = totals.edges[:-1], sizes**2 - self._summed(probabilities**2)
        degree = within.sum() / sizes.sum()
        self._rates = np.minimum((within + extra * degree) / (n_pairs + extra * sizes) + 1e-9, 1)
        self._stray_rate = float(max(totals.edges[-1] / p**2, _LEAST_STRAY * self.evidence.density))

    def keep(self, kept: Mask) -> None:
        """Dissolve the other modules. Their members find a place at the next update."""
        self.count, state = int(kept.sum()), self.state
        self.loadings, self._echoes = self.loadings[kept], self._echoes[kept]
        self._singles, self._rates = self._singles[kept], self._rates[kept]
        self._doubles = self._doubles[np.ix_(kept, kept)]
        # A dissolved module's place goes to one that the variable does not have yet.
        width, lives = min(N_CONTENDERS, self.count), kept[state.contenders]
        own = np.where(lives, (np.cumsum(kept) - 1)[state.contenders], -1)
        places = np.argsort(~lives, axis=1, kind="stable")[:, :width]
        lives, own = (np.take_along_axis(each, places, axis=1) for each in (lives, own))
        free = np.argsort((own[:, :, None] == np.arange(width)).any(axis=1), axis=1, kind="stable")
        spare = np.take_along_axis(free, np.cumsum(~lives, axis=1) - 1, axis=1)

        def moved(values: Floats, rows: Ints | slice = slice(None)) -> Floats:
            return np.take_along_axis(values, places[rows], axis=1) * lives[rows]

        messages = moved(state.messages, self.links.partners[self.links.reverse])
        self.state = State(
            np.where(lives, own, spare),
            moved(state.probabilities),
            moved(state.weights),
            state.remainders,
            messages,
            0 * messages,
        )

    def unexplained_loadings(self) -> Floats:
        """Return the members' mean correlation with their score, given their neighbours.

        It is what the edges that are too weak to be seen add up to.
        """
        residuals, own, weights = self.evidence.residuals, self.state.contenders, self.state.weights
        products = np.take_along_axis(residuals @ self.scores().T, own, axis=1)
        products -= weights * np.einsum("jr,jr->j", residuals, self.evidence.directions)[:, None]
        totals, sizes = self._summed(weights * products) / self._lengths, self._summed(weights**2)
        common = totals.sum() / (sizes.sum() + 1e-9)
        loadings: Floats = (totals + _PRIOR_MEMBERS * common) / (sizes + _PRIOR_MEMBERS)
        return np.maximum(loadings, 0)

    def expected_rates(self, pairs: Ints, factors: Floats | float = 1.0) -> Floats:
        """Return the rate of edges that the modules give each pair, without its own evidence.

        Each module's part is multiplied by its factor.
        """
        own, rates = self.state.contenders, np.zeros(len(pairs))
        same = own[pairs[:, 0], :, None] == own[pairs[:, 1], None, :]
        chosen = np.flatnonzero(same.any(axis=(1, 2)))
        # The length of each score without the variable, by the law of cosines.
        weights = self.state.weights
        along = weights * self.z / np.sqrt(self.n)
        lengths = np.sqrt(np.maximum(along**2 + self._lengths[own] ** 2 - weights**2, 0)) - along
        scales = np.sqrt(self.n) * (1 + self._echoes[own]) / np.maximum(lengths, 0.3)
        given = self.links, self._model, self.z, self.state, scales, self.evidence.directions
        first, second = (
            without_partner(*given, np.ascontiguousarray(ends, int))
            for ends in (pairs[chosen], pairs[chosen, ::-1])
        )
        first *= (self._rates * factors)[own[pairs[chosen, 0]]]
        rates[chosen] = np.einsum("ka,kab,kb->k", first, same[chosen], second)
        return rates

    def rough_rates(self) -> Floats:
        """Return `expected_rates` of all pairs, with their own evidence left in."""
        probabilities = self.by_module(self.state.probabilities).toarray()
        rates: Floats = (probabilities * self._rates) @ probabilities.T
        return rates

    @property
    def mean_rate(self) -> float:
        p, n_pairs = len(self.z), self.sizes**2 - self._summed(self.state.probabilities**2)
        return float(self._rates @ n_pairs) / max(p * (p - 1), 1) + 1e-300
