"""What every estimator does: check, prepare, choose a graph, resample, and state the findings."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, astuple, dataclass, fields
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from joblib import cpu_count, effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, check_random_state

from blockggm.data import Curves, Data, Recordings, Table, as_data
from blockggm.errors import InputError, quoted
from blockggm.findings import Findings
from blockggm.graph import Graph
from blockggm.inference.edges import EdgeTable
from blockggm.models.parameters import CONSTRAINTS, check_parameters, one_of
from blockggm.numerics.cluster import dask_backend
from blockggm.numerics.memory import count_fitting, require_memory
from blockggm.numerics.parallel import Repeats
from blockggm.numerics.threads import threads_for, usable_cores
from blockggm.progress import showing_progress
from blockggm.samples.covariance import refuse_row_treatments, rows_behind
from blockggm.samples.curves.bases import BasisKind
from blockggm.samples.design import Design
from blockggm.samples.kinds import kind_of, prepare
from blockggm.samples.preparation import Measurement, Preparation, Settings
from blockggm.samples.sample import Sample
from blockggm.selection.path import Path, rank_pairs, trace
from blockggm.selection.problem import Fit, Problem
from blockggm.selection.rule import Choice, Rule
from blockggm.selection.rules.given_alpha import GivenAlpha
from blockggm.selection.rules.given_size import GivenSize
from blockggm.selection.stability import Stability, Subsamples, measure_stability
from blockggm.steps import Step, plain, step


@dataclass(eq=False, repr=False, kw_only=True)
class CurveParameters:
    """The parameters of every model of curves."""

    n_components: int | Literal["auto"] = "auto"
    n_basis: int | Literal["auto"] = "auto"
    basis: BasisKind = "bspline"


@dataclass(eq=False, repr=False, kw_only=True)
class TableParameters:
    """The parameters of every model of tables."""

    nonparanormal: bool | Literal["auto"] = "auto"
    measurement: Measurement = "auto"
    repair: bool = True


@dataclass(frozen=True)
class Outcome:
    """All that a fit has worked out, in the solver's order and scale."""

    design: Design
    preparation: Preparation
    problem: Any
    choice: Choice
    fit: Fit
    stability: Stability | None


