"""The cluster graphical lasso of Tan, Witten and Shojaie, with which the GRAB paper compares."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from blockggm.models.base import Job, Plan
from blockggm.models.graphical_lasso import GraphicalLasso
from blockggm.models.problems.network import ROUGH_GAP, NetworkProblem
from blockggm.numerics.arrays import Floats, Ints
from blockggm.samples.scores import Sample
from blockggm.selection.problem import Fit
from blockggm.selection.resampling import Stability


@dataclass(eq=False, repr=False, kw_only=True)
class ClusterGraphicalLasso(GraphicalLasso):
    """Cluster the variables by average linkage on |S|, and allow edges only within clusters.

    It takes `n_blocks` and the parameters of `GraphicalLasso`. `blocks_` lists the clusters.
    """

    n_blocks: int = 2

    def _plan(self, job: Job) -> Plan:
        make = partial(
            _ClusteredProblem,
            n_blocks=self.n_blocks,
            penalize_diagonal=self.penalize_diagonal,
            tol=self.tol,
        )
        return Plan(make, partial(job.tuning.choose, self.criterion, make))

    def _store(self, job: Job, fit: Fit, stability: Stability | None) -> None:
        super()._store(job, fit, stability)
        labels = _clusters(job.sample, self.n_blocks)[job.preparation.positions]
        names = np.array(job.preparation.names)
        self.blocks_ = [names[labels == label].tolist() for label in np.unique(labels)]


class _ClusteredProblem(NetworkProblem):
    def __init__(self, sample: Sample, n_blocks: int, penalize_diagonal: bool, tol: float) -> None:
        super().__init__(sample, penalize_diagonal, tol)
        labels = _clusters(sample, n_blocks)
        self._apart = labels != labels[:, None]

    def fit(self, alpha: float, rough: bool = False) -> Fit:
        solution = self._solver.solve(self._at(alpha), ROUGH_GAP if rough else self._gap)
        return Fit(alpha, solution, self._weights(solution))

    def thresholds(self, fit: Fit) -> Floats:
        return self._penalties(fit)[np.triu_indices(self.n_variables, 1)]

    def _penalties(self, fit: Fit) -> Floats:
        return self._at(fit.alpha)

    def _at(self, alpha: float) -> Floats:
        penalties = np.where(self._apart, np.inf, alpha)
        np.fill_diagonal(penalties, alpha * self._penalize_diagonal)
        return penalties


def _clusters(sample: Sample, count: int) -> Ints:
    similarity = squareform(np.abs(sample.covariance), checks=False)
    tree = hierarchy.linkage(similarity.max() - similarity, "average")
    return hierarchy.fcluster(tree, count, "maxclust")
