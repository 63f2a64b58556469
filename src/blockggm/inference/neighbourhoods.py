"""Test pairs for conditional independence, given neighbourhoods that the same tests keep right.

If a variable's neighbourhood holds all its true neighbours, any other variable is independent of it
given that neighbourhood. So each pair gets a likelihood-ratio test in the regression of either end.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from blockggm.inference.fdr import chi_square_tail, discoveries, simes
from blockggm.inference.prior import Prior
from blockggm.inference.regressions import Lists, Regressions, Regressor
from blockggm.inference.screening import likeliest_pairs
from blockggm.numerics.arrays import Floats, Ints, Mask, distinct
from blockggm.samples.sample import Sample

# A neighbour too weak to report still belongs in the regressions, or its paths would show as edges.
CONDITIONING_LEVEL = 0.02
# A pair stays a candidate if its p-value has come within this factor of significance.
_NEAR = 20
_MOST_ROUNDS = 100
MOST_ENTRIES = 3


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


def combined_p_values(roots: Floats, freedom: Floats, edge_freedom: int) -> Floats:
    """Test that no group has the edge. Signed evidence also adds up where the groups agree."""
    n_tests = np.maximum(np.count_nonzero(roots, axis=0), 1)
    in_any = chi_square_tail(n_tests * edge_freedom, (roots**2).sum(axis=0))
    if len(roots) == 1 or edge_freedom > 1:
        return in_any
    stouffer = (np.sqrt(freedom) * roots).sum(axis=0) ** 2 / np.maximum(freedom.sum(axis=0), 1)
    return simes(in_any, chi_square_tail(1, stouffer))


class Neighbourhoods:
    """Stepwise selection of a graph among candidate pairs, by every variable's regression on its
    neighbours within each group. A step redoes only the regressions that it changed."""

    def __init__(self, sample: Sample, prior: Prior, fdr: float, candidates: Ints) -> None:
        self.prior, self.fdr, self._p = prior, fdr, sample.n_variables
        # The neighbours of both ends of a pair together must leave a third of the samples spare.
        self.most = max(int(sample.effective_sizes.max() / (3 * sample.block_size)), 1)
        self._consider(candidates, prior.kept, prior.kept)
        self.use(sample)

    def use(self, sample: Sample) -> None:
        self.sample, self.groups = sample, sample.by_group()
        self.regressors = [Regressor(group) for group in self.groups]

    def reweigh(self, prior: Prior, fdr: float) -> None:
        """Keep the graph and the candidates, to be settled under another prior."""
        self.prior, self.fdr = prior, fdr
        self._consider(self._pairs, self.pairs, self.promising)

    def _consider(self, candidates: Ints, neighbours: Ints, promising: Ints) -> None:
        def keys_of(pairs: Ints) -> Ints:
            keys: Ints = np.minimum(*pairs.T) * self._p + np.maximum(*pairs.T)
            return keys

        keys = distinct(keys_of(np.concatenate([candidates, promising]).astype(int)))
        self._pairs = np.column_stack(np.divmod(keys, self._p))
        self._inside, self._near = np.zeros((2, len(keys)), bool)
        self._inside[np.searchsorted(keys, keys_of(neighbours))] = True
        self._near[np.searchsorted(keys, keys_of(promising))] = True
        self._shares, self._kept = self.prior.shares(self._pairs), self.prior.is_kept(self._pairs)
        # Each pair is listed under both of its ends.
        self._listed, self._end = np.divmod(np.argsort(self._pairs.ravel(), kind="stable"), 2)
        self._asking = self._pairs[self._listed, self._end]
        self._asked = self._pairs[self._listed, 1 - self._end]
        self._p_values, self._deviances = np.ones((2, len(keys)))

    @property
    def pairs(self) -> Ints:
        return self._pairs[self._inside]

    @property
    def promising(self) -> Ints:
        return self._pairs[self._near | self._inside]

    @property
    def degrees(self) -> Ints:
        return np.bincount(self.pairs.ravel(), minlength=self._p)

    def _lists(self, entries: Ints, variables: Ints) -> Lists:
        counts = np.bincount(self._asking[entries], minlength=self._p)
        return Lists.counted(counts[variables], self._asked[entries])

    def precision_rows(self) -> sparse.csr_array:
        """Return a table's precision matrices, along the diagonal of one, as the regressions of
        single variables give their rows."""
        everyone = np.arange(self._p)
        neighbours = self._lists(np.flatnonzero(self._inside[self._listed]), everyone)
        fitted = (own.regress(everyone[:, None], neighbours) for own in self.regressors)
        rows = [own.filters() * (1 / own.residual_covariances[:, 0]) for own in fitted]
        return sparse.csr_array(sparse.block_diag(rows))

    def screen(self) -> None:
        """Replace the candidates that never came near to significance by the likeliest others."""
        everyone, sizes = np.arange(self._p), self.sample.effective_sizes
        inside, near = (np.flatnonzero(own[self._listed]) for own in (self._inside, self._near))
        neighbours = self._lists(inside, everyone)
        fitted = [own.regress(everyone[:, None], neighbours) for own in self.regressors]
        groups = list(zip(self.groups, fitted, sizes / sizes.sum(), strict=True))
        least = special.chdtri(self.sample.edge_freedom, CONDITIONING_LEVEL) / (4 * sizes.sum())
        found = likeliest_pairs(groups, self._lists(near, everyone), self.prior, np.sqrt(least))
        self._consider(found, self.pairs, self.promising)

    def settle(self) -> int:
        """Take steps until the tests agree with the graph. Return how many pairs that changed."""
        first, n_entries = self._inside.copy(), np.zeros(len(self._pairs), int)
        self._losses = np.zeros((len(self.groups), 2, len(self._pairs)))
        self._observed = np.array([group.observed_shares(self._pairs) for group in self.groups])
        self._stale = np.ones(self._p, bool)
        for _ in range(_MOST_ROUNDS):
            self._retest()
            # A pair that keeps entering and leaving would make a cycle.
            changing = self._step(n_entries < MOST_ENTRIES)
            if not len(changing):
                break
            self._inside[changing] ^= True
            n_entries[changing] += self._inside[changing]
            self._stale[self._pairs[changing]] = True
        self._retest()
        return int(np.count_nonzero(first != self._inside))

    def _retest(self) -> None:
        variables, entries = np.flatnonzero(self._stale), np.flatnonzero(self._stale[self._asking])
        if not len(entries):
            return
        listed, inside = self._listed[entries], self._inside[self._listed[entries]]
        asking = np.cumsum(self._stale)[self._asking[entries]] - 1
        lists = self._lists(entries[inside], variables), self._lists(entries, variables)
        for losses, regressor in zip(self._losses, self.regressors, strict=True):
            fitted = regressor.regress(variables[:, None], *lists)
            losses[self._end[entries], listed] = _losses(fitted, asking, inside)
        changed = distinct(listed)
        roots, freedom = self.evidence(changed).roots()
        self._p_values[changed] = combined_p_values(roots, freedom, self.sample.edge_freedom)
        self._deviances[changed] = (roots**2).sum(axis=0)
        self._stale[:] = False

    def evidence(self, chosen: Ints | Mask | slice) -> Evidence:
        pairs, inside, known = self._pairs[chosen], self._inside[chosen], self._observed[:, chosen]
        # Imputation draws a pair outside the graph towards zero, and follows one inside it.
        shares = np.divide(1, known, out=known, where=~inside & (known > 0))
        sizes, size = self.sample.effective_sizes[:, None] * shares, self.sample.block_size
        kurtosis = np.array([[group.kurtosis] for group in self.groups]) + 0 * sizes
        n_regressors = size * (self.degrees[pairs.T] - inside)
        return Evidence(pairs, size, self._losses[..., chosen], n_regressors, sizes, kurtosis)

    def significant(self) -> Evidence:
        """Return the evidence for the neighbours that pass the test, or that the prior keeps."""
        passing = discoveries(self._p_values, self._shares, self.fdr)
        return self.evidence(self._inside & (passing | self._kept))

    def _step(self, may_enter: Mask) -> Ints:
        """Return neighbours that have lost their evidence, and the best other significant pairs."""
        p_values, inside, degrees = self._p_values, self._inside, self.degrees
        passing = discoveries(p_values, self._shares, self.fdr)
        self._near |= inside | (p_values <= _NEAR * self.fdr * self._shares * (passing.sum() + 1))
        leaving = np.flatnonzero(inside & ~passing & ~self._kept & (p_values >= CONDITIONING_LEVEL))
        entering = np.flatnonzero(passing & ~inside & may_enter)
        # Pairs that share a variable may stand in for each other, so they move a few at a time.
        leaving = leaving[np.argsort(self._deviances[leaving], kind="stable")]
        leaving = leaving[strongest(self._pairs[leaving], 1 + degrees // 8)]
        entering = entering[(degrees < self.most)[self._pairs[entering]].all(axis=1)]
        entering = entering[np.argsort(-self._deviances[entering], kind="stable")]
        quotas = np.minimum(2 + degrees // 2, self.most - degrees)
        return np.concatenate([leaving, entering[strongest(self._pairs[entering], quotas)]])


def strongest(ranked: Ints, quotas: Ints) -> Mask:
    """Return which of these pairs, best first, are within the quotas of both their variables."""
    ends = ranked.ravel()
    order = np.argsort(ends, kind="stable")
    ranks = np.empty(len(ends), int)
    ranks[order] = np.arange(len(ends)) - np.searchsorted(ends[order], ends[order])
    within: Mask = ranks < quotas[ends]
    return within[::2] & within[1::2]


def _losses(fitted: Regressions, asking: Ints, inside: Mask) -> Floats:
    residual, effects, spreads = fitted[:3]
    signs = np.where(inside, 1, -1)
    if spreads.shape[1] == 1:
        ratios = (effects**2 / np.abs(spreads * residual[asking])).ravel()
        losses: Floats = signs * np.log1p(np.maximum(signs * ratios, 1e-15 - 1))
        return np.copysign(losses, effects.ravel())
    changed = residual[asking] + signs[:, None, None] * effects.mT @ np.linalg.solve(
        spreads, effects
    )
    before, after = np.linalg.slogdet(residual)[1][asking], np.linalg.slogdet(changed)[1]
    sizes: Floats = np.abs(after - before)
    return sizes
