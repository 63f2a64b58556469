"""What do several groups share? The joint graphical lasso, for tables and for curves."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal, cast, get_args

import numpy as np

from blockggm.data import Covariance
from blockggm.models.base import CurveParameters, Estimator, Job, Plan
from blockggm.models.problems.joint import JointFit, JointProblem, Tie, joint_loss
from blockggm.models.problems.network import precision_weights
from blockggm.numerics.linalg import inverse
from blockggm.samples.labels import Labels, encode_groups
from blockggm.samples.scores import Sample, Scores, require_scores
from blockggm.selection.criteria import Criterion
from blockggm.selection.problem import Fit
from blockggm.selection.resampling import Stability
from blockggm.selection.settings import most_revealing
from blockggm.solvers.glasso.blockwise.penalty import Coupling
from blockggm.solvers.joint import by_group

# How hard the coupling pulls on a block, as a multiple of alpha's pull. The first is the usual.
_PULLS = (0.3, 0.1, 1.0)


@dataclass(eq=False, repr=False, kw_only=True)
class JointGraphicalLasso(CurveParameters, Estimator):
    """A sparse network for each of two or more groups, which borrow strength from one another.

    Parameters
    ----------
    alpha : float or "auto"
        The penalty on each group's edges.
    coupling : {"group", "fused", "fused_entries"}
        Whether the groups are drawn to the same edges, to the same blocks of the precision
        matrix, or to the same single entries. For a table the last two are one model.
    alpha_coupling : float or "auto"
        The coupling's penalty. "auto" is a multiple of `alpha` that is chosen from the data.
    n_edges : int, optional
        Instead of `alpha`: find the largest union of the graphs with at most so many edges.
    criterion, nonparanormal
        As for `GraphicalLasso`.
    n_components, n_basis, basis
        As for `FunctionalGraphicalLasso`. Tables ignore them.

    Attributes
    ----------
    classes_ : array
        The labels, sorted.
    graphs_, precisions_, covariances_ : dicts by label
        The matrices are in the data's units.
    graph_ : Graph
        The union, with each edge's strongest weight and its stability.
    alpha_, alpha_coupling_ : float

    Examples
    --------
    >>> walks = np.random.default_rng(0).normal(size=(800, 4)).cumsum(axis=1)
    >>> model = JointGraphicalLasso().fit(walks, np.repeat(["a", "b"], 400))
    >>> sorted(model.graphs_["b"].to_networkx().edges)
    [('x0', 'x1'), ('x1', 'x2'), ('x2', 'x3')]
    """

    coupling: Coupling = "group"
    alpha_coupling: float | Literal["auto"] = "auto"
    criterion: Criterion = "fdr"
    nonparanormal: bool = False

    _criteria = get_args(Criterion)
    _refuses: ClassVar[dict[type, str]] = {Covariance: "blockggm.solvers.joint_graphical_lasso"}

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean Gaussian log-likelihood of the samples, each under its group's model."""
        loss = joint_loss(self._scaled_precisions, self._new_scores(X, y))
        return self._preparation.log_likelihood(loss)

    def _labels(self, y: Any, n_samples: int) -> Labels:
        return encode_groups(y, n_samples, most=None)

    def _bytes_to_solve(self, sample: Sample) -> float:
        """A fusion also keeps a matrix or two for each two groups."""
        n_groups = sample.n_groups if isinstance(sample, Scores) else 1
        n_matrices = 0 if self.coupling == "group" else n_groups**2 * (1 + (n_groups > 2))
        n_scores = sample.n_variables * sample.block_size
        return super()._bytes_to_solve(sample) + 8.0 * n_matrices * n_scores**2

    def _plan(self, job: Job) -> Plan:
        scores = require_scores(job.sample, "A joint model")
        ties = self._ties(scores)
        makers = [partial(JointProblem, tie=tie, tol=self.tol) for tie in ties]
        tunings = [replace(job.tuning, strength=partial(tie.strength, scores)) for tie in ties]
        candidates = zip(tunings, (make(scores) for make in makers), strict=True)
        best, found = most_revealing(candidates) if len(ties) > 1 else (0, None)
        choose = partial(tunings[best].choose, self.criterion, makers[best], found=found)
        return Plan(makers[best], choose)

    def _ties(self, scores: Scores) -> list[Tie]:
        if self.alpha_coupling != "auto":
            return [Tie(self.coupling, fixed=float(self.alpha_coupling))]
        # At these ratios the coupling pulls on one group's block as hard as alpha does.
        even = {
            "group": np.sqrt(scores.n_groups),
            "fused": 1 / (scores.n_groups - 1),
            "fused_entries": 1 / ((scores.n_groups - 1) * scores.block_size),
        }[self.coupling]
        return [Tie(self.coupling, ratio=float(pull * even)) for pull in _PULLS]

    def _store(self, job: Job, fit: Fit, stability: Stability | None) -> None:
        self._scaled_precisions = by_group(fit.solution.estimate, len(job.labels.classes))
        self.classes_ = job.labels.classes[job.labels.sorted_codes]
        self.graph_ = self._graph(job, fit, stability)
        self.graphs_, self.precisions_, self.covariances_ = {}, {}, {}
        for label, code in zip(self.classes_.tolist(), job.labels.sorted_codes, strict=True):
            scaled = self._scaled_precisions[code]
            weights = precision_weights(scaled, job.sample.block_size)
            self.graphs_[label] = self._graph(job, replace(fit, weights=weights))
            self.precisions_[label] = job.preparation.in_units(scaled).toarray()
            self.covariances_[label] = inverse(self.precisions_[label])
        self.alpha_coupling_ = cast(JointFit, fit).alpha_coupling
        if self.alpha_coupling == "auto" and fit.n_edges:
            self.explanation_ += (
                f" The coupling's penalty, {self.alpha_coupling_:.4g}, is the multiple of alpha "
                "that reveals the most edges at the same share of chance ones."
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
