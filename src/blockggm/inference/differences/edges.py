"""From the changes to the reported edges, with weights, intervals and partial correlations."""

import numpy as np
from scipy import sparse

from blockggm.inference.differences.changes import Changes
from blockggm.inference.differences.regression import Effects
from blockggm.inference.differences.sides import Frame
from blockggm.inference.edges import EdgeTable
from blockggm.numerics.arrays import Floats, adjacency_of, frobenius, symmetric_blocks
from blockggm.samples.contrasts import Contrasts
from blockggm.solvers.solution import Solution


def changed_edges(
    changes: Changes, frame: Frame, contrasts: Contrasts, threshold: float
) -> tuple[EdgeTable, Solution[sparse.csr_array]]:
    """Return the significant pairs, and each contrast's Δ on them, on the sample's own scale."""
    shown = changes.significant
    pairs, comparisons = changes.pairs[shown], changes.comparisons
    left, right = frame.whitening[pairs.T]
    solutions = changes.solutions()
    blocks = [left @ own.estimate[shown] @ right.mT for own in solutions]
    norms, is_edge = np.array(list(map(frobenius, blocks))), pairs[:, 0] != pairs[:, 1]
    kept = ~is_edge | (norms.max(axis=0) > threshold)
    spans = contrasts.spans[:, None]

    columns = {"weight": (norms / spans).max(axis=0)}
    if frame.scores.signed:
        units = np.array([own.deviations[pairs].prod(axis=1) for own in comparisons])
        units = (units if frame.removes_gains else (left * right).ravel()) / spans
        factors = units / np.array([own.curvatures[shown, 0, 0] for own in changes.scores])
        gradients = np.array([own.gradients[shown, 0] for own in changes.scores])
        influence = np.array([own.influence[shown, 0] for own in changes.scores])
        columns = Effects.of(factors * gradients, factors[..., None] * influence, contrasts).columns
    columns |= {"p_value": changes.p_values[shown], "q_value": changes.q_values[shown]}
    parts = [
        own.with_estimate(symmetric_blocks(pairs[kept], block[kept], len(frame.whitening)))
        for own, block in zip(solutions, blocks, strict=True)
    ]
    return EdgeTable(pairs, columns).of(is_edge & kept), Solution.stacked(parts)


def own_correlations(edges: EdgeTable, changes: Changes, frame: Frame) -> Floats:
    """Return each group's partial correlations, or for a trait those at its middle, as (Q, K)."""
    graph = sparse.csr_array(frame.neighbours + adjacency_of(edges.pairs, len(frame.whitening)))
    first = changes.comparisons[0]
    sides = [each.y for each in changes.comparisons]
    sides = [first.x, first.y] if len(sides) == 1 else sides
    own = np.array([side.partial_correlations(graph, edges.pairs) for side in sides])
    return own if frame.scores.n_groups > 1 else own.mean(axis=0, keepdims=True)
