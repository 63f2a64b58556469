"""Each variable's likeliest new neighbours: those whose residuals correlate most with its own."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from blockggm.inference.prior import Prior
from blockggm.inference.regressions import Lists, Regressions
from blockggm.numerics.arrays import Floats, Ints, block_norms
from blockggm.numerics.compiled import kernel
from blockggm.numerics.linalg import inverse_roots
from blockggm.numerics.tiles import upper_strips
from blockggm.samples.sample import Sample

_PARTNERS = 6
_RUN = 64


def likeliest_pairs(
    groups: Sequence[tuple[Sample, Regressions, float]], known: Lists, prior: Prior, least: float
) -> Ints:
    """Return pairs that are not `known` and reach the `least` norm. Each group has a weight."""
    p, size = groups[0][0].n_variables, groups[0][0].block_size
    sides = [_whitened(*group) for group in groups]
    best, partners = np.full((_PARTNERS, p), least, np.float32), np.full((_PARTNERS, p), -1)
    for rows, columns in upper_strips(p, size):
        products = [_product(*side, rows, columns) for side in sides]
        strip = products[0]
        if size > 1 or len(products) > 1:
            strip = np.sqrt(sum(block_norms(own, size) ** 2 for own in products), dtype=np.float32)
        top = rows.start // size
        strip = np.ascontiguousarray(prior.allowed(strip, top), np.float32)
        _keep_largest(strip, top, *known, best, partners)
    ranks, variables = np.nonzero(partners >= 0)
    return np.column_stack([variables, partners[ranks, variables]])


def _whitened(
    sample: Sample, fitted: Regressions, weight: float
) -> tuple[Floats, sparse.csr_array | None]:
    """Return the residuals or, with no rows, their covariances with the scores, and filters."""
    variances = np.einsum("jaa->j", sample.diagonal_blocks())[:, None, None]
    # A group with too few samples for a regression has no residuals left.
    floor = 1e-6 * variances * np.eye(sample.block_size)
    roots = inverse_roots(fitted.residual_covariances + floor) * weight**0.25
    count = len(roots)
    scaling = sparse.bsr_array((roots, np.arange(count), np.arange(count + 1))).tocsr()
    filters = scaling @ fitted.filters()
    if (factor := sample.factor) is not None:
        return filters.astype(np.float32) @ np.ascontiguousarray(factor.T, np.float32), None
    return filters @ sample.covariance, filters


def _product(half: Floats, filters: sparse.csr_array | None, rows: slice, columns: slice) -> Floats:
    if filters is None:
        return half[rows] @ half[columns].T
    product: Floats = (filters[columns] if columns.start else filters) @ half[rows].T
    return product.T


@kernel
def _keep_largest(
    strip: Floats, top: int, starts: Ints, known: Ints, best: Floats, partners: Ints
) -> None:
    """Insert the pairs of a strip that starts on the diagonal into each variable's sorted list."""
    floors = best[-1, top:]
    for a in range(len(strip)):
        row = strip[a]
        for k in range(starts[top + a], starts[top + a + 1]):
            if known[k] > top:
                row[known[k] - top] = 0
        for first in range(a + 1, len(row), _RUN):
            run, others, n_above = row[first : first + _RUN], floors[first:], 0
            for b in range(len(run)):  # Nearly always none, and this loop is vectorised.
                n_above += abs(run[b]) > min(floors[a], others[b])
            for b in range(2 * len(run) if n_above else 0):
                value, j, l = abs(run[b // 2]), top + a, top + first + b // 2
                j, l, place = (l, j, _PARTNERS) if b % 2 else (j, l, _PARTNERS)
                while place and value > best[place - 1, j]:
                    place -= 1
                    if place + 1 < _PARTNERS:
                        best[place + 1, j] = best[place, j]
                        partners[place + 1, j] = partners[place, j]
                    best[place, j], partners[place, j] = value, l
