"""A permutation test of whether any connection differs between two groups."""

import numpy as np

from blockggm.numerics.arrays import Floats, Ints, block_norms
from blockggm.numerics.parallel import Repeats
from blockggm.numerics.tiles import upper_strips
from blockggm.samples.design import Design
from blockggm.samples.scores import Scores

_BATCH = 25


def usual_permutations(level: float) -> int:
    """Return enough permutations for a steady decision at this level."""
    return max(199, round(10 / level) - 1)


def permutation_p_value(scores: Scores, n_permutations: int, repeats: Repeats) -> float:
    """Return (1 + permutations that reach the observed statistic) / (1 + permutations).

    The statistic is the largest ‖(S_Y − S_X)_jl‖ over pairs, each divided by its spread under
    permutation. That difference is the efficient score for a change in the one edge (j, l).
    """
    design = scores.design
    # Centring takes the share 1 / subjects of each group's variance. The real groups get theirs
    # back here. Shuffled groups are centred afresh, and get theirs back in the statistic.
    inflations = design.subjects_per_group / np.maximum(design.subjects_per_group - 1, 1)
    values = _whitened(scores.values * np.sqrt(inflations)[design.groups, None], scores.block_size)
    observed = _largest_differences(values, [design.groups], np.ones(2))[0]
    shared = values, inflations, design, repeats, n_permutations
    batches = repeats.run(_permuted, -(-n_permutations // _BATCH), "Permuting the labels", *shared)
    # Single precision must not break ties, which small groups often produce.
    reached = sum(np.count_nonzero(batch >= observed * (1 - 1e-4)) for batch in batches)
    return (1 + int(reached)) / (1 + n_permutations)


def _permuted(
    values: Floats, inflations: Floats, design: Design, repeats: Repeats, total: int, batch: int
) -> Floats:
    indices = range(batch * _BATCH, min((batch + 1) * _BATCH, total))
    labellings = [design.relabel(repeats.stream(index)) for index in indices]
    return _largest_differences(values, labellings, inflations)


def _whitened(values: Floats, block_size: int) -> Floats:
    """Return (n, p, M) scores, whitened within each variable without use of the labels."""
    stacked = values.T.reshape(-1, block_size, len(values))
    variances, axes = np.linalg.eigh(stacked @ stacked.mT / len(values))
    axes /= np.sqrt(np.maximum(variances, 1e-4 * variances[:, -1:]))[:, None]
    return np.ascontiguousarray((axes.mT @ stacked).transpose(2, 0, 1), np.float32)


def _largest_differences(values: Floats, labellings: list[Ints], inflations: Floats) -> Floats:
    n, p, size = values.shape
    flat, energy = values.reshape(n, -1), np.einsum("npa,npa->np", values, values)
    largest = np.zeros(len(labellings))
    for rows, columns in upper_strips(p, size):
        above = (
            np.arange(p)[rows.start // size : rows.stop // size, None]
            < np.arange(p)[rows.start // size :]
        )
        pooled = flat[:, rows].T @ flat[:, columns] / n
        first, count = rows.start // size, len(above)
        moments = energy[:, first : first + count].T @ energy[:, first:] / n
        spread = np.maximum(moments - block_norms(pooled, size) ** 2, 1e-4 * moments + 1e-12)
        weights = above / np.sqrt(spread)
        for index, groups in enumerate(labellings):
            left, right, factor = _difference_factors(flat, groups, inflations, rows, columns)
            difference = left.T @ right
            difference -= pooled
            statistic = factor * (block_norms(difference, size) * weights).max()
            largest[index] = max(largest[index], statistic)
    return largest


def _difference_factors(
    flat: Floats, groups: Ints, inflations: Floats, rows: slice, columns: slice
) -> tuple[Floats, Floats, float]:
    """Return L, R and c with S_X − S_Y = ±c (LᵀR − pooled), from the smaller group alone."""
    n = len(flat)
    smaller = int(2 * groups.sum() < n)
    own = flat[groups == smaller]
    size, rest = len(own), n - len(own)
    own_weight, rest_weight = (
        float(inflations[smaller]) / size,
        float(inflations[1 - smaller]) / rest,
    )
    # The last row centres both groups afresh: the mean of one fixes that of the other.
    right = np.vstack([own, own.mean(axis=0)])
    weights = np.full((size + 1, 1), own_weight + rest_weight, flat.dtype)
    weights[-1] = size**2 / rest * rest_weight - size * own_weight
    factor = n * rest_weight
    return right[:, rows] * (weights / factor), right[:, columns], factor * (size * rest) ** 0.5
