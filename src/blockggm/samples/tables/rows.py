"""Rows that are no evidence: gross errors, and copies."""

import numpy as np
import pandas as pd
from scipy import special

from blockggm.numerics.arrays import Floats, Ints, Mask
from blockggm.samples.tables.marginals import CHECK_LEVEL, Marginals

# One or two extreme cells are a heavy tail, which ranks tame. More are a fault of the row.
_WILD_CELLS = 3
# In units of the range from the first to the last decile, which is 2.6 standard deviations.
_WILD_DISTANCE = 2.0
_WILD_GAP = 3.0
_ROWS_FOR_EACH_WILD = 20


def wild_rows(values: Floats, marginals: Marginals) -> Mask:
    """Return the few rows that lie several times as far out as every other row."""
    wild, centres = np.zeros(len(values), bool), marginals.quantile(0.5)
    spreads = marginals.quantile(0.9) - marginals.quantile(0.1)
    spreads[spreads == 0] = np.inf
    reach = np.maximum(marginals.quantile(1) - centres, centres - marginals.quantile(0))
    if np.count_nonzero(reach > _WILD_DISTANCE * spreads) < _WILD_CELLS:
        return wild
    cells = np.nan_to_num(np.abs(values - centres) / spreads, copy=False)
    distances = np.partition(cells, -_WILD_CELLS, axis=1)[:, -_WILD_CELLS]
    farthest = np.argsort(-distances)[: len(values) // _ROWS_FOR_EACH_WILD + 2]
    ranked = distances[farthest]
    gaps = np.flatnonzero(ranked[:-1] > np.maximum(_WILD_GAP * ranked[1:], _WILD_DISTANCE))
    wild[farthest[: gaps.max(initial=-1) + 1]] = True
    return wild


def cell_hashes(values: Floats) -> Ints:
    """Return numbers whose sum over a row, modulo 2⁶⁴, tells it from any other row."""
    # Adding zero makes −0 into 0.
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    salts = pd.util.hash_array(np.arange(values.shape[1]))
    hashes: Ints = pd.util.hash_array((bits ^ salts).ravel()).reshape(values.shape)
    return hashes


def copied_rows(hashes: Ints, groups: Ints) -> Mask:
    """Return the rows that repeat an earlier one of their group, beyond what chance explains.

    Where chance makes rows agree in every variable, it makes more of them agree in all but one.
    So a repeated row with no such near miss is a copy, if there are enough like it.
    """
    keys = hashes.sum(axis=1) + groups.astype(np.uint64)
    _, firsts, patterns, counts = np.unique(keys, True, True, True)
    if len(firsts) == len(keys):
        return np.zeros(len(keys), bool)
    isolated, n_near_misses = counts > 1, 0.0
    for column in hashes.T:
        near = pd.Index(keys[firsts] - column[firsts]).duplicated(keep=False)
        isolated &= ~near
        n_near_misses += np.count_nonzero(near) / hashes.shape[1]
    if not isolated.any() or special.pdtrc(isolated.sum() - 1, n_near_misses) > CHECK_LEVEL:
        return np.zeros(len(keys), bool)
    # The other rows were copied as often, but some of their repeats are real.
    share = np.count_nonzero(isolated) / max(counts[isolated].sum(), 1)
    if np.count_nonzero(counts == 1) > np.count_nonzero(isolated):
        share = 1.0
    kept = np.where(isolated, 1, np.maximum(np.rint(share * counts), 1))
    copies: Mask = pd.Series(patterns).groupby(patterns).cumcount().to_numpy() >= kept[patterns]
    return copies
