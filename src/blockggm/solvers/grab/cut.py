"""GRAB's Z-step for a binary Z: a K-way cut of the graph |Θ|."""

import numpy as np
from scipy import sparse

from blockggm.numerics.arrays import Floats
from blockggm.solvers.grab.membership import within_weight
from blockggm.solvers.solution import Solution


def cut_step(weights: sparse.csr_array, start: Floats) -> Solution[Floats]:
    """Move variables between modules until no single move lowers the cut and empties no module.

    Parameters
    ----------
    weights : sparse array of shape (p, p)
        Symmetric, with nothing negative.
    start : array of shape (p, K)
        One 1 in each row, and at least one in each column.

    Returns
    -------
    Solution
        Its objective is tr(Zᵀ A Z), and its residual the gain of the best remaining move.
    """
    links = sparse.csr_array(weights - sparse.diags_array(weights.diagonal()))
    labels, sizes = start.argmax(axis=1), start.sum(axis=0)
    affinities = links @ start
    everyone, negligible = np.arange(len(start)), 1e-12 * links.sum()
    n_moves = 0
    while True:
        gains = (affinities.max(axis=1) - affinities[everyone, labels]) * (sizes[labels] > 1)
        mover = gains.argmax()
        if gains[mover] <= negligible:
            break
        old, new = labels[mover], affinities[mover].argmax()
        row = slice(links.indptr[mover], links.indptr[mover + 1])
        affinities[links.indices[row], old] -= links.data[row]
        affinities[links.indices[row], new] += links.data[row]
        labels[mover], sizes[old], sizes[new] = new, sizes[old] - 1, sizes[new] + 1
        n_moves += 1
    membership = np.eye(len(sizes))[labels]
    gain = float(gains[mover])
    return Solution(membership, True, n_moves, gain, within_weight(weights, membership))
