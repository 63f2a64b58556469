"""Each variable's likeliest new neighbours: those whose residuals correlate most with its own."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from blockggm.inference.prior import Prior
from blockggm.inference.regressions import Regressions, Regressor
from blockggm.numerics.arrays import Floats, Ints, block_norms
from blockggm.numerics.compiled import kernel
from blockggm.numerics.linalg import inverse_roots
from blockggm.numerics.tiles import upper_strips

_PARTNERS = 6


def likeliest_pairs(
    groups: Sequence[tuple[Regressor, Regressions, float]], known: sparse.csr_array, prior: Prior
) -> tuple[Ints, Ints]:
    """Return pairs that are not `known`. Each group comes with its weight."""
    p, size = known.shape[0], groups[0][0].size
    sides = [_whitened(*group) for group in groups]
    best, partners = np.zeros((p, _PARTNERS), np.float32), np.full((p, _PARTNERS), -1)
    for rows, columns in upper_strips(p, size):
        norms = [block_norms(_product(*side, rows, columns), size) for side in sides]
        strip = norms[0] if len(norms) == 1 else np.sqrt(sum(own**2 for own in norms))
        top = rows.start // size
        strip = np.ascontiguousarray(prior.allowed(strip, top), np.float32)
        _keep_largest(
            strip, top, known.indptr.astype(int), known.indices.astype(int), best, partners
        )
    variables, ranks = np.nonzero(partners >= 0)
    return variables, partners[variables, ranks]


def _whitened(
    regressor: Regressor, fitted: Regressions, weight: float
) -> tuple[Floats, sparse.csr_array | None]:
    """Return the residuals or, with no rows, their covariances with the scores, and filters."""
    roots = inverse_roots(fitted.residual_covariances) * weight**0.25
    count = len(roots)
    filters = (
        sparse.bsr_array((roots, np.arange(count), np.arange(count + 1))).tocsr() @ fitted.filters
    )
    if regressor.is_factored:
        return (filters @ regressor.matrix).astype(np.float32), None
    return filters @ regressor.matrix, filters


def _product(half: Floats, filters: sparse.csr_array | None, rows: slice, columns: slice) -> Floats:
    if filters is None:
        return half[rows] @ half[columns].T
    return ((filters[columns] if columns.start else filters) @ half[rows].T).T


@kernel
def _keep_largest(
    strip: Floats, top: int, starts: Ints, known: Ints, best: Floats, partners: Ints
) -> None:
    """Insert the pairs of a strip that starts on the diagonal into each variable's sorted list."""
    last = best.shape[1] - 1
    for a in range(len(strip)):
        for k in range(starts[top + a], starts[top + a + 1]):
            if known[k] > top:
                strip[a, known[k] - top] = 0
        for b in range(a + 1, strip.shape[1]):
            value, j, l = strip[a, b], top + a, top + b
            for _ in range(2 if value > min(best[j, last], best[l, last]) else 0):
                place = last
                if value > best[j, last]:
                    while place and value > best[j, place - 1]:
                        best[j, place], partners[j, place] = (
                            best[j, place - 1],
                            partners[j, place - 1],
                        )
                        place -= 1
                    best[j, place], partners[j, place] = value, l
                j, l = l, j
