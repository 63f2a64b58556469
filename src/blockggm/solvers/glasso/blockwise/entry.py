"""The penalty at which a pair stops being zero."""

import numpy as np

from blockggm.numerics.arrays import Floats
from blockggm.numerics.compiled import inner_kernel, keep_small, kernel
from blockggm.solvers.glasso.blockwise.groups import Groups, dimensions
from blockggm.solvers.glasso.blockwise.pairs import clear, excess_bound, load_offsets, new_workspace
from blockggm.solvers.glasso.blockwise.penalty import BLOCKS, LINEAR, Terms, penalty_value
from blockggm.solvers.glasso.blockwise.proximal import shrink_pair

_MOST_STEPS = 30


@kernel
def entry_penalties(
    groups: Groups, fixed: Terms, growing: Terms, accuracy: float, least: float
) -> Floats:
    """Return for each block the least t at which the penalty `fixed` + t `growing` keeps it zero.

    `groups` holds any rows and columns of W − S in place of the covariances. Values below `least`
    are not resolved, and come back as that.
    """
    keep_small()
    _, size = dimensions(groups)
    offsets, (pair, duals) = groups.covariances, new_workspace(groups)
    entries = np.full((offsets.shape[1] // size, offsets.shape[2] // size), least)
    for j in range(entries.shape[0]):
        for l in range(entries.shape[1]):
            if not excess_bound(offsets, groups, j, l, _terms_at(least, fixed, growing)):
                continue
            # Dinkelbach's method: any x gives a lower bound, and the proximal step a better x.
            for step in range(_MOST_STEPS):
                t = entries[j, l]
                load_offsets(pair, offsets, groups, j, l)
                if step == 0:
                    clear(duals, groups)
                shrink_pair(pair, duals, groups, _terms_at(t, fixed, growing), np.sqrt(accuracy))
                bound = _lower_bound(pair, fixed, growing)
                entries[j, l] = bound if bound > t else t
                if not bound > t * (1 + accuracy):
                    break
    return entries


@inner_kernel
def _terms_at(t: float, fixed: Terms, growing: Terms) -> Terms:
    sparsity = fixed.sparsity + t * growing.sparsity
    return Terms(sparsity, fixed.coupling + t * growing.coupling, fixed.kind)


@inner_kernel
def _lower_bound(pair: Floats, fixed: Terms, growing: Terms) -> float:
    """Return the t at which the blocks gain just what they cost, or NaN if they are zero."""
    keep_small()
    gain = 0.0
    for q in range(pair.shape[1]):
        for i in range(pair.shape[2]):
            gain += pair[LINEAR, q, i] * pair[BLOCKS, q, i]
    return (gain - penalty_value(pair[BLOCKS], fixed)) / penalty_value(pair[BLOCKS], growing)
