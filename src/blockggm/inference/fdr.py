"""False discovery rates."""

import numpy as np

from blockggm.numerics.arrays import Floats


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


def simes(first: Floats, second: Floats) -> Floats:
    """Combine two p-values of one hypothesis."""
    return np.minimum(2 * np.minimum(first, second), np.maximum(first, second))
