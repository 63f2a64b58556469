"""What every estimator does: check, prepare, choose a penalty, resample, and store the result."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, astuple, dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from joblib import cpu_count, effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, check_random_state

from blockggm.data import Covariance, Curves, Data, Table, as_data
from blockggm.errors import InputError, quoted
from blockggm.graph import Graph
from blockggm.models.parameters import RULES, check_parameters, one_of
from blockggm.numerics.cluster import dask_backend
from blockggm.numerics.memory import require_memory
from blockggm.numerics.parallel import Repeats
from blockggm.numerics.threads import threads_for
from blockggm.progress import showing_progress
from blockggm.samples.curves.bases import BasisKind
from blockggm.samples.curves.fpca import CurveSettings
from blockggm.samples.labels import Labels, encode, one_group
from blockggm.samples.preparation import Preparation, Settings, prepare
from blockggm.samples.scores import Sample, Scores, require_scores
from blockggm.selection.choice import Choice, given_alpha, given_size
from blockggm.selection.criteria import Tuning
from blockggm.selection.path import Path, rank_pairs, trace
from blockggm.selection.problem import Fit, Problem
from blockggm.selection.resampling import Stability, Subsamples, measure_stability


@dataclass(frozen=True)
class Job:
    """One call's data, ready to be solved."""

    tuning: Tuning
    preparation: Preparation
    labels: Labels

    @property
    def sample(self) -> Sample:
        return self.tuning.sample


@dataclass(frozen=True)
class Plan:
    """How to set up the model on any sample, and how to choose its penalty from the data."""

    make_problem: Callable[[Any], Problem]
    choose: Callable[[], Choice]
    finish: Callable[[Any, Fit], Fit] | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class CurveParameters:
    """The parameters of every model of curves."""

    n_components: int | Literal["auto"] = "auto"
    n_basis: int | Literal["auto"] = "auto"
    basis: BasisKind = "bspline"


