"""What do several groups share? The joint graphical lasso, for tables and for curves."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from blockggm.data import Curves, Table
from blockggm.inference.factors import loss_of_factors
from blockggm.inference.prior import Prior
from blockggm.models.base import CurveParameters, Outcome, TableParameters
from blockggm.models.docstrings import CURVES, documented
from blockggm.models.factors import FactorParameters, loadings_in_units
from blockggm.models.graphical_lasso import Networks
from blockggm.models.problems.joint import CouplingPenalty, JointProblem, joint_loss
from blockggm.models.problems.network import covariance_of, dense, precision_weights
from blockggm.numerics.arrays import Floats
from blockggm.numerics.parallel import Repeats
from blockggm.samples.preparation import Preparation
from blockggm.samples.sample import Sample
from blockggm.solvers.glasso.blockwise.penalty import Coupling
from blockggm.solvers.joint import by_group
from blockggm.steps import step

# By default the coupling shrinks one group's block this many times as much as alpha does.
_USUAL_COUPLING = 0.3

_OWN = """
coupling : {"group", "fused", "fused_entries"}
    Whether the groups are drawn to the same edges, to the same blocks of the precision matrix,
    or to the same single entries. For a table the last two are one model.
alpha_coupling : float or "auto"
    The coupling's penalty. "auto" is a fixed multiple of `alpha`.
graph_ : Graph
    The union of the groups' graphs, whose edges `n_edges` counts. A weight is the groups' common
    one or, if they differ or were not tested, the strongest.
classes_ : array
    The labels, sorted.
graphs_ : dict of label to Graph
    Each group's graph.
sparse_precisions_ : dict of label to sparse array of shape (pM, pM)
    Each group's precision matrix, in the data's units.
precisions_ : dict of label to array of shape (pM, pM)
    The same as dense arrays, which are made when first read.
covariances_ : dict of label to array of shape (pM, pM)
    Their inverses.
loadings_ : dict of label to array of shape (pM, k)
    Each group's hidden factors, in the data's units. Its graph is that given them.
alpha_coupling_ : float
    The coupling's penalty.
"""


@documented(CURVES, _OWN, cites="joint fudge neighbourhoods bh")
@dataclass(eq=False, repr=False, kw_only=True)
class JointGraphicalLasso(CurveParameters, FactorParameters, TableParameters, Networks):
    """A sparse network for each of two or more groups, which borrow strength from one another.

    Examples
    --------
    >>> walks = np.random.default_rng(0).normal(size=(800, 4)).cumsum(axis=1)
    >>> model = JointGraphicalLasso().fit(walks, np.repeat(["a", "b"], 400))
    >>> sorted(model.graphs_["b"].to_networkx().edges)
    [('x0', 'x1'), ('x1', 'x2'), ('x2', 'x3')]
    """

    coupling: Coupling = "group"
    alpha_coupling: float | Literal["auto"] = "auto"

    _method, _takes_labels = "joint", True
    _takes, _otherwise = (Table, Curves), "a list with a covariance for each group"

    def score(self, X: Any, y: Any = None, covariates: Any = None) -> float:
        """Return the mean Gaussian log-likelihood of the samples, each under its group's model."""
        sample = self._new_sample(X, y, covariates)
        loss, preparation = joint_loss(self._scaled_precisions, sample), self._preparation
        for precision, loadings, group in zip(
            self._scaled_precisions, preparation.loadings, sample.by_group(), strict=True
        ):
            if share := group.n_samples / sample.n_samples:
                loss += loss_of_factors(precision, loadings, group) * share
        return preparation.log_likelihood(loss)

    @cached_property
    def precisions_(self) -> dict[Any, Floats]:
        """`sparse_precisions_` as dense arrays, which wait to be read."""
        return {label: dense(own) for label, own in self.sparse_precisions_.items()}

    @cached_property
    def covariances_(self) -> dict[Any, Floats]:
        """Their inverses."""
        return {label: covariance_of(own) for label, own in self.sparse_precisions_.items()}

    def _bytes_to_solve(self, sample: Sample) -> float:
        """A fusion of curves also keeps a matrix or two for each two groups."""
        n_groups, n_scores = sample.n_groups, sample.n_variables * sample.block_size
        fuses = self.coupling != "group" and not (self._is_automatic and self.criterion == "fdr")
        n_matrices = fuses * (sample.block_size > 1) * n_groups**2 * (1 + (n_groups > 2))
        return super()._bytes_to_solve(sample) + 8.0 * n_matrices * n_scores**2

    def _adjusted(
        self, sample: Sample, preparation: Preparation, is_automatic: bool
    ) -> tuple[Sample, Preparation]:
        prior = Prior(sample.n_variables)
        return self._without_factors(sample, preparation, prior, self.fdr, is_automatic)

    def _problem(self, sample: Sample, preparation: Preparation, repeats: Repeats) -> JointProblem:
        if self.alpha_coupling == "auto":
            even = {
                "group": np.sqrt(sample.n_groups),
                "fused": 1 / (sample.n_groups - 1),
                "fused_entries": 1 / ((sample.n_groups - 1) * sample.block_size),
            }[self.coupling]
            coupling = CouplingPenalty(self.coupling, ratio=float(_USUAL_COUPLING * even))
        else:
            coupling = CouplingPenalty(self.coupling, fixed=float(self.alpha_coupling))
        return JointProblem(sample, False, self.tol, Prior(sample.n_variables), coupling)

    def _store_own(self, outcome: Outcome) -> dict[str, Any]:
        design, preparation, fit = outcome.design, outcome.preparation, outcome.fit
        self._scaled_precisions = by_group(fit.solution.estimate, design.n_groups)
        self.classes_ = design.classes[design.sorted_groups]
        self.graphs_, self.sparse_precisions_, self.loadings_ = {}, {}, {}
        for label, group in zip(self.classes_.tolist(), design.sorted_groups, strict=True):
            scaled = self._scaled_precisions[group]
            tests = fit.tests.groups[group] if fit.tests else None
            weights = (
                tests.weights(len(preparation.order))
                if tests
                else precision_weights(scaled, preparation.block_size)
            )
            self.sparse_precisions_[label] = preparation.in_units(scaled)
            self.loadings_[label] = loadings_in_units(preparation.loadings[group], preparation)
            self.graphs_[label] = self._graph(design, preparation, weights, tests)
        self.alpha_coupling_ = outcome.problem.coupling.penalty(fit.alpha)
        return {
            "kind": "joint",
            "steps": [step("coupling", kind=self.coupling, alpha=self.alpha_coupling_)],
            "classes": [str(label) for label in self.classes_],
            "graphs": {str(label): self.graphs_[label] for label in self.classes_},
            "matrices": list(self.sparse_precisions_.values()),
            "alpha_coupling": self.alpha_coupling_,
        }
