"""Feasible points from which to start the ascent."""

import numpy as np

from blockggm.errors import NoSolutionError
from blockggm.numerics.arrays import Floats, as_blocks, block_norms, diagonal_blocks
from blockggm.solvers.glasso.blockwise.groups import Groups
from blockggm.solvers.glasso.blockwise.penalty import GROUP_LASSO, Penalty

_TINY = 1e-300
# A variance below this share of its variable's largest is rounding error.
_FLAT = 1e-13


def shrunk_covariances(groups: Groups, penalty: Penalty, least_shrinkage: float) -> Floats:
    """Move S towards its diagonal blocks: as far as is feasible, or at least this far."""
    weights, size = groups.weights, groups.block_size
    sparsity, coupling, _, kind = penalty
    dual = _towards_pooled(groups, penalty)
    radius = sparsity + (coupling / np.sqrt(len(weights)) if kind is GROUP_LASSO else 0)
    own = np.eye(len(sparsity), dtype=bool)
    for matrix, weight in zip(dual, weights, strict=True):
        norms = np.maximum(weight * block_norms(matrix, size), _TINY)
        shrinkage = max(np.min(radius / norms, where=~own, initial=1), least_shrinkage)
        as_blocks(matrix, size)[:] *= np.where(own, 1, 1 - shrinkage)[:, None, :, None]
        ridges = sparsity.diagonal() / (weight * np.sqrt(size))
        diagonal_blocks(matrix, size)[:] += ridges[:, None, None] * np.eye(size)
    return dual


def _towards_pooled(groups: Groups, penalty: Penalty) -> Floats:
    """A fusion lets each group borrow the directions that only the others have seen."""
    covariances, size = groups.covariances, groups.block_size
    if not penalty.diagonal_coupling:
        return covariances.copy()
    offsets = np.tensordot(groups.weights, covariances, 1) - covariances
    furthest = max(block_norms(offset, size).max() for offset in offsets)
    return covariances + min(penalty.coupling / max(furthest, _TINY), 1.0) * offsets


def check_variances(groups: Groups, penalty: Penalty) -> None:
    """Raise if a variable's precision can grow without bound on its own."""
    covariances, size = groups.covariances, groups.block_size
    blocks = np.array([diagonal_blocks(matrix, size) for matrix in covariances])
    if penalty.diagonal_coupling:
        blocks = blocks.mean(axis=0, keepdims=True)
    spectra = np.linalg.eigvalsh(blocks)
    flat = (spectra[..., 0] <= _FLAT * spectra[..., -1]).any(axis=0)
    flat &= penalty.sparsity.diagonal() == 0
    if flat.any():
        fault = "zero variance" if size == 1 else f"fewer than {size} independent scores"
        raise NoSolutionError(
            f"Variable {np.argmax(flat)} has {fault}, so its precision is infinite. Drop it, "
            f"{'use fewer scores, ' if size > 1 else ''}or penalise the diagonal."
        )
