"""What changed between two groups? FuDGE for curves, and the differential network for tables."""

from dataclasses import dataclass
from typing import Any, Literal

from scipy import sparse
from sklearn.utils import ClassifierTags

from blockggm.data import Curves, Table
from blockggm.graph import Graph
from blockggm.inference.permutation import usual_permutations
from blockggm.inference.refit import dtrace_loss
from blockggm.models.base import CurveParameters, Estimator, Outcome, TableParameters
from blockggm.models.docstrings import CURVES, documented
from blockggm.models.problems.difference import DifferenceProblem
from blockggm.numerics.parallel import Repeats
from blockggm.samples.design import Design
from blockggm.samples.preparation import Preparation
from blockggm.samples.sample import Sample
from blockggm.selection.rule import Rule
from blockggm.selection.rules.changes import TestedChanges
from blockggm.selection.rules.overall_test import AfterOverallTest
from blockggm.selection.rules.selective_validation import SelectiveValidation
from blockggm.steps import plain

_SOLVER = "or, for two covariances, blockggm.solvers.dtrace"
_OWN = """
criterion : {"test", "scv"}
    How `alpha="auto"` picks edges, once the permutation test has found a difference: by tests,
    or by selective cross-validation.
shrinkage : float or "auto"
    ρ in (1 − ρ) S + ρ blockdiag(S). With 0 there may be no solution.
threshold : float
    ε: an edge needs a block of Δ with a larger norm, on the standardised scale.
level : float
    The significance level of the permutation test.
n_permutations : int or "auto"
    "auto" tests only when neither `alpha` nor `n_edges` is given.
graph_ : Graph
    The changed edges. A weight is an entry of Δ on the standardised scale or, for curves, the
    norm of a block.
delta_ : sparse array of shape (pM, pM)
    Θ(classes_[0]) − Θ(classes_[1]), symmetric, in the data's units. M is 1 for a table.
classes_ : array of shape (2,)
    The labels, sorted.
p_value_ : float
    For "no connection differs"; NaN if no test was run.
shrinkage_ : float
    ρ.
"""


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
    _group_counts, _path_depth = range(2, 3), 1
    _permutes_rows = True

    def score(self, X: Any, y: Any, covariates: Any = None) -> float:
        """Return minus the D-trace loss of these samples, on the standardised scale."""
        sample = self._new_sample(X, y, covariates)
        return -dtrace_loss(self._scaled_delta, sample)

    def _bytes_to_solve(self, sample: Sample) -> float:
        if (factor := sample.factor) is None:
            return super()._bytes_to_solve(sample)
        return 48.0 * sample.n_variables**2 + 16 * factor.nbytes

    def _problem(
        self, sample: Sample, preparation: Preparation, repeats: Repeats
    ) -> DifferenceProblem:
        usual = min(3 / int(sample.group_sizes.min()), 0.2)
        shrinkage = usual if self.shrinkage == "auto" else self.shrinkage
        return DifferenceProblem(sample, shrinkage, self.threshold, self.tol)

    def _automatic_rule(self, repeats: Repeats) -> Rule:
        return SelectiveValidation(repeats) if self.criterion == "scv" else TestedChanges()

    def _rule(self, repeats: Repeats) -> Rule:
        rule, count = super()._rule(repeats), self.n_permutations
        if count == "auto":
            count = usual_permutations(self.level) if self._is_automatic else 0
        return (
            AfterOverallTest(rule, count, self.level, self._is_automatic, repeats)
            if count
            else rule
        )

    def _graph(self, design: Design, preparation: Preparation, weights: Any, *more: Any) -> Graph:
        oriented = _orientation(design) * weights if preparation.is_signed else abs(weights)
        return super()._graph(design, preparation, oriented, *more)

    def _store_own(self, outcome: Outcome) -> dict[str, Any]:
        delta, sign = outcome.fit.solution.estimate, _orientation(outcome.design)
        self._scaled_delta = sparse.csr_array((delta + delta.T) / 2)
        self.classes_ = outcome.design.classes[::sign]
        self.shrinkage_, self.p_value_ = outcome.problem.shrinkage, outcome.choice.p_value
        self.delta_ = outcome.preparation.in_units(sign * self._scaled_delta, is_change=True)
        return {
            "kind": "difference",
            "classes": [str(label) for label in self.classes_],
            "matrices": [self.delta_],
            "p_value": plain(self.p_value_),
        }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags


def _orientation(design: Design) -> int:
    """Groups are solved in order of appearance, so that swapping labels changes only the sign."""
    return 1 if design.sorted_groups[0] == 0 else -1


@documented(_OWN, cites="dtrace")
@dataclass(eq=False, repr=False, kw_only=True)
class DifferentialNetwork(TableParameters, Difference):
    """The connections that differ between two groups of a table's samples.

    Examples
    --------
    >>> import numpy as np
    >>> table = np.random.default_rng(1).normal(size=(400, 6))
    >>> table[200:, 1] += table[200:, 0]
    >>> changes = DifferentialNetwork().fit(table, ["before"] * 200 + ["after"] * 200)
    >>> changes.graph_.edges[["source", "target"]]
      source target
    0     x0     x1
    """

    _method, _takes, _otherwise = "dtrace", (Table,), f"FuDGE {_SOLVER}"


@documented(_OWN, CURVES, cites="fudge")
@dataclass(eq=False, repr=False, kw_only=True)
class FuDGE(CurveParameters, Difference):
    """The connections that differ between two groups of multichannel curves.

    Examples
    --------
    >>> from blockggm.evaluation import simulate_changes
    >>> study = simulate_changes(model=4, n_variables=10)
    >>> sorted(FuDGE().fit(study.curves, study.labels).graph_.to_networkx().edges)
    [('x0', 'x3'), ('x1', 'x4'), ('x2', 'x5'), ('x3', 'x6')]
    """

    _method, _takes, _otherwise = "fudge", (Curves,), f"DifferentialNetwork {_SOLVER}"
