"""How close an estimate is to the truth. Pairs are counted once, and the diagonal is ignored."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn import metrics

from blockggm.graph import Graph
from blockggm.numerics.arrays import Floats, Mask


class EdgeCounts(NamedTuple):
    """Edges that were found and are real, found but false, and real but missed."""

    correct: int
    false: int
    missed: int

    @property
    def f1(self) -> float:
        total = 2 * self.correct + self.false + self.missed
        return 2 * self.correct / total if total else 1.0


def count_edges(graph: Graph, truth: Mask) -> EdgeCounts:
    """Compare a graph with a symmetric p × p mask."""
    correct = int(truth[graph.adjacency.nonzero()].sum()) // 2
    return EdgeCounts(correct, graph.n_edges - correct, int(np.triu(truth, 1).sum()) - correct)


def edge_f1(graph: Graph, truth: Mask) -> float:
    """Return the harmonic mean of the edges' precision and recall."""
    return count_edges(graph, truth).f1


def roc(ranking: Floats, truth: Mask) -> tuple[Floats, Floats]:
    """Return the false and true positive rates as pairs are taken in falling order of `ranking`."""
    pairs = np.triu_indices(len(truth), 1)
    false_rate, true_rate, _ = metrics.roc_curve(truth[pairs], ranking[pairs])
    return false_rate, true_rate


def auc(ranking: Floats, truth: Mask) -> float:
    """Return the area under `roc`."""
    return float(metrics.auc(*roc(ranking, truth)))


def block_f1(found: Sequence[Collection[str]], truth: Sequence[Collection[str]]) -> float:
    """Match blocks one to one for the best mean F1. A block with no partner counts as 0.

    >>> block_f1([["a", "b"], ["z"]], [["a", "b"]])
    0.5
    """
    if not found or not truth:
        return float(len(found) == len(truth))
    scores = np.array(
        [[2 * len(set(a) & set(b)) / max(len(a) + len(b), 1) for b in truth] for a in found]
    )
    return float(scores[linear_sum_assignment(scores, maximize=True)].sum() / max(scores.shape))
