"""False discovery rates."""

import numpy as np
from scipy import special

from blockggm.numerics.arrays import Floats, Ints, Mask


def q_values(p_values: Floats, shares: Floats | float) -> Floats:
    """Return Benjamini and Hochberg's adjusted p-values, for some hypotheses of a larger family.

    The `shares` of the whole family sum to 1. The hypotheses that are left out count as p = 1.
    """
    # SciPy's function takes neither weights nor a larger family.
    weighted = np.divide(p_values, shares, out=np.full(len(p_values), np.inf), where=shares > 0)
    order = np.argsort(weighted, kind="stable")
    ranked = weighted[order] / np.arange(1, len(order) + 1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum.accumulate(ranked[::-1])[::-1]
    return np.minimum(adjusted, 1)


def simes(*p_values: Floats) -> Floats:
    """Combine several p-values of one hypothesis."""
    factors = len(p_values) / np.arange(1, len(p_values) + 1)
    combined: Floats = (np.sort(p_values, axis=0) * factors[:, None]).min(axis=0)
    return combined


def discoveries(p_values: Floats, shares: Floats | float, fdr: float) -> Mask:
    """Return where `q_values` are at most `fdr`, sorting only those that can be."""
    possible = p_values <= fdr * shares * len(p_values)
    own = np.broadcast_to(shares, possible.shape)[possible]
    possible[possible] = q_values(p_values[possible], own) <= fdr
    return possible


def chi_square_tail(freedom: Ints | Floats | float, statistics: Floats) -> Floats:
    # For one degree of freedom the error function is twenty times as fast.
    if np.all(freedom == 1):
        return special.erfc(np.sqrt(statistics / 2))
    return special.chdtrc(freedom, statistics)


def chi_square_surprise(freedom: int, statistics: Floats) -> Floats:
    """Return −log of the tail, continued by its slope where that would underflow."""
    largest = 1000.0 + freedom
    tails = chi_square_tail(freedom, np.minimum(statistics, largest, dtype=float))
    surprises: Floats = np.maximum(statistics - largest, 0) / 2 - np.log(tails)
    return surprises
