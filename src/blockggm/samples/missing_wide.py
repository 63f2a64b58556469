"""Scattered missing values in a wide table, without any p × p matrix.

If two variables are seldom missing together, what imputation omits from their covariance is
negligible, and only the variances need making up.
"""

import numpy as np
from scipy import linalg, sparse

from blockggm.numerics.arrays import Floats, Ints, Mask

# Up to here the dense algorithm takes seconds.
_FEWEST_COLUMNS = 1500
# The mean share of the rows that lack both of two variables, as with 5% missing by chance.
_MOST_TOGETHER = 0.05**2
_RIDGES = 10.0 ** np.arange(-2, 3)
_PASSES = 4


def is_scattered(missing: Mask) -> bool:
    n, p = missing.shape
    is_wide = p > _FEWEST_COLUMNS and 2 * n <= p
    return is_wide and bool(np.mean(missing.mean(axis=1) ** 2) <= _MOST_TOGETHER)


def expect_from_rows(centred: Floats, groups: Ints) -> tuple[Floats, Floats]:
    """Replace each NaN by a ridge regression of its row on the others.

    Also return each group's mean variance about those expectations.
    """
    missing, n = np.isnan(centred), len(centred)
    values, counts = np.where(missing, 0, centred), np.maximum(n - missing.sum(axis=0), 1)
    scale = np.sqrt(np.einsum("nj,nj->j", values, values) / counts)
    scale[scale == 0] = 1
    unit = (values / scale).astype(np.float32)
    gram = (unit @ unit.T).astype(float) / unit.shape[1]
    # A centred row is minus the sum of the others, which says nothing of a value that it lacks.
    gram += (groups[:, None] == groups) / np.bincount(groups)[groups]
    spectrum, axes = linalg.eigh(gram)
    inverses = (axes / (spectrum + ridge) @ axes.T for ridge in _RIDGES)
    filters = (inverse / inverse.diagonal()[:, None] for inverse in inverses)
    best = min(filters, key=lambda own: np.vdot(own @ gram, own))
    residuals = best.astype(np.float32) @ unit
    rows, columns = np.nonzero(missing)
    values[rows, columns] = -residuals[rows, columns] * scale[columns]
    residuals[rows, columns] = 0
    variances = np.einsum("nj,nj->j", residuals, residuals) / counts * scale**2
    return values, _omitted(rows, columns, variances[columns], groups, values.shape[1])


def expect_from_neighbours(
    values: Floats, missing: Mask, groups: Ints, precisions: sparse.csr_array
) -> tuple[Floats, Floats, float]:
    """Take an E-step under each group's precision matrix, which need not be symmetric.

    Also return the omitted variances, and the step's squared length in conditional deviations.
    """
    (rows, columns), p = np.nonzero(missing), values.shape[1]
    places = groups[rows] * p + columns
    own, variances = precisions[places], 1 / precisions.diagonal()[places]
    sources = np.repeat(rows, np.diff(own.indptr)), own.indices % p
    expected = values.copy()
    # More than one pass matters only where neighbours are missing together.
    for _ in range(_PASSES):
        gradients = np.add.reduceat(own.data * expected[sources], own.indptr[:-1])
        expected[rows, columns] -= variances * gradients
    moved = float((expected[rows, columns] - values[rows, columns]) ** 2 @ (1 / variances))
    return expected, _omitted(rows, columns, variances, groups, p), moved


def _omitted(rows: Ints, columns: Ints, variances: Floats, groups: Ints, p: int) -> Floats:
    sizes = np.maximum(np.bincount(groups), 1)
    sums = np.bincount(groups[rows] * p + columns, variances, len(sizes) * p)
    return sums.reshape(-1, p) / sizes[:, None]
