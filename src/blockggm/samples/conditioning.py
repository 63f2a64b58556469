"""What a Gaussian expects of the entries that its samples lack."""

import numpy as np
from scipy import linalg

from blockggm.numerics.arrays import Floats, Ints, Mask
from blockggm.numerics.compiled import kernel
from blockggm.numerics.small import gather, gather_workspace, invert

# LAPACK is faster on larger matrices.
_MOST_BY_HAND = 250


def condition(
    gradients: Floats, missing: Mask, precision: Floats, groups: Ints, n_groups: int
) -> tuple[Floats, Floats]:
    """Return the change that takes each missing entry to its expectation given the rest of its row.

    `gradients` is the rows, filled with anything, times `precision`. Also returns, for each
    group, the sum of its rows' covariances about their expectations.
    """
    steps, omitted = np.zeros(gradients.shape), np.zeros((n_groups, *precision.shape))
    arrays = (
        np.ascontiguousarray(gradients),
        np.ascontiguousarray(missing),
        np.ascontiguousarray(precision),
    )
    left = _condition_small(
        steps, omitted, *arrays, groups.astype(int), gather_workspace(_MOST_BY_HAND)
    )
    for row in np.flatnonzero(left):
        among = np.ix_(missing[row], missing[row])
        spread = linalg.inv(precision[among], overwrite_a=True, check_finite=False)
        steps[row, missing[row]] = -spread @ gradients[row, missing[row]]
        omitted[groups[row]][among] += spread
    return steps, omitted


@kernel
def _condition_small(
    steps: Floats,
    omitted: Floats,
    gradients: Floats,
    missing: Mask,
    precision: Floats,
    groups: Ints,
    workspace: Floats,
) -> Mask:
    """Return which rows are left, as too large or too ill-conditioned."""
    left, columns = np.ones(len(gradients), np.bool_), np.empty(gradients.shape[1], np.uint64)
    for row in range(len(gradients)):
        count = 0
        for i in range(len(columns)):
            columns[count] = i
            count += missing[row, i]
        if count > _MOST_BY_HAND:
            continue
        spread = gather(workspace, precision, columns[:count])
        left[row] = not invert(spread, count)
        for a in range(0 if left[row] else count):
            step = 0.0
            for b in range(count):
                step -= spread[a, b] * gradients[row, columns[b]]
                omitted[groups[row], columns[a], columns[b]] += spread[a, b]
            steps[row, columns[a]] = step
    return left
