"""The cluster graphical lasso of Tan, Witten and Shojaie, with which the GRAB paper compares."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from blockggm.inference.prior import Prior
from blockggm.models.base import Outcome
from blockggm.models.graphical_lasso import GraphicalLasso
from blockggm.models.problems.network import NetworkProblem
from blockggm.numerics.arrays import Ints
from blockggm.numerics.parallel import Repeats
from blockggm.samples.preparation import Preparation
from blockggm.samples.sample import Sample


@dataclass(eq=False, repr=False, kw_only=True)
class ClusterGraphicalLasso(GraphicalLasso):
    """Cluster the variables by average linkage on |S|, and allow edges only within clusters.

    It takes `n_blocks` and the parameters of `GraphicalLasso`. `blocks_` lists the clusters.
    """

    n_blocks: int = 2

    def _problem(
        self, sample: Sample, preparation: Preparation, repeats: Repeats
    ) -> NetworkProblem:
        problem, labels = (
            super()._problem(sample, preparation, repeats),
            _clusters(sample, self.n_blocks),
        )
        weights = np.where(labels == labels[:, None], problem.prior.penalties(1), np.inf)
        return replace(problem, prior=Prior(len(labels), weights))

    def _store_own(self, outcome: Outcome) -> dict[str, Any]:
        labels = _clusters(outcome.problem.sample, self.n_blocks)
        names = np.array(outcome.preparation.names)[outcome.preparation.order]
        self.blocks_ = [names[labels == label].tolist() for label in np.unique(labels)]
        return super()._store_own(outcome)


def _clusters(sample: Sample, count: int) -> Ints:
    similarity = squareform(np.abs(sample.covariance), checks=False)
    tree = hierarchy.linkage(similarity.max() - similarity, "average")
    return hierarchy.fcluster(tree, count, "maxclust")
