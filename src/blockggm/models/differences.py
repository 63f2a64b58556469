"""What changed between groups? FuDGE for curves, and the differential network for tables."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.utils import ClassifierTags

from blockggm.data import Curves, Data, Table
from blockggm.errors import InputError
from blockggm.graph import Graph
from blockggm.inference.differences.permutation import usual_permutations
from blockggm.inference.differences.recordings import Connectomes
from blockggm.inference.differences.refit import dtrace_loss
from blockggm.inference.differences.sides import Frame, comparisons_of, fewest_effective
from blockggm.inference.edges import EdgeTable
from blockggm.models.base import CurveParameters, Estimator, Outcome, TableParameters
from blockggm.models.change_tables import amplitude_table, labelled, subnetwork_table
from blockggm.models.docstrings import CURVES, documented
from blockggm.models.problems.difference import DifferenceProblem
from blockggm.models.problems.recordings import RecordingsProblem
from blockggm.numerics.parallel import Repeats
from blockggm.samples.design import Design
from blockggm.samples.preparation import Preparation
from blockggm.samples.recordings.sample import Scans
from blockggm.samples.sample import Sample
from blockggm.selection.problem import Problem
from blockggm.selection.rule import Rule
from blockggm.selection.rules.changes import TestedChanges
from blockggm.selection.rules.overall_test import AfterOverallTest
from blockggm.selection.rules.selective_validation import SelectiveValidation
from blockggm.selection.stability import Stability
from blockggm.steps import Step, plain, step

_LIST = "or a list with a covariance for each group"
_OWN = """
criterion : {"test", "scv"}
    How `alpha="auto"` picks edges, once the permutation test has found a difference: by tests,
    or by selective cross-validation.
standardize : bool
    Remove each group's gain on each variable. False gives the plain difference of precision
    matrices.
shrinkage : float or "auto"
    ρ in (1 − ρ) S + ρ blockdiag(S). With 0 there may be no solution.
threshold : float
    ε: an edge needs a block of Δ with a larger norm, on the standardised scale.
level : float
    The significance level of the permutation test.
n_permutations : int or "auto"
    "auto" tests only when neither `alpha` nor `n_edges` is given.
graph_ : Graph
    The changed edges. A weight is the partial correlation in the second class less that in the
    first, its range over more classes, or its slope along a trait. For curves it is the norm of a
    block of Δ. By default edges have p-values, q-values and each class's partial correlation.
delta_ : sparse array of shape (pM, pM)
    Θ(classes_[0]) − Θ(classes_[1]), symmetric, in the data's units at a common amplitude. For a
    trait it is minus the slope of Θ. M is 1 for a table. With more classes it is a dictionary of
    Θ(the rest) − Θ(class).
classes_ : array
    The labels, sorted; none for a trait.
p_value_ : float
    For "no connection differs"; NaN if no test was run.
subnetworks_ : DataFrame or None
    The connected sets of changed pairs, heaviest first, with a row for each pair: subnetwork,
    source, target, statistic (its z), and the set's family-wise p_value. None without a test.
amplitudes_ : DataFrame
    For each variable, the ratio of its standard deviations, with a p_value and a q_value.
shrinkage_ : float
    ρ or, for recordings, the ridge.
