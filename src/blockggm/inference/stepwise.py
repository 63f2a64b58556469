"""Choose among a path's candidates by testing each, given the others, in an unpenalised refit."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from blockggm.numerics.arrays import Floats, Ints

# Given the chosen candidates, each candidate's p-value and how much it lowers the loss.
Tests = Callable[[list[int]], tuple[Floats, Floats]]

_NOMINAL_RATE = 0.05
_COMPANION_LEVEL = 0.05
_RETURNED_LEVEL = 0.001


class Stepwise:
    """A search that can go on when more candidates are appended.

    The level is Benjamini and Hochberg's over all `n_pairs` pairs, because all competed to be
    candidates.
    """

    def __init__(self, n_pairs: int) -> None:
        self.chosen: list[int] = []
        self._level = _NOMINAL_RATE / n_pairs
        self._contenders: set[int] = set()
        self._p_values: Floats = np.zeros(0)

    def run(self, tests: Tests, pairs: Ints) -> None:
        """Add and remove candidates until all that are chosen, and no others, are significant."""
        drops: Counter[int] = Counter()
        while True:
            self._p_values, gains = tests(self.chosen)
            n_edges = int((pairs[self.chosen, 0] != pairs[self.chosen, 1]).sum())
            # Large graphs move many edges a step, so that the steps stay few.
            batch = 1 + len(self.chosen) // 6
            # The test for staying is the less powerful. A candidate that fails it, yet passes the
            # test for entering again, stays for as long as it has any real support.
            bars = {
                k: _RETURNED_LEVEL if drops[k] else self._level * max(n_edges, 1)
                for k in self.chosen
            }
            weak = [k for k in self.chosen if self._p_values[k] > bars[k]]
            if weak:
                dropped = _disjoint(sorted(weak, key=lambda k: -self._p_values[k]), pairs, batch)
                self.chosen = [k for k in self.chosen if k not in dropped]
                drops.update(dropped)
                continue
            strong = self._p_values <= self._level * (n_edges + 1)
            strong[self.chosen] = False
            ranked = [int(k) for k in np.argsort(-gains) if strong[k] and drops[int(k)] < 2]
            if not ranked:
                return
            self._contenders.update(ranked)
            self.chosen = self.chosen + _disjoint(ranked, pairs, batch)

    def with_companions(self) -> list[int]:
        """Return the chosen, and the rivals that they displaced but do not wholly explain.

        Changes that resemble each other share their evidence, so the search keeps only one. A
        rival was once significant, and entered the path before the last that was chosen.
        """
        last = max(self.chosen, default=0)
        rivals = {k for k in self._contenders if k < last and self._p_values[k] < _COMPANION_LEVEL}
        return sorted({*self.chosen, *rivals})


def _disjoint(ranked: list[int], pairs: Ints, most: int) -> list[int]:
    """Take the first few that share no variable: those that do may stand in for each other."""
    taken: list[int] = []
    used: set[int] = set()
    for k in ranked:
        if len(taken) < most and used.isdisjoint(pairs[k]):
            taken.append(k)
            used.update(pairs[k])
    return taken
