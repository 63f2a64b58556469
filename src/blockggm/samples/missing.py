"""Missing values, by the EM algorithm for a Gaussian with a shrunk covariance.

The first model is fitted without the group labels, so it cannot put a difference between groups.
"""

import numpy as np
from scipy import linalg, sparse

from blockggm.numerics.arrays import Floats, Ints, Mask
from blockggm.numerics.memory import require_memory
from blockggm.progress import track
from blockggm.samples.conditioning import condition

_MOST_STEPS = 15
_SETTLED = 5e-3


def expect_missing(centred: Floats, groups: Ints, n_groups: int) -> tuple[Floats, Floats]:
    """Replace each NaN by its expectation. Also return each group's mean covariance about those."""
    missing, (n, size) = np.isnan(centred), centred.shape
    require_memory(
        8.0 * (3 * n_groups + 4) * size**2,
        f"Estimating the missing values of {size:,} columns",
        "Keep fewer variables, or only complete ones",
    )
    values = np.where(missing, 0, centred)
    scale = np.sqrt((values**2).sum(axis=0) / np.maximum(n - missing.sum(axis=0), 1))
    scale[scale == 0] = 1
    values /= scale
    omitted = np.diag(missing.sum(axis=0).astype(float))[None]
    for _ in track(range(_MOST_STEPS), "Estimating missing values"):
        precision = _shrunk_precision(values, omitted.sum(axis=0) / n)
        steps, omitted = condition(values @ precision, missing, precision, groups, n_groups)
        values += steps
        if np.vdot(steps, steps) < _SETTLED**2 * missing.sum():
            break
    omitted = (omitted + omitted.mT) * np.outer(scale, scale / 2)
    return values * scale, omitted / np.maximum(np.bincount(groups, minlength=n_groups), 1)[
        :, None, None
    ]


def expect_given(
    values: Floats, missing: Mask, groups: Ints, precisions: sparse.csr_array
) -> tuple[Floats, Floats, float]:
    """Take one E-step under each group's precision matrix. Also return its squared length."""
    size, expected, omitted, moved = values.shape[1], values.copy(), [], 0.0
    for group in range(precisions.shape[0] // size):
        own, rows = slice(group * size, (group + 1) * size), groups == group
        precision = precisions[own, own]
        gradients = values[rows] @ precision
        steps, spread = condition(
            gradients, missing[rows], precision.toarray(), 0 * groups[rows], 1
        )
        expected[rows] += steps
        omitted.append((spread[0] + spread[0].T) / (2 * rows.sum()))
        moved -= np.vdot(steps, gradients)
    return expected, np.array(omitted), moved


def _shrunk_precision(values: Floats, omitted: Floats) -> Floats:
    """Shrink the covariances by the share of them that is sampling noise, and invert."""
    n, size = values.shape
    covariance = values.T @ values / n
    variances = covariance.diagonal().copy()
    signal = np.vdot(covariance, covariance) - variances @ variances
    squares = values**2
    noise = (np.mean(squares.sum(axis=1) ** 2 - (squares**2).sum(axis=1)) - signal) / (n - 1)
    # The second term guards the regressions, which overfit well before the covariance is noisy.
    shrinkage = min(
        max(noise / signal if signal > 0 else 1, 0.1 * size / (n + size) ** 1.5, 1e-6), 1
    )
    covariance += omitted
    covariance *= 1 - shrinkage
    np.fill_diagonal(covariance, np.maximum(variances + omitted.diagonal(), 1e-6))
    return linalg.inv(covariance, overwrite_a=True, check_finite=False)
