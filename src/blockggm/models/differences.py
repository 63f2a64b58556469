"""What changed between two groups? FuDGE for curves, and the differential network for tables."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
from scipy import sparse
from sklearn.utils import ClassifierTags

from blockggm.data import Covariance, Curves, Table
from blockggm.errors import InputError
from blockggm.graph import Graph
from blockggm.inference.permutation import permutation_p_value, usual_permutations
from blockggm.models.base import CurveParameters, Estimator, Job, Plan
from blockggm.models.problems.changed_edges import (
    SEE_CANDIDATES,
    by_selective_validation,
    by_testing,
)
from blockggm.models.problems.difference import DifferenceProblem, dtrace_loss, is_low_rank
from blockggm.samples.labels import Labels, encode_groups
from blockggm.samples.scores import Sample, Scores, require_scores
from blockggm.selection.choice import Choice
from blockggm.selection.problem import Fit
from blockggm.selection.resampling import Stability
from blockggm.selection.search import Trial, empty_fit

_SOLVER = "blockggm.solvers.dtrace, which takes two covariances"


@dataclass(eq=False, repr=False, kw_only=True)
class Difference(Estimator):
    """A model of Δ = Θ(classes_[0]) − Θ(classes_[1])."""

    criterion: Literal["test", "scv"] = "test"
    shrinkage: float | Literal["auto"] = "auto"
    threshold: float = 0.0
    level: float = 0.05
    n_permutations: int | Literal["auto"] = "auto"
    tol: float = 1e-6

    _criteria = ("test", "scv")
    _path_depth = 1

    def score(self, X: Any, y: Any) -> float:
        """Return minus the D-trace loss of these samples, on the standardised scale."""
        scores = self._new_scores(X, y)
        return -dtrace_loss(self._scaled_delta, scores)

    def _labels(self, y: Any, n_samples: int) -> Labels:
        return encode_groups(y, n_samples, most=2)

    def _bytes_to_solve(self, sample: Sample) -> float:
        if isinstance(sample, Scores) and is_low_rank(sample):
            return 48.0 * sample.n_variables**2 + 16 * sample.values.nbytes
        return super()._bytes_to_solve(sample)

    def _shrinkage(self, job: Job) -> float:
        if self.shrinkage != "auto":
            return self.shrinkage
        return min(3 / int(np.bincount(job.labels.codes).min()), 0.2)

    def _plan(self, job: Job) -> Plan:
        scores = require_scores(job.sample, "Comparing groups")
        make = partial(
            DifferenceProblem,
            shrinkage=self._shrinkage(job),
            threshold=self.threshold,
            tol=self.tol,
        )
        if self.criterion == "scv":
            return Plan(make, lambda: by_selective_validation(make(scores), job.tuning.repeats))
        return Plan(make, lambda: by_testing(make(scores)))

    def _choose(self, job: Job, plan: Plan) -> Choice:
        self.p_value_ = self._test(job)
        verdict = ""
        if not np.isnan(self.p_value_):
            finding = "differ" if self.p_value_ <= self.level else "do not differ significantly"
            verdict = (
                f"The groups' networks {finding} (permutation test, p = {self.p_value_:.3g}). "
            )
        if self._is_automatic and self.p_value_ > self.level:
            fit = empty_fit(plan.make_problem(job.sample))
            explanation = f"{verdict}No edges are reported. {SEE_CANDIDATES}"
            return Choice(fit, fit, [Trial(fit.alpha, 0, 0)], explanation)
        choice = super()._choose(job, plan)
        return replace(choice, explanation=verdict + choice.explanation)

    def _test(self, job: Job) -> float:
        count = self.n_permutations
        if count == "auto":
            count = usual_permutations(self.level) if self._is_automatic else 0
        if not count:
            return float("nan")
        if 1 / (count + 1) > self.level:
            raise InputError(
                f"With {count} permutations no p-value can reach level {self.level:g}. Use at "
                f"least {int(np.ceil(1 / self.level)) - 1}."
            )
        return permutation_p_value(require_scores(job.sample, "A test"), count, job.tuning.repeats)

    def _graph(self, job: Job, fit: Fit, stability: Stability | None = None) -> Graph:
        is_table = job.preparation.basis is None
        weights = _orientation(job) * fit.weights if is_table else abs(fit.weights)
        return super()._graph(job, replace(fit, weights=weights), stability)

    def _store(self, job: Job, fit: Fit, stability: Stability | None) -> None:
        delta = fit.solution.estimate
        self._scaled_delta = sparse.csr_array((delta + delta.T) / 2)
        self.classes_ = job.labels.classes[:: _orientation(job)]
        self.shrinkage_ = self._shrinkage(job)
        self.graph_ = self._graph(job, fit, stability)
        self.delta_ = job.preparation.in_units(_orientation(job) * self._scaled_delta)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags


def _orientation(job: Job) -> int:
    """Groups are solved in order of appearance, so that swapping labels changes only the sign."""
    return 1 if job.labels.sorted_codes[0] == 0 else -1


@dataclass(eq=False, repr=False, kw_only=True)
class DifferentialNetwork(Difference):
    """The connections that differ between two groups of a table's samples.

    Parameters
    ----------
    alpha : float or "auto"
        The penalty. With "auto" the graph is empty unless a permutation test finds a difference.
    n_edges : int, optional
        Instead of `alpha`: find the largest graph with at most so many edges.
    criterion : {"test", "scv"}
        How "auto" picks edges: by stepwise tests, or by selective cross-validation.
    shrinkage : float or "auto"
        ρ in (1 − ρ) S + ρ blockdiag(S). With 0 there may be no solution.
    threshold : float
        ε: an edge needs a block of Δ with a larger norm, on the standardised scale.
    level : float
        The significance level of the permutation test.
    n_permutations : int or "auto"
        "auto" tests only when the penalty is chosen automatically.
    nonparanormal : bool
        Use normal scores of ranks, for skewed or heavy-tailed variables.
    standardize, n_resamples, tol, random_state, n_jobs, verbose
        As for every model; see `docs/reference.md`.

    Attributes
    ----------
    graph_ : Graph
        Weights are the entries of Δ on the standardised scale.
    delta_ : sparse array of shape (p, p)
        Θ(classes_[0]) − Θ(classes_[1]), symmetric, in the data's units.
    classes_ : array of shape (2,)
        The labels, sorted.
    p_value_ : float
        For "no connection differs"; NaN if no test was run.
    shrinkage_ : float

    Examples
    --------
    >>> table = np.random.default_rng(1).normal(size=(400, 6))
    >>> table[200:, 1] += table[200:, 0]
    >>> changes = DifferentialNetwork().fit(table, ["before"] * 200 + ["after"] * 200)
    >>> changes.graph_.edges[["source", "target"]]
      source target
    0     x0     x1
    """

    nonparanormal: bool = False

    _refuses: ClassVar[dict[type, str]] = {Curves: "FuDGE", Covariance: _SOLVER}


@dataclass(eq=False, repr=False, kw_only=True)
class FuDGE(CurveParameters, Difference):
    """The connections that differ between two groups of multichannel curves.

    Parameters
    ----------
    n_components, n_basis : int or "auto"
        M, the principal components kept per variable, and L, the functions fitted to each curve.
    basis : {"bspline", "fourier"}

    The other parameters and attributes are those of `DifferentialNetwork`. Weights are the norms
    of the M × M blocks of Δ on the standardised scale, and `basis_` holds the eigenfunctions.

    Examples
    --------
    >>> from blockggm.evaluation import simulate_changes
    >>> study = simulate_changes(model=4, n_variables=10)
    >>> sorted(FuDGE().fit(study.curves, study.labels).graph_.to_networkx().edges)
    [('x0', 'x3'), ('x1', 'x4'), ('x2', 'x5'), ('x3', 'x6')]
    """

    _refuses: ClassVar[dict[type, str]] = {Table: "DifferentialNetwork", Covariance: _SOLVER}
