"""Variables that can have no edge of their own: rare ones, and totals of others."""

import numpy as np
from scipy import linalg

from blockggm.numerics.arrays import Floats, Ints, Mask
from blockggm.samples.tables.marginals import Marginals

# The self-normalised z of a pair is at most the root of the samples that carry it.
_FEWEST_CARRIERS = 10
# The share of a total's variance that the rounding of its digits may leave unexplained.
_ROUNDING = 1e-4
_SPARE_ROWS = 10
_MOST_SEARCHED = 1000


def rare_variables(marginals: Marginals) -> Mask:
    """Return the variables that have one value in all but a few samples."""
    return are_few(marginals.counts - marginals.n_commonest, marginals.counts)


def are_few(n_carriers: Ints, n_samples: Ints | int) -> Mask:
    few: Mask = n_carriers < np.minimum(n_samples / 5, _FEWEST_CARRIERS)
    return few


def totals(values: Floats) -> Mask:
    """Return variables that are linear in the others. The rows must be distinct."""
    complete = values[~np.isnan(values.sum(axis=1))]
    n, p = complete.shape
    if p > _MOST_SEARCHED or n < p + _SPARE_ROWS:
        return _grand_totals(np.nan_to_num(values) if n < len(values) else values)
    found = np.zeros(p, bool)
    # A few rows rule out nearly every table, at little cost.
    if not _relations(complete[:: max(n // (2 * p + _SPARE_ROWS), 1)]).size:
        return found
    relations = _relations(complete)
    # A table of low rank throughout has no variable to blame.
    if 0 < 2 * len(relations) <= p:
        # A total varies more than its parts, and so has the largest standardised coefficient.
        found[linalg.qr(relations, mode="r", pivoting=True)[1][: len(relations)]] = True
    return found


def _relations(values: Floats) -> Floats:
    """Return an orthonormal row for each combination of standardised variables that is constant."""
    (n, p), centred = values.shape, values - values.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    centred /= np.where(lengths > 0, lengths, 1)
    correlations = centred.T @ centred
    np.fill_diagonal(correlations, 1)
    # Sampling alone shrinks the least eigenvalue by about this factor.
    least = _ROUNDING * (1 - np.sqrt(p / n)) ** 2
    if not linalg.lapack.dpotrf(correlations - least * np.eye(p))[1]:
        return np.zeros((0, p))
    axes: Floats = linalg.eigh(correlations, subset_by_value=(-np.inf, least))[1]
    return axes.T


def _grand_totals(values: Floats) -> Mask:
    """Return the sums and means of all the other variables, which one pass finds."""
    centred = values - values.mean(axis=0)
    sums = centred.sum(axis=1)
    squares, products = np.einsum("np,np->p", centred, centred), sums @ centred
    # Each variable is compared with the sum of the rest.
    rest = sums @ sums - 2 * products + squares
    found: Mask = (products - squares) > np.sqrt((1 - _ROUNDING) * squares * np.abs(rest))
    found &= len(values) >= _SPARE_ROWS and values.shape[1] > 2
    return found