@dataclass(eq=False, repr=False)
class Estimator(BaseEstimator):  # type: ignore[misc]
    """The parameters and steps that all models share."""

    alpha: float | Literal["auto"] = "auto"
    _: KW_ONLY
    n_edges: int | None = None
    fdr: float = 0.1
    standardize: bool = True
    band: tuple[float, float] | None = None
    n_resamples: int | Literal["auto"] = "auto"
    tol: float = 1e-8
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None
    verbose: bool = False

    # scikit-learn's searches then pass these on, instead of dropping them.
    __metadata_request__fit: ClassVar = {"groups": True, "covariates": True}
    __metadata_request__score: ClassVar = {"covariates": True}

    _method: ClassVar[str]  # the name of the step that cites it
    _criteria: ClassVar[tuple[str, ...]]
    _takes: ClassVar[tuple[type, ...]]
    _otherwise: ClassVar[str]  # what to use for other kinds of data
    _takes_labels: ClassVar[bool] = False
    _default_resamples: ClassVar[int] = 20
    _finds_changes: ClassVar[bool] = False
    _path_depth: ClassVar[int] = 10  # edges per variable

    def fit(self, X: Any, y: Any = None, groups: Any = None, covariates: Any = None) -> Self:
        """Learn the graph.

        Parameters
        ----------
        X : table of shape (n_samples, n_variables), or curves
            An array, a data frame, `Curves`, `Recordings`, `Covariance`, or what `as_data` knows.
        y : array of shape (n_samples,)
            Each sample's group, for the models that compare groups. For a difference, floats with
            more than two values are a continuous trait. With a list of `Covariance`, their labels.
        groups : array of shape (n_samples,), optional
            Each sample's subject. A subject's samples stay together whenever data is resampled.
        covariates : data frame with a row for each sample, optional
            What to adjust for. Text and categorical columns are factors.
        """
        with self._prepared(X, y, groups, covariates) as (design, preparation, problem, repeats):
            choice = self._rule(repeats).choose(problem)
            fit = problem.finish(choice.reported)
            fit.solution.warn_if_short(type(self).__name__)
            stability = None
            if count := self._count_resamples(problem.sample):
                halves = Subsamples(problem, 0.5, count, repeats)
                stability = measure_stability(halves, fit, choice)
            self._store(Outcome(design, preparation, problem, choice, fit, stability))
        return self

    def path(
        self, X: Any, y: Any = None, max_edges: int | None = None, covariates: Any = None
    ) -> Path:
        """Return the graphs from the empty one up to `max_edges`.

        The default is 10 edges per variable for a network, and 1 for a difference.
        """
        check_parameters({"max_edges": max_edges})
        with self._prepared(X, y, None, covariates, False) as (design, preparation, problem, _):
            usual = problem.edge_counts[0] + self._path_depth * len(preparation.names)
            most = usual if max_edges is None else max_edges
            fits, ended = trace(problem, most)
            return Path(
                np.array([fit.alpha for fit in fits]),
                [self._graph(design, preparation, fit.weights) for fit in fits],
                preparation.restore(rank_pairs(problem, fits)),
                ended,
            )

    @abstractmethod
    def _problem(self, sample: Sample, preparation: Preparation, repeats: Repeats) -> Problem: ...

    @abstractmethod
    def _automatic_rule(self, repeats: Repeats) -> Rule: ...

    @abstractmethod
    def _store_own(self, outcome: Outcome) -> dict[str, Any]:
        """Set the model's own attributes. Return its own fields of `Findings`, and its steps."""

    @property
    def _is_automatic(self) -> bool:
        return self.alpha == "auto" and self.n_edges is None

    def _rule(self, repeats: Repeats) -> Rule:
        if self.alpha != "auto":
            return GivenAlpha(float(self.alpha))
        return self._automatic_rule(repeats) if self.n_edges is None else GivenSize(self.n_edges)

    def _model_step(self, problem: Problem) -> Step:
        return step(self._method)

    def _count_resamples(self, sample: Sample) -> int:
        if self.n_resamples != "auto":
            return self.n_resamples
        return self._default_resamples if self._is_automatic and sample.n_units else 0

    @property
    def _parameters(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @contextmanager
    def _prepared(
        self, X: Any, y: Any, subjects: Any, covariates: Any, treats: bool = True
    ) -> Iterator[tuple[Design, Preparation, Problem, Repeats]]:
        parameters = self._parameters
        check_parameters(parameters, CONSTRAINTS | {"criterion": one_of(*self._criteria)})
        names = parameters.keys() & {field.name for field in fields(Settings)}
        given = {k: parameters[k] for k in names}
        given |= {k: bool(v) for k, v in given.items() if isinstance(v, np.bool_)}
        seed = int(check_random_state(self.random_state).randint(2**31))
        with showing_progress(self.verbose):
            drawn = rows_behind(X, y) if self._takes_labels else None
            X, y = drawn or (X, y)
            data = self._data(X)
            design = self._design(data, y, subjects, covariates)
            if self._takes_labels:
                design.require_comparison()
            treats = treats and self._is_automatic and not drawn
            settings = Settings(treats, self._finds_changes, **given)
            if drawn:
                refuse_row_treatments(design, settings)
            sample, preparation = prepare(data, design, settings)
            preparation.steps.extend([step("rotation")] * bool(drawn))
            self._require_memory(sample)
            n_cores = count_fitting(self._bytes_to_solve(sample), usable_cores())
            repeats = Repeats(seed, self.n_jobs, n_cores)
            with threads_for(sample.n_variables * sample.block_size):
                sample, preparation = self._adjusted(
                    sample, preparation, treats and self._is_automatic
                )
                yield design, preparation, self._problem(sample, preparation, repeats), repeats

    def _adjusted(
        self, sample: Sample, preparation: Preparation, is_automatic: bool
    ) -> tuple[Sample, Preparation]:
        """Take out of the sample what only this model allows for."""
        return sample, preparation

    def _data(self, X: Any) -> Data:
        data = as_data(X)
        if not isinstance(data, (*self._takes, Recordings)):
            raise InputError(
                f"{type(self).__name__} does not take {kind_of(data).name}. Use {self._otherwise}."
            )
        return data

    def _design(self, data: Data, y: Any, subjects: Any = None, covariates: Any = None) -> Design:
        if self._takes_labels and y is None:
            raise InputError(
                "This model requires y to be passed, but the target y is None. Give each sample's "
                "group."
            )
        return Design.of(data.n_rows, y if self._takes_labels else None, subjects, covariates)

    def _require_memory(self, sample: Sample) -> None:
        in_threads = self._count_resamples(sample) and self.n_jobs and not dask_backend()
        at_once = min(effective_n_jobs(self.n_jobs), cpu_count()) if in_threads else 1
        require_memory(
            self._bytes_to_solve(sample) * at_once,
            f"{type(self).__name__} on {sample.n_variables:,} variables",
            "Keep fewer variables or components" + ", run fewer jobs at once" * (at_once > 1),
        )

    def _bytes_to_solve(self, sample: Sample) -> float:
        """Estimate the peak: about six dense matrices for each group."""
        return 48.0 * sample.n_groups * (sample.n_variables * sample.block_size) ** 2

    def _graph(
        self,
        design: Design,
        preparation: Preparation,
        weights: Any,
        tests: EdgeTable | None = None,
        stability: Stability | None = None,
    ) -> Graph:
        """Return the graph of an upper triangle of weights, in the user's order."""
        columns = {"stability": stability.edges} if stability else {}
        columns |= tests.matrices(len(preparation.order)) if tests else {}
        columns = {
            k: preparation.restore(v + v.T) for k, v in (columns | {"weight": weights}).items()
        }
        nodes = {
            k: preparation.by_variable(v) for k, v in (stability.nodes if stability else {}).items()
        }
        return Graph(preparation.names, columns.pop("weight"), columns, nodes)

    def _store(self, outcome: Outcome) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        preparation, fit, stability = outcome.preparation, outcome.fit, outcome.stability
        self._preparation, self._classes = preparation, outcome.design.classes
        self.__dict__.update(preparation.attributes)
        self.n_features_in_ = len(preparation.names)
        if preparation.names != _unnamed(self.n_features_in_):
            self.feature_names_in_ = np.array(preparation.names, dtype=object)
        # A lone subject's sample is pieces of the recordings.
        self.n_samples_ = min(outcome.problem.sample.n_samples, len(outcome.design.groups) or 2**62)
        self.n_missing_ = preparation.n_missing
        self.alpha_, self.n_iter_ = fit.alpha, max(fit.solution.n_iter, 1)
        self.converged_, self.residual_ = fit.solution.converged, fit.solution.residual
        trials = np.array(sorted(map(astuple, outcome.choice.trials), reverse=True)).T
        self.selection_ = pd.DataFrame(
            {"alpha": trials[0], "n_edges": trials[1].astype(int), "score": trials[2]}
        )
        self.graph_ = self._graph(outcome.design, preparation, fit.weights, fit.tests, stability)
        self.n_degenerate_ = 0 if stability is None else stability.n_degenerate
        own = self._store_own(outcome)
        steps = [self._model_step(outcome.problem), *preparation.steps, *outcome.choice.steps]
        sizes = outcome.problem.sample.group_sizes[outcome.design.sorted_groups]
        self.findings_ = Findings.of_steps(
            steps + own.pop("steps", []) + ([] if stability is None else stability.steps),
            model=type(self).__name__,
            settings={name: plain(value) for name, value in sorted(self._parameters.items())},
            certificate={
                "converged": plain(self.converged_),
                "residual": plain(self.residual_),
                "n_iter": plain(self.n_iter_),
            },
            n_samples=self.n_samples_,
            n_subjects=outcome.design.n_subjects or None,
            group_sizes=[int(n) for n, _ in zip(sizes, own.get("classes", ()), strict=False)],
            n_missing=self.n_missing_,
            alpha=plain(self.alpha_),
            graph=self.graph_,
            selection=self.selection_,
            **preparation.findings,
            **own,
        )
        self.explanation_, self.notes_ = self.findings_.explanation, self.findings_.notes

    def _new_sample(self, X: Any, y: Any = None, covariates: Any = None) -> Sample:
        """Return new samples' scores, on the fitted means, scales and basis."""
        data, design = self._new_data(X, y)
        return self._preparation.transform(data, design, covariates)

    def _new_data(self, X: Any, y: Any = None) -> tuple[Data, Design]:
        check_is_fitted(self)
        data, names = self._data(X), self._preparation.names
        if len(data.names) != len(names):
            raise InputError(
                f"X has {len(data.names)} features, but {type(self).__name__} is expecting "
                f"{len(names)} features as input."
            )
        if data.names != names and _unnamed(len(names)) not in (data.names, names):
            raise InputError(f"Pass the variables in the fitted order: {quoted(names)}.")
        return data, self._design(data, y).among(self._classes)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = tags.input_tags.sparse = Table in self._takes
        tags.input_tags.three_d_array = Curves in self._takes
        tags.target_tags.required = self._takes_labels
        return tags


def _unnamed(count: int) -> list[str]:
    return [f"x{index}" for index in range(count)]
