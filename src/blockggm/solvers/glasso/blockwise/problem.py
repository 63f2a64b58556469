"""A blockwise problem on fixed covariances, solved for one penalty after another."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from blockggm.numerics.arrays import Floats, Ints, score_indices
from blockggm.numerics.compiled import copy_entries
from blockggm.numerics.linalg import inverse
from blockggm.solvers.glasso.ascent import Certified
from blockggm.solvers.glasso.assembly import Assembled, assemble, solve_to_tolerance
from blockggm.solvers.glasso.blockwise.ascent import BlockAscent
from blockggm.solvers.glasso.blockwise.groups import Groups
from blockggm.solvers.glasso.blockwise.pairs import find_excess
from blockggm.solvers.glasso.blockwise.penalty import KINDS, Coupling, Penalty
from blockggm.solvers.glasso.blockwise.rotation import principal_axes, rotate
from blockggm.solvers.glasso.blockwise.starts import check_variances
from blockggm.solvers.glasso.screening import label_components, split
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
        self._groups = Groups.of(rotate(covariances, self._axes), weights, block_size)
        self._kind = KINDS[coupling]
        self._fuses_diagonal = fuse_diagonal and coupling != "group"
        self._last: tuple[Floats, Floats] | None = None  # W and Θ

    def start_from(self, precisions: Floats) -> None:
        """Start the next solve from these Θ, unless one is not positive definite."""
        symmetric = rotate(np.add(precisions, precisions.mT, order="C") / 2, self._axes)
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
        solve_parts = partial(self._solve_parts, penalty, self._parts(penalty))
        return solve_to_tolerance(solve_parts, self._groups.covariances.shape[1], tol, max_iter)

    def _parts(self, penalty: Penalty) -> list[Ints]:
        """Variables are independent unless some pair between them is off its bound at W = 0."""
        none = np.zeros(len(penalty.sparsity), bool)
        excess = find_excess(self._groups.covariances, 0, none, self._groups, penalty)
        bundle = -(-_BUNDLE // self._groups.block_size)
        isolated, parts = split(label_components(excess, np.zeros((1, len(excess)))), bundle)
        return parts + [isolated[i : i + bundle] for i in range(0, len(isolated), bundle)]

    def _solve_parts(
        self, penalty: Penalty, parts: list[Ints], goal: float, max_sweeps: int
    ) -> Assembled:
        covariances, size = self._groups.covariances, self._groups.block_size
        dual: Floats = np.zeros(covariances.shape)
        precision: Floats = np.zeros(covariances.shape)
        solved, n_sweeps = [], 0
        for members in parts:
            scores = score_indices(members, size)
            ascent = self._ascent(penalty, members, scores)
            share = len(members) / len(penalty.sparsity)
            result = ascent.solve(goal * share, max_sweeps, warm=self._last is not None)
            if result is None or result.objective.most == np.inf:
                result = _without_edges(ascent)
            dual = _placed(ascent.dual, scores, dual)
            precision = _placed(ascent.precision, scores, precision)
            rows = scores + covariances.shape[1] * np.arange(len(covariances))[:, None]
            solved.append((rows.ravel(), result))
            n_sweeps = max(n_sweeps, ascent.n_sweeps)
        self._last = dual, precision
        return assemble(solved, n_sweeps)

    def _ascent(self, penalty: Penalty, members: Ints, scores: Ints) -> BlockAscent:
        ascent = BlockAscent(
            self._groups._replace(covariances=_among(self._groups.covariances, scores)),
            penalty._replace(sparsity=_among(penalty.sparsity, members)),
            None if self._axes is None else self._axes[members].mT,
        )
        if self._last is not None:
            ascent.resume(*(_among(stack, scores) for stack in self._last))
        return ascent


def _among(matrices: Floats, indices: Ints) -> Floats:
    """Return these rows and columns, writeable. They are copied only if they must be."""
    if len(indices) == matrices.shape[-1] and matrices.flags.writeable:
        return matrices
    return matrices.take(indices, axis=-2).take(indices, axis=-1)


def _placed(part: Floats, indices: Ints, whole: Floats) -> Floats:
    """Undo `_among`."""
    if part.shape == whole.shape:
        return part
    for target, source in zip(whole, part, strict=True):
        copy_entries(target, indices, source, np.arange(len(indices)))
    return whole


def _without_edges(ascent: BlockAscent) -> Certified:
    """Return a valid estimate that claims nothing, for when the sweeps found none."""
    ascent.restart(least_shrinkage=1.0)
    return replace(ascent.certify(), gap=np.inf)
