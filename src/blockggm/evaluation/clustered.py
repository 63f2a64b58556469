"""The cluster graphical lasso of Tan, Witten and Shojaie, with which the GRAB paper compares."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from blockggm.models.base import Outcome
from blockggm.models.graphical_lasso import GraphicalLasso
from blockggm.models.problems.network import NetworkProblem
from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.parallel import Repeats
from blockggm.samples.sample import Sample
from blockggm.selection.problem import Fit


@dataclass(eq=False, repr=False, kw_only=True)
class ClusterGraphicalLasso(GraphicalLasso):
    """Cluster the variables by average linkage on |S|, and allow edges only within clusters.

    It takes `n_blocks` and the parameters of `GraphicalLasso`. `blocks_` lists the clusters.
    """

    n_blocks: int = 2

    def _problem(self, sample: Sample, repeats: Repeats) -> NetworkProblem:
        return _ClusteredProblem(sample, self.penalize_diagonal, self.tol, self.n_blocks)

    def _store_own(self, outcome: Outcome) -> dict[str, Any]:
        labels = outcome.problem.labels[outcome.preparation.positions]
        names = np.array(outcome.preparation.names)
        self.blocks_ = [names[labels == label].tolist() for label in np.unique(labels)]
        return super()._store_own(outcome)


@dataclass(eq=False)
class _ClusteredProblem(NetworkProblem):
    n_clusters: int

    @cached_property
    def labels(self) -> Ints:
        return _clusters(self.sample, self.n_clusters)

    def thresholds(self, fit: Fit) -> Floats:
        return self._penalties(fit)[np.triu_indices(len(self.labels), 1)]

    def _penalty(self, alpha: float) -> Floats:
        penalties = np.where(self.labels != self.labels[:, None], np.inf, alpha)
        np.fill_diagonal(penalties, alpha * self.penalize_diagonal)
        return penalties


def _clusters(sample: Sample, count: int) -> Ints:
    similarity = squareform(np.abs(sample.covariance), checks=False)
    tree = hierarchy.linkage(similarity.max() - similarity, "average")
    return hierarchy.fcluster(tree, count, "maxclust")
