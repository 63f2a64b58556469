"""The exact proximal step that fuses two groups' blocks.

For linear terms g and curvatures h, it minimises
Σ_q [½ Σ h x_q² − g_q·x_q + λ₁ ‖x_q‖] + λ₂ |x₁ − x₂|.
Given the norms t_q of the answer, each block feels a curvature of h + λ₁ / t_q, and their
difference takes a plain shrinking step. So only the norms' sum and the first's share are unknown.

The layer SPARE holds g. Afterwards g_q − h x_q is OWN[q] ± LINK[0], the dual variables of
the three norms, and LINK[1] is zero where the blocks are fused.
"""

from typing import NamedTuple

import numpy as np

from blockggm.numerics.arrays import Floats
from blockggm.numerics.compiled import inner_kernel, keep_small
from blockggm.numerics.small import norm
from blockggm.solvers.glasso.blockwise.penalty import (
    BLOCKS,
    CURVATURE,
    FUSED,
    JOINT,
    LINEAR,
    LINK,
    OWN,
    SPARE,
    Terms,
)
from blockggm.solvers.shrink import shrink_block, soft_threshold

_MOST_SECANTS = 60
_ROUNDING = 1e-13


@inner_kernel
def fuse_two_numbers(pair: Floats, terms: Terms) -> None:
    """The first is above the second, or below it, or they are one number. LINEAR holds g."""
    g, h = (pair[LINEAR, 0, 0], pair[LINEAR, 1, 0]), (pair[CURVATURE, 0, 0], pair[CURVATURE, 1, 0])
    first = second = soft_threshold(g[0] + g[1], 2 * terms.sparsity) / (h[0] + h[1])
    for sign in (-1.0, 1.0):
        one = soft_threshold(g[0] - sign * terms.coupling, terms.sparsity) / h[0]
        other = soft_threshold(g[1] + sign * terms.coupling, terms.sparsity) / h[1]
        if sign * (one - other) > 0:
            first, second = one, other
    pair[BLOCKS, 0, 0], pair[BLOCKS, 1, 0] = first, second


class _Secant(NamedTuple):
    """The search for the root of a rising function."""

    point: float
    low: float
    high: float
    last: float
    last_miss: float


@inner_kernel
def _advance(search: _Secant, miss: float, slope: float, most: float, attempt: int) -> _Secant:
    """Choose the next point, between 0 and `most`. `slope` serves if no secant does."""
    point, low, high, last, last_miss = search
    low, high = (point, high) if miss < 0 else (low, point)
    secant = (miss - last_miss) / (point - last)
    guess = point - miss / (secant if secant > 0 else slope)
    crawling = attempt > 8 and attempt % 2 == 1 and high - low < np.inf
    if crawling or not low <= guess <= high:
        guess = (low + high) / 2
    return _Secant(min(max(guess, 0.0), most), low, high, point, miss)


@inner_kernel
def fuse_two_blocks(pair: Floats, q: int, r: int, terms: Terms, looseness: float) -> None:
    """Start from the norms of the blocks as they are."""
    keep_small()
    first, second = norm(pair[BLOCKS, q]), norm(pair[BLOCKS, r])
    total, share = first + second, first / (first + second) if first + second else 0.5
    if terms.sparsity == 0:
        total, share = 1.0, 0.5
    # A larger penalty leaves the blocks at zero just the same, and an infinite one gives NaN.
    ample = 2 * (norm(pair[SPARE, q]) + norm(pair[SPARE, r])) or 1.0
    terms = Terms(min(terms.sparsity, ample), terms.coupling, terms.kind)
    shares, enough = _Secant(share, -np.inf, np.inf, np.nan, np.nan), _ROUNDING
    for attempt in range(_MOST_SECANTS):
        share = shares.point
        total, first, second = _fit_total(pair, q, r, terms, total, share, looseness)
        enough += abs(second - first) * looseness**2 * (attempt == 0)
        zero = total == 0 and max(first, second) <= 1
        if terms.sparsity == 0 or zero or not abs(second - first) > enough:
            break
        shares = _advance(shares, second - first, 1.0, 1.0, attempt)
        if shares.point == share:
            break
    _finish(pair, q, r, terms, (total * share, total * (1 - share)), (first, second))


@inner_kernel
def _fit_total(
    pair: Floats, q: int, r: int, terms: Terms, total: float, share: float, looseness: float
) -> tuple[float, float, float]:
    """Return the best sum of the norms for this share, and `_try_norms` for it."""
    totals, first_miss = _Secant(total, -np.inf, np.inf, np.nan, np.nan), 0.0
    first = second = 0.0
    for attempt in range(_MOST_SECANTS):
        total = totals.point
        first, second, decline = _try_norms(pair, q, r, terms, total, share)
        mean = np.sqrt(share * first**2 + (1 - share) * second**2)
        # The reciprocal is nearly linear in the total.
        miss = min(1 / mean, 1e9) - 1
        first_miss = first_miss or abs(miss)
        enough = _ROUNDING + looseness**2 * min(first_miss, abs(second - first))
        if terms.sparsity == 0 or not abs(miss) > enough:
            break
        totals = _advance(totals, miss, decline / mean**3, np.inf, attempt)
        if totals.point == total:
            break
    return total, first, second


@inner_kernel
def _try_norms(
    pair: Floats, q: int, r: int, terms: Terms, total: float, share: float
) -> tuple[float, float, float]:
    """Solve at these norms, leaving each block over its supposed norm in OWN.

    Returns the norms of those, which should be 1, and roughly how fast they fall with `total`.
    """
    g, h, own = pair[SPARE], pair[CURVATURE], pair[OWN]
    link, difference, joint = pair[LINK, 0], pair[LINK, 1], pair[JOINT, 0]
    rest, guess = 1 - share, norm(difference)
    for i in range(len(link)):
        one = own[q, i] = 1 / (h[q, i] * total * share + terms.sparsity)
        other = own[r, i] = 1 / (h[r, i] * total * rest + terms.sparsity)
        joint[i] = 1 / (share * one + rest * other)
        link[i] = difference[i] = (share * one * g[q, i] - rest * other * g[r, i]) * joint[i]
    if terms.kind == FUSED:
        shrink_block(difference, joint, terms.coupling, guess, 1e-7)
    else:
        for i in range(len(link)):
            difference[i] = soft_threshold(link[i], terms.coupling) / joint[i]
    first = second = decline = 0.0
    for i in range(len(link)):
        link[i] -= joint[i] * difference[i]
        one, other = own[q, i] * (g[q, i] - link[i]), own[r, i] * (g[r, i] + link[i])
        decline += (share * one) ** 2 * h[q, i] * own[q, i]
        decline += (rest * other) ** 2 * h[r, i] * own[r, i]
        own[q, i], own[r, i] = one, other
        first, second = first + one * one, second + other * other
    return np.sqrt(first), np.sqrt(second), decline


@inner_kernel
def _finish(
    pair: Floats,
    q: int,
    r: int,
    terms: Terms,
    norms: tuple[float, float],
    ratios: tuple[float, float],
) -> None:
    """Write the blocks, and duals that are feasible however well the search has gone."""
    keep_small()
    scales = terms.sparsity / max(ratios[0], 1.0), terms.sparsity / max(ratios[1], 1.0)
    for i in range(pair.shape[2]):
        one, other = pair[OWN, q, i], pair[OWN, r, i]
        pair[BLOCKS, q, i], pair[BLOCKS, r, i] = norms[0] * one, norms[1] * other
        pair[OWN, q, i], pair[OWN, r, i] = scales[0] * one, scales[1] * other
