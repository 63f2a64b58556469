"""The changed edges, at a false discovery rate.

Forward selection with Benjamini and Hochberg's level over all pairs (Benjamini and Gavrilov 2009),
in an unpenalised D-trace refit. A pair leaves again if later ones explain it.
"""

from collections import Counter
from collections.abc import Sequence
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from blockggm.inference.differences.blocks import block_tests
from blockggm.inference.differences.refit import MOST_UNKNOWNS, Refit, batches_of
from blockggm.inference.differences.sides import Comparison
from blockggm.inference.differences.tile import summed_squares
from blockggm.inference.fdr import discoveries, q_values
from blockggm.inference.neighbourhoods import CONDITIONING_LEVEL, MOST_ENTRIES, strongest
from blockggm.numerics.arrays import Floats, Ints, Mask, symmetric_blocks
from blockggm.numerics.tiles import upper_tiles
from blockggm.solvers.solution import Solution

_FRESH_CANDIDATES = 60
_FEWEST_KEPT = 120
_MOST_SCREENINGS = 8
_MOST_ROUNDS = 60
_MOST_RETURNS = 2
_FEWEST_BLOCKS = 12
# Screening ends once it changes no more than this share of the edges.
_SETTLED = 0.05


class Changes:
    """Stepwise selection among candidate pairs j ≤ l, for all contrasts at once.

    A variable's own block is a candidate too, though no edge. Leaving it out would bias its edges.
    """

    def __init__(self, comparisons: Sequence[Comparison], fdr: float, shrinkage: float) -> None:
        self.comparisons, self.fdr, self._shrinkage = comparisons, fdr, shrinkage
        scores = comparisons[0].x.scores
        self._p, self._size = scores.n_variables, scores.size
        # A table's conditional scales make its diagonal alike, so that is the last explanation.
        self._is_diagonal_fixed = self._size == 1 and comparisons[0].x.filters is not None
        self._batches = batches_of(comparisons)
        self.most = max(MOST_UNKNOWNS // self._size**2, _FEWEST_BLOCKS)
        self.pairs: Ints = np.zeros((0, 2), int)
        self.inside: Mask = np.zeros(0, bool)
        self.p_values: Floats = np.zeros(0)
        self._at_entry: Floats = np.zeros(0)
        self._once_passing: list[NDArray[Any]] = []
        sides = [side for each in comparisons for side in (each.x, each.y)]
        self._n_units = min(len(np.unique(side.scores.design.subjects)) for side in sides)

    def search(self) -> None:
        """Alternate between screening all pairs for candidates and settling among those."""
        for _ in range(_MOST_SCREENINGS):
            n_inside = int(self.inside.sum())
            fresh = self._steepest(min(_FRESH_CANDIDATES + 3 * n_inside, 2 * self.most))
            kept = np.lexsort((self.p_values, ~self.inside))[: max(2 * n_inside, _FEWEST_KEPT)]
            before = np.pad(self.inside[kept], (0, len(fresh)))
            at_entry = np.pad(self._at_entry[kept], (0, len(fresh)))
            self.settle(np.concatenate([self.pairs[kept], fresh]), before, at_entry)
            is_all = len(self.pairs) == comb(self._p + 1, 2)
            if is_all or (self.inside != before).sum() <= _SETTLED * self.inside.sum():
                break

    def settle(self, pairs: Ints, start: Mask, at_entry: Floats | None = None) -> None:
        """Take steps among these candidates until the tests agree with the changes."""
        self.pairs, self.inside, n_entries = pairs, start.copy(), np.zeros(len(pairs), int)
        self._at_entry = np.ones(len(pairs)) if at_entry is None else at_entry
        self._refits = [
            Refit(each, pairs, self._shrinkage, self._batches) for each in self.comparisons
        ]
        visits: Counter[bytes] = Counter()
        for index in range(_MOST_ROUNDS + 1):
            self.scores = [refit.scores(np.flatnonzero(self.inside)) for refit in self._refits]
            edges = np.flatnonzero(self.inside & (pairs[:, 0] != pairs[:, 1]))
            self.p_values, gains = block_tests(self.scores, edges, self._n_units)
            changing = self._step(gains, n_entries < MOST_ENTRIES)
            # Where the changes are diffuse, one rival after another enters and leaves again.
            visits[state := self.inside.tobytes()] += 1
            if not len(changing) or index == _MOST_ROUNDS or visits[state] > _MOST_RETURNS:
                break
            self.inside[changing] ^= True
            n_entries[changing] += self.inside[changing]
            self._at_entry[changing] = self.p_values[changing]
        if self._size > 1:  # Two blocks that resemble each other can absorb each other's evidence.
            is_held = self.inside & (self.p_values <= CONDITIONING_LEVEL)
            np.minimum(self.p_values, self._at_entry, out=self.p_values, where=is_held)
        self.q_values = q_values(np.where(self.inside, self.p_values, 1), 1 / comb(self._p, 2))

    @property
    def significant(self) -> Ints:
        """The candidates that are changes, own blocks included."""
        return np.flatnonzero(self.inside & (self.q_values <= self.fdr))

    @property
    def promising(self) -> Mask:
        """The changes, and the candidates that have been significant in their stead."""
        keys = self.pairs @ [self._p, 1]
        return self.inside | np.isin(keys, np.concatenate(self._once_passing))

    def solutions(self) -> list[Solution[Floats]]:
        return [refit.solve(np.flatnonzero(self.inside)) for refit in self._refits]

    def _step(self, gains: Floats, may_enter: Mask) -> Ints:
        """Return changes that have lost their evidence, and the best other significant pairs."""
        inside, count = self.inside, int(self.inside.sum())
        passing = discoveries(self.p_values, 1 / comb(self._p, 2), self.fdr)
        self._once_passing.append(self.pairs[passing] @ [self._p, 1])
        leaving = np.flatnonzero(inside & ~passing & (self.p_values > CONDITIONING_LEVEL))
        entering = np.flatnonzero(passing & ~inside & may_enter)
        is_edge = np.not_equal(*self.pairs[entering].T)
        if self._is_diagonal_fixed and is_edge.any():
            entering = entering[is_edge]
        # Pairs may stand in for each other, so they move a few at a time, at different variables.
        degrees = np.bincount(self.pairs[inside].ravel(), minlength=self._p)
        quotas, ends = 1 + degrees // 2, self.pairs.copy()
        ends[ends[:, 0] == ends[:, 1], 1] += self._p
        quotas = np.concatenate([quotas, quotas])
        leaving = leaving[np.argsort(gains[leaving], kind="stable")]
        entering = entering[np.argsort(-gains[entering], kind="stable")]
        leaving, entering = (
            own[strongest(ends[own], quotas)][: 1 + count // 2] for own in (leaving, entering)
        )
        return np.concatenate([leaving, entering[: self.most - count]])

    def _steepest(self, count: int) -> Ints:
        """Return the pairs, of those that are no candidates, along which the loss falls fastest."""
        size, p = self._size, self._p
        deltas: list[sparse.csr_array | None] = [None] * len(self.comparisons)
        if self.inside.any():
            blocks = [own.estimate[self.inside] for own in self.solutions()]
            deltas = [symmetric_blocks(self.pairs[self.inside], own, p) for own in blocks]
        factors = list(map(_gradient_factors, self.comparisons, deltas))
        known, keys, values = self.pairs @ [p, 1], np.zeros(0, int), np.zeros(0)
        count, floor = count + len(known), -1.0
        for rows, columns in upper_tiles(p, size):
            gradients = (left[:, rows].T @ right[:, columns] for left, right in factors)
            squares = summed_squares(gradients, [1] * len(factors), size)
            # A trace adds one square to a norm's M², and these stand out about equally.
            steepness = squares[0] if size == 1 else squares[0] + size * squares[1]
            j, l = np.nonzero(steepness > floor)
            own = steepness[j, l]
            j, l = j + rows.start // size, l + columns.start // size
            keys, values = np.append(keys, (j * p + l)[j <= l]), np.append(values, own[j <= l])
            if len(keys) > count:
                best = np.argpartition(-values, count)[:count]
                keys, values, floor = keys[best], values[best], values[best].min()
        keys = keys[np.argsort(-values, kind="stable")]
        return np.column_stack(np.divmod(keys[~np.isin(keys, known)][: count - len(known)], p))


def _gradient_factors(sides: Comparison, delta: sparse.csr_array | None) -> tuple[Floats, Floats]:
    """Return L and R with LᵀR = S_Y − S_X − (S_X Δ S_Y + S_Y Δ S_X) / 2."""
    x, y = sides.x.rows, sides.y.rows
    if delta is None:
        return np.vstack([y, -x], dtype=np.float32), np.vstack([y, x], dtype=np.float32)
    used = np.flatnonzero(np.diff(delta.indptr))
    halves = [
        np.linalg.multi_dot([(own @ delta[:, used]) / 2, other[:, used].T, other])
        for own, other in ((y, x), (x, y))
    ]
    left = np.vstack([y, -x], dtype=np.float32)
    return left, np.vstack([y - halves[0], x + halves[1]], dtype=np.float32)