"""


@dataclass(eq=False, repr=False, kw_only=True)
class Difference(Estimator):
    """A model of Δ = Θ(classes_[0]) − Θ(classes_[1]), or of its like for another design."""

    criterion: Literal["test", "scv"] = "test"
    shrinkage: float | Literal["auto"] = "auto"
    threshold: float = 0.0
    level: float = 0.05
    n_permutations: int | Literal["auto"] = "auto"
    tol: float = 1e-6

    _criteria = ("test", "scv")
    _takes_labels, _finds_changes, _path_depth = True, True, 1

    def score(self, X: Any, y: Any, covariates: Any = None) -> float:
        """Return minus the D-trace loss of these samples, on the standardised scale."""
        sample = self._new_sample(X, y, covariates).rows
        design = sample.design
        if covariates is not None:
            design = self._design(self._data(X), y, None, covariates).among(self._classes)
        if not design.has_trait and not np.bincount(design.groups, minlength=design.n_groups).all():
            raise InputError("Scoring a difference needs samples of every group.")
        both = zip(self._scaled, comparisons_of(replace(sample, design=design)), strict=True)
        return -sum(dtrace_loss(delta, own.with_gains(*gains)) for (delta, gains), own in both)

    def _design(self, data: Data, y: Any, subjects: Any = None, covariates: Any = None) -> Design:
        values = np.asarray(y)
        if values.dtype.kind == "f" and len(np.unique(values[~np.isnan(values)])) > 2:
            return Design.along(data.n_rows, values, subjects, covariates)
        return super()._design(data, y, subjects, covariates)

    def _model_step(self, problem: Problem) -> Step:
        return step(self._method if isinstance(problem, DifferenceProblem) else "linear_model")

    def _bytes_to_solve(self, sample: Sample) -> float:
        if (factor := sample.factor) is None:
            return super()._bytes_to_solve(sample)
        is_tested = self._is_automatic and self.criterion == "test"
        return 48.0 * sample.n_variables**2 * (not is_tested) + 16 * factor.nbytes

    def _problem(self, sample: Sample, preparation: Preparation, repeats: Repeats) -> Problem:
        if isinstance(sample, Scans):
            return RecordingsProblem(sample, Connectomes.of(sample), self.threshold)
        functions = preparation.findings.get("eigenfunctions")
        functions = None if functions is None else functions[preparation.order]
        usual = min(3 / fewest_effective(sample.rows), 0.2)
        shrinkage = usual if self.shrinkage == "auto" else self.shrinkage
        frame = Frame(sample.rows, self.standardize, functions)
        return DifferenceProblem(sample, frame, shrinkage, self.threshold, self.tol)

    def _automatic_rule(self, repeats: Repeats) -> Rule:
        return SelectiveValidation(repeats) if self.criterion == "scv" else TestedChanges(self.fdr)

    def _rule(self, repeats: Repeats) -> Rule:
        rule, count = super()._rule(repeats), self.n_permutations
        if count == "auto":
            count = usual_permutations(self.level) if self._is_automatic else 0
        return (
            AfterOverallTest(rule, count, self.level, self._is_automatic, repeats)
            if count
            else rule
        )

    def _graph(
        self,
        design: Design,
        preparation: Preparation,
        weights: Any,
        tests: EdgeTable | None = None,
        stability: Stability | None = None,
    ) -> Graph:
        sign = _orientation(design) if preparation.is_signed else 1
        weights = sign * weights if preparation.is_signed else abs(weights)
        tests = tests and labelled(tests, design, sign)
        return super()._graph(design, preparation, weights, tests, stability)

    def _store_own(self, outcome: Outcome) -> dict[str, Any]:
        problem, preparation, design = outcome.problem, outcome.preparation, outcome.design
        sign, permuted = _orientation(design), outcome.choice.permuted
        contrasts = problem.contrasts
        deltas = [sparse.csr_array((own + own.T) / 2) for own in problem.deltas(outcome.fit)]
        gains = [(1.0, 1.0)] * len(deltas)
        has_rows = isinstance(problem, DifferenceProblem)
        if has_rows and outcome.fit.solution.estimate.nnz:
            gains = [own.gains for own in problem.comparisons]
        self._scaled = list(zip(deltas, gains, strict=True))
        matrices = [
            preparation.in_units(sign / span * delta, is_change=True)
            for delta, span in zip(deltas, contrasts.spans, strict=True)
        ]
        self.classes_ = design.classes[design.sorted_groups][: 0 if design.has_trait else None]
        self.delta_: Any = matrices[0]
        if len(matrices) > 1:
            matrices = [matrices[group] for group in design.sorted_groups]
            self.delta_ = dict(zip(self.classes_.tolist(), matrices, strict=True))
        self.shrinkage_ = problem.shrinkage if has_rows else problem.connectomes.ridge
        self.p_value_ = permuted.p_value if permuted else np.nan
        self.subnetworks_ = (
            subnetwork_table(permuted.subnetworks, preparation) if permuted else None
        )
        self.amplitudes_ = amplitude_table(preparation, contrasts, sign)
        self._preparation = replace(preparation, log_variances=None)
        return {
            "kind": "difference",
            "classes": [str(label) for label in self.classes_],
            "matrices": matrices,
            "p_value": plain(self.p_value_),
            "subnetworks": self.subnetworks_,
            "amplitudes": self.amplitudes_,
            "steps": self._steps(design, has_rows),
        }

    def _steps(self, design: Design, has_rows: bool) -> list[Step]:
        steps = [step("gains")] * self.standardize
        steps = steps if has_rows else [step("connectomes", ridge=self.shrinkage_)]
        steps += [step("trait")] * design.has_trait
        steps += [step("several_groups")] * (design.n_groups > 2)
        if design.confounders and has_rows:
            steps.append(step("overlap", names=design.confounders.names))
        if count := (self.amplitudes_["q_value"] <= self.fdr).sum():
            verb = "changes with the trait" if design.has_trait else "differs between the groups"
            steps.append(step("amplitudes", count=count, verb=verb))
        return steps

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags()
        return tags


def _orientation(design: Design) -> int:
    """Groups are solved in order of appearance, so that swapping labels changes only the sign."""
    return -1 if design.n_groups == 2 and design.sorted_groups[0] else 1


@documented(_OWN, cites="dtrace")
@dataclass(eq=False, repr=False, kw_only=True)
class DifferentialNetwork(TableParameters, Difference):
    """The connections that differ between groups of a table's samples, or along a trait.

    Examples
    --------
    >>> import numpy as np
    >>> table = np.random.default_rng(0).normal(size=(400, 6))
    >>> table[200:, 1] += table[200:, 0]
    >>> changes = DifferentialNetwork().fit(table, ["before"] * 200 + ["after"] * 200)
    >>> changes.graph_.edges[["source", "target"]].head(1)
      source target
    0     x0     x1
    """

    _method, _takes, _otherwise = "dtrace", (Table,), f"FuDGE for curves, {_LIST}"


@documented(_OWN, CURVES, cites="fudge")
@dataclass(eq=False, repr=False, kw_only=True)
class FuDGE(CurveParameters, Difference):
    """The connections that differ between groups of multichannel curves, or along a trait.

    Examples
    --------
    >>> from blockggm.evaluation import simulate_changes
    >>> study = simulate_changes(model=4, n_variables=10)
    >>> sorted(FuDGE().fit(study.curves, study.labels).graph_.to_networkx().edges)
    [('x0', 'x3'), ('x1', 'x4'), ('x2', 'x5'), ('x3', 'x6')]
    """

    _method, _takes, _otherwise = "fudge", (Curves,), "DifferentialNetwork"
