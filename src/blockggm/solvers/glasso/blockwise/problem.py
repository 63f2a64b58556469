"""A blockwise problem on fixed covariances, solved for one penalty after another."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from scipy import sparse

from blockggm.numerics.arrays import Floats, Ints, score_indices
from blockggm.numerics.compiled import copy_entries
from blockggm.numerics.linalg import inverse
from blockggm.solvers.glasso.assembly import Assembled, solve_parts, solve_to_tolerance
from blockggm.solvers.glasso.blockwise.ascent import BlockAscent
from blockggm.solvers.glasso.blockwise.groups import Groups
from blockggm.solvers.glasso.blockwise.pairs import find_excess
from blockggm.solvers.glasso.blockwise.penalty import KINDS, Coupling, Penalty
from blockggm.solvers.glasso.blockwise.starts import check_variances
from blockggm.solvers.glasso.screening import label_components, split
from blockggm.solvers.rotation import principal_axes, rotated_symmetric
from blockggm.solvers.solution import Solution

# Small components are solved together, in parts of about this many scores.
_BUNDLE = 64


class BlockSolver:
    """Solves on checked covariances, Q × pM × pM, starting each time from the last solution.

    The groups' `weights` sum to 1. An estimate has their precision matrices along its diagonal.
    """

    def __init__(
        self,
        covariances: Floats,
        block_size: int,
        weights: Iterable[float] = (1.0,),
        coupling: Coupling = "group",
        fuse_diagonal: bool = True,
    ) -> None:
        # A penalty on single entries depends on the axes.
        turns = block_size > 1 and coupling != "fused_entries"
        self._axes = principal_axes(covariances, block_size) if turns else None
        self._groups = Groups.of(rotated_symmetric(covariances, self._axes), weights, block_size)
        self._kind = KINDS[coupling]
        self._fuses_diagonal = fuse_diagonal and coupling != "group"
        self._last: tuple[Floats, Floats] | None = None  # W and Θ
        self._last_strength = 0.0

    def start_from(self, precisions: Floats) -> None:
        """Start the next solve from these Θ, unless one is not positive definite."""
        symmetric = rotated_symmetric(np.add(precisions, precisions.mT, order="C") / 2, self._axes)
        duals = [dual for dual in map(inverse, symmetric) if dual is not None]
        if len(duals) == len(symmetric):
            self._last = np.array(duals), symmetric

    def _penalty(self, sparsity: float | Floats, coupling: float) -> Penalty:
        """Spell out a scalar `sparsity`, which leaves the diagonal blocks free."""
        if not isinstance(sparsity, np.ndarray):
            count = self._groups.covariances.shape[1] // self._groups.block_size
            sparsity = float(sparsity) * (1 - np.eye(count))
        couplings = float(coupling), float(coupling * self._fuses_diagonal)
        return Penalty(np.ascontiguousarray(sparsity, float), *couplings, self._kind)

    def solve(
        self, sparsity: float | Floats, coupling: float, tol: float, max_iter: int
    ) -> Solution[sparse.csr_array]:
        penalty = self._penalty(sparsity, coupling)
        check_variances(self._groups, penalty)
        attempt = partial(self._attempt, penalty, self._parts(penalty))
        return solve_to_tolerance(attempt, self._groups.covariances.shape[1], tol, max_iter)

    def _parts(self, penalty: Penalty) -> list[Ints]:
        """Variables are independent unless some pair between them is off its bound at W = 0."""
        none = np.zeros(len(penalty.sparsity), bool)
        excess = find_excess(self._groups.covariances, 0, none, self._groups, penalty)
        bundle = -(-_BUNDLE // self._groups.block_size)
        isolated, parts = split(label_components(excess, np.zeros((1, len(excess)))), bundle)
        return parts + [isolated[i : i + bundle] for i in range(0, len(isolated), bundle)]

    def _attempt(
        self, penalty: Penalty, parts: list[Ints], goal: float, max_sweeps: int
    ) -> Assembled:
        shape = n_groups, n_scores, _ = self._groups.covariances.shape
        strength = penalty.sparsity.sum(where=np.isfinite(penalty.sparsity))
        ratio, self._last_strength = strength / (self._last_strength or strength or 1), strength
        ascents = (self._ascent(penalty, members, ratio) for members in parts)
        whole = solve_parts(ascents, goal / (n_groups * n_scores), max_sweeps, bool(self._last))
        scores = [score_indices(members, self._groups.block_size) for members in parts]
        duals, precisions = zip(*whole.warm_starts, strict=True)
        self._last = _joined(duals, scores, shape), _joined(precisions, scores, shape)
        return whole

    def _ascent(self, penalty: Penalty, members: Ints, ratio: float) -> tuple[Ints, BlockAscent]:
        """Return a part's rows in the estimate, with its ascent."""
        n_groups, n_scores, _ = self._groups.covariances.shape
        scores = score_indices(members, self._groups.block_size)
        ascent = BlockAscent(
            self._groups._replace(covariances=_among(self._groups.covariances, scores)),
            penalty._replace(sparsity=_among(penalty.sparsity, members)),
            None if self._axes is None else self._axes[members].mT,
        )
        if self._last is not None:
            dual, precision = (_among(stack, scores) for stack in self._last)
            ascent.resume(dual, precision, ratio)
        return (scores + n_scores * np.arange(n_groups)[:, None]).ravel(), ascent


def _among(matrices: Floats, indices: Ints) -> Floats:
    """Return these rows and columns, writeable. They are copied only if they must be."""
    if len(indices) == matrices.shape[-1] and matrices.flags.writeable:
        return matrices
    return matrices.take(indices, axis=-2).take(indices, axis=-1)


def _joined(parts: Sequence[Floats], indices: list[Ints], shape: tuple[int, ...]) -> Floats:
    """Undo `_among` for all the parts."""
    if parts[0].shape == shape:
        return parts[0]
    whole = np.zeros(shape)
    for part, own in zip(parts, indices, strict=True):
        for target, source in zip(whole, part, strict=True):
            copy_entries(target, own, source, np.arange(len(own)))
    return whole
