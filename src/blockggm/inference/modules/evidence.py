"""What the data says about modules: each variable's direction, and the pairs that may be edges."""

from dataclasses import dataclass
from math import comb
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from blockggm.inference.neighbourhoods import Neighbourhoods, combined_p_values
from blockggm.inference.regressions import Lists
from blockggm.numerics.arrays import Floats, Ints, adjacency_of
from blockggm.samples.sample import Sample

_LEAST_ODDS, _MOST_ODDS = 0.1, 1e6


class Links(NamedTuple):
    """Each pair, listed under both its ends. `reverse` is where the other end lists it.

    `ratios` are the likelihood ratios of an edge to none.
    """

    starts: Ints
    partners: Ints
    reverse: Ints
    ratios: Floats


@dataclass(frozen=True)
class ModuleEvidence:
    """The evidence of a sample that is worth `n` independent ones.

    Attributes
    ----------
    directions, residuals : arrays of shape (p, r)
        Unit vectors whose inner products are the variables' correlations, and those of what their
        neighbours leave unexplained.
    axes : array of shape (p, M)
        What turns a variable's scores into the one, of unit variance, that stands for it.
    pairs, odds, signs : arrays with a row for each pair
        The odds that it is an edge, if nothing were known of modules, and the edge's sign.
    """

    directions: Floats
    residuals: Floats
    axes: Floats
    n: float
    pairs: Ints
    odds: Floats
    signs: Floats

    @classmethod
    def of(cls, around: Neighbourhoods) -> Self:
        sample, evidence = around.sample, around.evidence(slice(None))
        roots, freedom = evidence.roots()
        p_values = combined_p_values(roots, freedom, sample.edge_freedom)
        directions, residuals, axes = _directions(around)
        n_pairs, odds = comb(sample.n_variables, 2), np.zeros(len(p_values))
        if sample.is_signed:
            signs = np.sign(roots[0])
            for sign in (-1, 1):
                odds[signs == sign] = _edge_odds(p_values[signs == sign], n_pairs / 2)
        else:
            odds[:] = _edge_odds(p_values, n_pairs)
            signs = np.sign(np.einsum("kr,kr->k", *directions[evidence.pairs.T]))
        kept, n = odds > _LEAST_ODDS, float(sample.effective_sizes.sum() / sample.kurtosis)
        return cls(directions, residuals, axes, n, evidence.pairs[kept], odds[kept], signs[kept])

    @property
    def n_variables(self) -> int:
        return len(self.directions)

    @property
    def density(self) -> float:
        """The share of all pairs that show as edges."""
        return float((self.odds / (1 + self.odds)).sum() + 1e-3) / max(comb(self.n_variables, 2), 1)

    def links(self) -> Links:
        ends = self.pairs.ravel()
        order = np.argsort(ends, kind="stable")
        starts = np.append(0, np.bincount(ends, minlength=self.n_variables).cumsum())
        reverse = np.argsort(order)[order ^ 1]
        return Links(starts, ends[order ^ 1], reverse, self.odds[order // 2] / self.density)

    def graph(self) -> sparse.csr_array:
        """Return each pair's probability of being an edge, with the edge's sign."""
        entries = (self.signs * self.odds / (1 + self.odds)).astype(np.float32)
        upper = sparse.csr_array((entries, tuple(self.pairs.T)), 2 * (self.n_variables,))
        return sparse.csr_array(upper + upper.T)


def _edge_odds(p_values: Floats, n_pairs: float) -> Floats:
    """Return the odds of the local false discovery rate, for the least of `n_pairs` p-values.

    Their density is Grenander's estimate, and nearly all pairs are taken to be null.
    """
    from scipy.optimize import isotonic_regression

    order, odds = np.argsort(p_values, kind="stable"), np.zeros(len(p_values))
    if len(order):
        rates = isotonic_regression(n_pairs * np.diff(p_values[order], prepend=0)).x
        odds[order] = 1 / np.maximum(rates, 1 / _MOST_ODDS) - 1
    return odds


def _directions(around: Neighbourhoods) -> tuple[Floats, Floats, Floats]:
    """Return the directions, the residuals and the axes. A curve stands in by its first score."""
    sample = around.sample
    p, size = sample.n_variables, sample.block_size
    variances, vectors = np.linalg.eigh(sample.diagonal_blocks())
    axes = vectors[:, :, -1] / np.sqrt(variances[:, -1:])
    leading = sparse.csr_array((axes.ravel(), np.arange(p * size), size * np.arange(p + 1)))
    neighbours = Lists.of(adjacency_of(around.pairs, p))
    filters = around.regressors[0].regress(np.arange(p)[:, None], neighbours).filters()
    root = _root(sample)
    directions, residuals = (own.astype(np.float32) @ root for own in (leading, leading @ filters))
    return unit_rows(directions), unit_rows(residuals), axes


def _root(sample: Sample) -> Floats:
    """Return a matrix with a row for each score, whose Gram matrix is a multiple of theirs."""
    if sample.has_rows and sample.n_samples <= sample.n_variables * sample.block_size:
        return np.ascontiguousarray(sample.rows.values.T, np.float32)
    scale = np.sqrt(sample.covariance.diagonal()) + 1e-150
    lower, pivots, rank, _ = lapack.dpstrf(sample.covariance / scale / scale[:, None], lower=True)
    return np.asarray(np.tril(lower)[np.argsort(pivots), :rank] * scale[:, None], np.float32)


def unit_rows(matrix: Floats) -> Floats:
    matrix /= np.sqrt(np.einsum("jr,jr->j", matrix, matrix))[:, None] + 1e-30
    return matrix
