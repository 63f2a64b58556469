"""Split a graphical lasso into independent parts."""

import numpy as np

from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.compiled import kernel

# Small components are solved together, as each part has a fixed cost in Python.
_BUNDLE = 96


@kernel
def label_components(strength: Floats, penalty: Floats) -> Ints:
    """Label the connected components of |strength| > penalty, which may be one row for all."""
    size = len(strength)
    labels = np.empty(size, np.int32)
    queue, unreached = np.empty(size + 1, np.uint32), np.empty(size, np.uint32)
    for i in range(size):
        unreached[i] = i
    # Breadth first. Only unreached variables are compared, in the order they have in memory.
    n_reached, label = 0, -1
    for visited in range(size):
        n_left = size - n_reached
        if visited == n_reached:
            queue[visited] = unreached[n_left - 1]
            n_reached, n_left, label = n_reached + 1, n_left - 1, label + 1
        j = np.int64(queue[visited]).item()
        labels[j] = label
        strengths, limits, kept = strength[j], penalty[min(j, len(penalty) - 1)], 0
        for i in unreached[:n_left]:
            linked = abs(strengths[i]) > limits[i]
            queue[n_reached] = unreached[kept] = i
            n_reached, kept = n_reached + linked, kept + 1 - linked
    return labels


def split(labels: Ints, bundle: int = _BUNDLE) -> tuple[Ints, list[Ints]]:
    """Return the isolated variables, and the others in parts made of whole components."""
    sizes = np.bincount(labels)
    if len(sizes) == 1 < len(labels):
        return labels[:0], [np.arange(len(labels))]
    small = (sizes > 1) & (sizes < bundle)
    bundles = len(sizes) + np.cumsum(sizes * small) // bundle
    part = np.where(small, bundles, np.arange(len(sizes)))[labels]
    joined = sizes[labels] > 1
    return np.flatnonzero(~joined), [np.flatnonzero(part == k) for k in np.unique(part[joined])]
