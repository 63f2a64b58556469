"""The difference between the networks of recordings."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse, special

from blockggm.inference.differences.recordings import Connectomes, ConnectomeTests
from blockggm.inference.edges import EdgeTable
from blockggm.numerics.arrays import Floats, symmetric_blocks
from blockggm.samples.contrasts import Contrasts
from blockggm.samples.recordings.moments import Matrices
from blockggm.samples.recordings.sample import Scans
from blockggm.selection.problem import Fit, SeparableProblem
from blockggm.solvers.solution import Solution


@dataclass(eq=False)
class RecordingsProblem(SeparableProblem):
    """A penalty soft-thresholds each pair's z, which is the lasso for separate regressions."""

    sample: Scans
    connectomes: Connectomes
    threshold: float

    def on(self, sample: Scans) -> Self:  # type: ignore[override]
        return replace(self, sample=sample)

    @cached_property
    def contrasts(self) -> Contrasts:
        return Contrasts(self.sample.design)

    @cached_property
    def scan(self) -> ConnectomeTests:
        return ConnectomeTests(self.connectomes, self.sample.members, self.contrasts)

    @property
    def alpha_max(self) -> float:
        return float(self.scan.z_values.max()) or 1.0

    def chance_alpha(self, level: float) -> float:
        return float(-special.ndtri(level / 2))

    def fit(self, alpha: float, rough: bool = False) -> Fit:
        chosen = np.flatnonzero(self.scan.z_values > alpha)
        (edges, changes), shares = (
            self.scan.described(chosen),
            1 - alpha / self.scan.z_values[chosen],
        )
        shrunk = EdgeTable(edges.pairs, {"weight": shares * edges.columns["weight"]})
        return replace(self._fit(alpha, shrunk, shares * changes), tests=None)

    def tested(self, fdr: float) -> Fit:
        edges, changes = self.scan.changed(fdr)
        level = min(fdr * (len(edges.pairs) + 1) / len(self.scan.z_values), 0.5)
        return self._fit(self.chance_alpha(level), edges, changes)

    def closeness(self, fit: Fit) -> Floats:
        closeness = np.zeros(2 * [self.sample.n_variables])
        closeness[*self.connectomes.pairs.T] = self.scan.z_values / fit.alpha
        return closeness

    def _fit(self, alpha: float, edges: EdgeTable, changes: Matrices) -> Fit:
        kept, p = np.abs(changes).max(axis=0) > self.threshold, self.sample.n_variables
        blocks = changes[:, kept, None, None]
        if self.sample.is_coherency:
            blocks = blocks.real * np.eye(2) + blocks.imag * np.array([[0, -1], [1, 0]])
        deltas = sparse.block_diag([symmetric_blocks(edges.pairs[kept], own, p) for own in blocks])
        solution = Solution(sparse.csr_array(deltas), True, 1, 0.0, float("nan"))
        return Fit.of_tests(alpha, solution, edges.of(kept), p)
