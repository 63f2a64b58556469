"""The exact proximal step that fuses one number from each of many groups.

It minimises Σ_q [½ h x_q² − g_q x_q + λ₁ |x_q|] + λ₂ Σ_{q<r} |x_q − x_r|. In falling order, number
i of Q feels a fixed force of λ₂ (2i + 1 − Q) from the others. A run of numbers is tried at one
common value, and is split where its leading or its trailing members pull away hardest. Such splits
are final: this is the decomposition algorithm for submodular penalties.
"""

from blockggm.numerics.arrays import Floats
from blockggm.numerics.compiled import ZERO, inner_kernel, keep_small
from blockggm.solvers.glasso.blockwise.penalty import (
    BEFORE,
    BLOCKS,
    CURVATURE,
    LINEAR,
    LINK,
    SPARE,
    Terms,
)
from blockggm.solvers.shrink import soft_threshold

# By place in the order: the group, its pull, and where the run that starts there ends.
_GROUP, _PULL, _END = BEFORE, SPARE, LINK


@inner_kernel
def fuse_many_numbers(pair: Floats, terms: Terms) -> None:
    keep_small()
    count, first = pair.shape[1], ZERO
    for i in range(count):
        pair[_GROUP, i, 0], pair[_END, i, 0] = i, count
    while first < count:
        end, linear, curvature = int(pair[_END, first, 0]), 0.0, 0.0
        for i in range(first, end):
            q = int(pair[_GROUP, i, 0])
            linear, curvature = linear + pair[LINEAR, q, 0], curvature + pair[CURVATURE, q, 0]
        linear += terms.coupling * (end - first) * (first + end - count)
        value = soft_threshold(linear, (end - first) * terms.sparsity) / curvature
        _sort_by_pull(pair, first, end, value)
        split = _best_split(pair, first, end, value, terms)
        if split:
            pair[_END, first, 0], pair[_END, split, 0] = split, end
            continue
        for i in range(first, end):
            pair[BLOCKS, int(pair[_GROUP, i, 0]), 0] = value
        first = end


@inner_kernel
def _sort_by_pull(pair: Floats, first: int, end: int, value: float) -> None:
    keep_small()
    for i in range(first, end):
        q = int(pair[_GROUP, i, 0])
        pull, place = pair[LINEAR, q, 0] - pair[CURVATURE, q, 0] * value, i
        while place > first and pair[_PULL, place - 1, 0] < pull:
            pair[_PULL, place, 0] = pair[_PULL, place - 1, 0]
            pair[_GROUP, place, 0] = pair[_GROUP, place - 1, 0]
            place -= 1
        pair[_PULL, place, 0], pair[_GROUP, place, 0] = pull, q


@inner_kernel
def _best_split(pair: Floats, first: int, end: int, value: float, terms: Terms) -> int:
    """Return the place that starts the lower part, or 0 if the run holds together."""
    keep_small()
    count, best, split, rising, falling = pair.shape[1], 0.0, 0, 0.0, 0.0
    for top in range(first, end - 1):
        bottom = first + end - 1 - top
        rising += pair[_PULL, top, 0] + terms.coupling * (2 * top + 1 - count)
        rising -= terms.sparsity if value >= 0 else -terms.sparsity
        falling -= pair[_PULL, bottom, 0] + terms.coupling * (2 * bottom + 1 - count)
        falling -= terms.sparsity if value <= 0 else -terms.sparsity
        if rising > best:
            best, split = rising, top + 1
        if falling > best:
            best, split = falling, bottom
    return split