@dataclass(eq=False, repr=False)
class Estimator(BaseEstimator):  # type: ignore[misc]
    """The parameters and steps that all models share. `docs/reference.md` describes them."""

    alpha: float | Literal["auto"] = "auto"
    _: KW_ONLY
    n_edges: int | None = None
    standardize: bool = True
    n_resamples: int | Literal["auto"] = "auto"
    tol: float = 1e-8
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None
    verbose: bool = False

    _criteria: ClassVar[tuple[str, ...]]
    _default_resamples: ClassVar[int] = 20
    _path_depth: ClassVar[int] = 10  # edges per variable
    # For each kind of data that the model does not take, what to use instead.
    _refuses: ClassVar[dict[type, str]] = {}

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn the graph.

        Parameters
        ----------
        X : table of shape (n_samples, n_variables), or curves
            An array, a data frame, `Curves`, `Covariance`, or any object that `as_data` knows.
        y : array of shape (n_samples,)
            Each sample's group, for the models that compare groups.
        groups : array of shape (n_samples,), optional
            Each sample's subject. A subject's samples stay together whenever data is resampled.
        """
        with self._working_on(X, y, groups) as job:
            plan = self._plan(job)
            choice = self._choose(job, plan)
            fit = choice.reported
            if plan.finish:
                fit = plan.finish(plan.make_problem(job.sample), fit)
            fit.solution.warn_if_short(type(self).__name__)
            stability = self._resample(job, plan, choice, fit)
            self._store_shared(job, choice, stability)
            self._store(job, fit, stability)
        return self

    def path(self, X: Any, y: Any = None, max_edges: int | None = None) -> Path:
        """Return the graphs from the empty one up to `max_edges`.

        The default is 10 edges per variable for a network, and 1 for a difference.
        """
        check_parameters({"max_edges": max_edges})
        with self._working_on(X, y, None) as job:
            problem = self._plan(job).make_problem(job.sample)
            most = self._path_depth * problem.n_variables if max_edges is None else max_edges
            fits, ended = trace(problem, most)
            return Path(
                np.array([fit.alpha for fit in fits]),
                [self._graph(job, fit) for fit in fits],
                job.preparation.restore(rank_pairs(problem, fits)),
                ended,
            )

    @property
    def _is_automatic(self) -> bool:
        return self.alpha == "auto" and self.n_edges is None

    def _labels(self, y: Any, n_samples: int) -> Labels:
        return one_group(n_samples)

    @abstractmethod
    def _plan(self, job: Job) -> Plan: ...

    @abstractmethod
    def _store(self, job: Job, fit: Fit, stability: Stability | None) -> None:
        """Set the model's own fitted attributes, `graph_` among them."""

    @contextmanager
    def _working_on(self, X: Any, y: Any, subjects: Any) -> Iterator[Job]:
        with showing_progress(self.verbose):
            job = self._job(X, y, subjects)
            self._require_memory(job.sample)
            with threads_for(job.sample.n_variables * job.sample.block_size):
                yield job

    def _require_memory(self, sample: Sample) -> None:
        resamples = self._is_automatic if self.n_resamples == "auto" else self.n_resamples
        in_threads = resamples and self.n_jobs and not dask_backend()
        at_once = min(effective_n_jobs(self.n_jobs), cpu_count()) if in_threads else 1
        require_memory(
            self._bytes_to_solve(sample) * at_once,
            f"{type(self).__name__} on {sample.n_variables:,} variables",
            "Keep fewer variables or components" + ", run fewer jobs at once" * (at_once > 1),
        )

    def _bytes_to_solve(self, sample: Sample) -> float:
        """Estimate the peak: about six dense matrices for each group."""
        n_groups = sample.n_groups if isinstance(sample, Scores) else 1
        return 48.0 * n_groups * (sample.n_variables * sample.block_size) ** 2

    def _job(self, X: Any, y: Any, subjects: Any) -> Job:
        parameters = {name: getattr(self, name) for name in self.__dataclass_fields__}
        check_parameters(parameters, RULES | {"criterion": one_of(*self._criteria)})
        data = self._data(X)
        n = data.n_samples if isinstance(data, Covariance) else len(data.values)
        n_rows = 0 if isinstance(data, Covariance) else n
        labels = self._labels(y, n_rows)
        codes = np.arange(n_rows) if subjects is None else encode(subjects, n, "The subject").codes
        curves = CurveSettings()
        if isinstance(self, CurveParameters):
            curves = CurveSettings(self.n_components, self.n_basis, self.basis)
        settings = Settings(self.standardize, parameters.get("nonparanormal", False), curves)
        sample, preparation = prepare(data, labels, codes, settings)
        seed = int(check_random_state(self.random_state).randint(2**31))
        return Job(Tuning(sample, Repeats(seed, self.n_jobs)), preparation, labels)

    def _data(self, X: Any) -> Data:
        data = as_data(X)
        if type(data) in self._refuses:
            kind = {Table: "a table", Curves: "curves", Covariance: "a covariance"}[type(data)]
            raise InputError(
                f"{type(self).__name__} does not take {kind}. Use {self._refuses[type(data)]}."
            )
        return data

    def _choose(self, job: Job, plan: Plan) -> Choice:
        if self.alpha != "auto":
            return given_alpha(plan.make_problem(job.sample), float(self.alpha))
        if self.n_edges is not None:
            return given_size(plan.make_problem(job.sample), self.n_edges)
        return plan.choose()

    def _resample(self, job: Job, plan: Plan, choice: Choice, fit: Fit) -> Stability | None:
        count = self.n_resamples
        if count == "auto":
            possible = self._is_automatic and isinstance(job.sample, Scores)
            count = self._default_resamples if possible else 0
        if not count:
            return None
        scores = require_scores(job.sample, "Resampling")
        if not fit.n_edges:
            return Stability(fit.weights, np.full(fit.n_blocks, np.nan), 0, 0)
        halves = Subsamples(scores, plan.make_problem, 0.5, count, job.tuning.repeats, plan.finish)
        return measure_stability(halves, fit, halves.matching_alpha(choice.penalised))

    def _graph(self, job: Job, fit: Fit, stability: Stability | None = None) -> Graph:
        columns = [fit.weights] if stability is None else [fit.weights, stability.edges]
        weights, *rest = (job.preparation.restore(upper + upper.T) for upper in columns)
        return Graph(job.preparation.names, weights, {"stability": rest[0]} if rest else None)

    def _store_shared(self, job: Job, choice: Choice, stability: Stability | None) -> None:
        preparation, solution = job.preparation, choice.reported.solution
        self._preparation, self._classes = preparation, job.labels.classes
        self.n_features_in_, self.n_samples_ = len(preparation.names), job.sample.n_samples
        if preparation.names != _unnamed(self.n_features_in_):
            self.feature_names_in_ = np.array(preparation.names, dtype=object)
        else:
            self.__dict__.pop("feature_names_in_", None)
        self.alpha_ = choice.reported.alpha
        self.converged_, self.residual_ = solution.converged, solution.residual
        self.n_iter_ = max(solution.n_iter, 1)
        trials = sorted(map(astuple, choice.trials), reverse=True)
        self.selection_ = pd.DataFrame(np.array(trials), columns=["alpha", "n_edges", "score"])
        self.selection_["n_edges"] = self.selection_["n_edges"].astype(int)
        self.explanation_, self.notes_ = choice.explanation, list(preparation.notes)
        self.n_missing_ = preparation.n_missing
        self.n_degenerate_ = 0 if stability is None else stability.n_degenerate
        if stability is not None and stability.n_degenerate:
            self.notes_.append(
                f"{stability.n_degenerate} of {stability.n_degenerate + stability.n_used} "
                "resamples had a constant variable or no solution, and count for no stability."
            )
        if preparation.basis is not None:
            self.basis_ = preparation.basis.reordered(preparation.positions)
            self.n_components_ = preparation.block_size
            self.n_basis_ = self.basis_.smoother.basis.size

    def _new_scores(self, X: Any, y: Any = None) -> Scores:
        """Return new samples' scores, on the fitted means, scales and basis."""
        check_is_fitted(self)
        data, fitted = self._data(X), self._preparation
        if isinstance(data, Covariance) or isinstance(data, Curves) != (fitted.basis is not None):
            raise InputError("Scoring needs samples of the kind that the model was fitted on.")
        if len(data.names) != len(fitted.names):
            raise InputError(
                f"X has {len(data.names)} features, but {type(self).__name__} is expecting "
                f"{len(fitted.names)} features as input."
            )
        if data.names != fitted.names and _unnamed(len(data.names)) not in (
            data.names,
            fitted.names,
        ):
            raise InputError(f"Pass the variables in the fitted order: {quoted(fitted.names)}.")
        labels = self._labels(y, len(data.values))
        known = pd.Index(self._classes).get_indexer(pd.Index(labels.classes))
        if (known < 0).any():
            raise InputError(
                f"Use the labels that the model was fitted on: {quoted(self._classes)}."
            )
        return fitted.transform(data, Labels(known[labels.codes], self._classes))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = Table not in self._refuses
        tags.input_tags.three_d_array = Curves not in self._refuses
        return tags


def _unnamed(count: int) -> list[str]:
    return [f"x{index}" for index in range(count)]
