"""Test pairs for conditional independence, given neighbourhoods that the same tests keep right.

If a variable's neighbourhood holds all its true neighbours, any other variable is independent of it
given that neighbourhood. So each pair gets a likelihood-ratio test in the regression of either end.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from blockggm.inference.fdr import q_values, simes
from blockggm.inference.prior import Prior
from blockggm.inference.regressions import Regressions, Regressor
from blockggm.inference.screening import likeliest_pairs
from blockggm.numerics.arrays import Floats, Ints, Mask, adjacency_of
from blockggm.samples.sample import Sample

# A neighbour too weak to report still belongs in the regressions, or its paths would show as edges.
_CONDITIONING_LEVEL = 0.02


@dataclass(frozen=True)
class Evidence:
    """What each of Q groups says of each of K pairs j < l, from the pair's two regressions.

    Attributes
    ----------
    losses : array of shape (Q, 2, K)
        −log of Wilks' Λ. For a table it has the sign of the partial correlation.
    n_regressors : array of shape (2, K)
        The scores that were conditioned on.
    sizes, design_effects : arrays of shape (Q, K)
        The effective numbers of samples, and how much heavy tails then inflate the variance.
    """

    pairs: Ints
    is_neighbour: Mask
    block_size: int
    losses: Floats
    n_regressors: Ints
    sizes: Floats
    design_effects: Floats

    def roots(self) -> tuple[Floats, Floats]:
        """Return each group's root deviance, averaged over both ends, and its freedom."""
        spare = (self.sizes[:, None] - self.n_regressors) / self.design_effects[:, None]
        freedom = np.maximum(spare - self.block_size - 1.5, 0)  # Bartlett's correction
        roots = np.sign(self.losses) * np.sqrt(freedom * np.abs(self.losses))
        return roots.mean(axis=1), freedom.min(axis=1)

    def of(self, chosen: Mask) -> "Evidence":
        return Evidence(
            self.pairs[chosen],
            self.is_neighbour[chosen],
            self.block_size,
            self.losses[..., chosen],
            self.n_regressors[:, chosen],
            self.sizes[:, chosen],
            self.design_effects[:, chosen],
        )


def combined_p_values(roots: Floats, freedom: Floats, block_size: int) -> Floats:
    """Test that no group has the edge. Signed evidence also adds up where the groups agree."""
    n_tests = np.maximum(np.count_nonzero(roots, axis=0), 1)
    in_any: Floats = special.chdtrc(n_tests * block_size**2, (roots**2).sum(axis=0))
    if len(roots) == 1 or block_size > 1:
        return in_any
    stouffer = (np.sqrt(freedom) * roots).sum(axis=0) ** 2 / np.maximum(freedom.sum(axis=0), 1)
    return simes(in_any, special.chdtrc(1, stouffer))


class Neighbourhoods:
    """The regression of every variable on its neighbours in a graph, within each group."""

    def __init__(
        self, sample: Sample, pairs: Ints, regressors: list[Regressor] | None = None
    ) -> None:
        self.sample, self.pairs, self.groups = sample, pairs, sample.by_group()
        self.regressors = regressors or [Regressor(group) for group in self.groups]
        self.graph = adjacency_of(pairs, sample.n_variables)
        self.degrees = np.diff(self.graph.indptr)

    def _fitted(self, queries: sparse.csr_array | None = None) -> list[Regressions]:
        everyone = np.arange(self.sample.n_variables)[:, None]
        return [own.regress(everyone, self.graph, queries) for own in self.regressors]

    def candidates(self, prior: Prior) -> Ints:
        """Return the pairs outside the graph that have the most evidence."""
        shares = self.sample.effective_sizes / self.sample.effective_sizes.sum()
        groups = list(zip(self.regressors, self._fitted(), shares, strict=True))
        return np.column_stack(likeliest_pairs(groups, self.graph, prior))

    def evidence(self, candidates: Ints) -> Evidence:
        """Return that for the graph's own pairs, and for these."""
        p, size = self.sample.n_variables, self.sample.block_size
        queries = adjacency_of(np.concatenate([self.pairs, candidates]), p)
        asking, asked = np.repeat(np.arange(p), np.diff(queries.indptr)), queries.indices
        keys = np.minimum(asking, asked) * p + np.maximum(asking, asked)
        ends = np.argsort(keys, kind="stable").reshape(-1, 2).T
        pairs = np.column_stack([asking[ends[0]], asked[ends[0]]])
        inside = np.isin(keys, self.pairs @ [p, 1])
        fitted = self._fitted(queries)
        losses = np.array([_losses(own, asking, inside)[ends] for own in fitted])
        known = np.array([group.observed_shares(pairs) for group in self.groups])
        # Imputation draws a pair outside the graph towards zero, and follows one inside it.
        shares = np.where(
            inside[ends[0]], known, np.divide(1, known, out=0 * known, where=known > 0)
        )
        sizes = self.sample.effective_sizes[:, None] * shares
        kurtosis = np.array([[group.kurtosis] for group in self.groups])
        n_regressors = size * (self.degrees[asking] - inside)[ends]
        return Evidence(
            pairs, inside[ends[0]], size, losses, n_regressors, sizes, kurtosis + 0 * sizes
        )


def most_neighbours(sample: Sample) -> int:
    """The neighbours of both ends of a pair together must leave a third of the samples spare."""
    return max(int(sample.effective_sizes.max() / (3 * sample.block_size)), 1)


def revised(evidence: Evidence, degrees: Ints, prior: Prior, fdr: float, most: int) -> Ints:
    """Drop the neighbours that have lost their evidence, and add the best significant pairs."""
    pairs, inside, kept = evidence.pairs, evidence.is_neighbour, prior.is_kept(evidence.pairs)
    p_values = combined_p_values(*evidence.roots(), evidence.block_size)
    significant = q_values(p_values, prior.shares(pairs)) <= fdr
    staying = inside & (significant | kept | (p_values < _CONDITIONING_LEVEL))
    vacancies = most - np.bincount(pairs[staying].ravel(), minlength=len(degrees))
    # Strong p-values underflow, so the deviance ranks them.
    order = np.argsort(-(evidence.roots()[0] ** 2).sum(axis=0), kind="stable")
    entering = order[(significant & ~inside)[order]]
    # Pairs that share a variable may stand in for each other, so they enter a few at a time.
    entering = entering[strongest(pairs[entering], np.minimum(2 + degrees // 2, vacancies))]
    staying[entering] = True
    return pairs[staying]


def strongest(ranked: Ints, quotas: Ints) -> Mask:
    """Return which of these pairs, best first, are within the quotas of both their variables."""
    ends = ranked.ravel()
    order = np.argsort(ends, kind="stable")
    ranks = np.empty(len(ends), int)
    ranks[order] = np.arange(len(ends)) - np.searchsorted(ends[order], ends[order])
    within: Mask = (ranks < quotas[ends]).reshape(-1, 2).all(axis=1)
    return within


def _losses(fitted: Regressions, asking: Ints, inside: Mask) -> Floats:
    residual, _, effects, spreads = fitted
    signs = np.where(inside, 1, -1)
    if spreads.shape[1] == 1:
        ratios = (effects**2 / np.abs(spreads * residual[asking])).ravel()
        losses: Floats = signs * np.log1p(np.maximum(signs * ratios, 1e-15 - 1))
        return np.copysign(losses, effects.ravel())
    changed = residual[asking] + signs[:, None, None] * effects.mT @ np.linalg.solve(
        spreads, effects
    )
    return np.abs(np.linalg.slogdet(changed)[1] - np.linalg.slogdet(residual)[1][asking])
