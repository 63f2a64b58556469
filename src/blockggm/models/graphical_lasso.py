"""What is connected? The graphical lasso, for tables and for curves."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, get_args

from blockggm.data import Covariance, Curves, Table
from blockggm.models.base import CurveParameters, Estimator, Job, Plan
from blockggm.models.problems.network import NetworkProblem, covariance_of, gaussian_loss
from blockggm.numerics.arrays import Floats
from blockggm.selection.criteria import Criterion
from blockggm.selection.problem import Fit
from blockggm.selection.resampling import Stability


@dataclass(eq=False, repr=False, kw_only=True)
class OneNetwork(Estimator):
    """A model of one precision matrix."""

    criterion: Criterion = "fdr"
    penalize_diagonal: bool = False

    _criteria = get_args(Criterion)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean Gaussian log-likelihood of the samples, or of the curves' scores."""
        covariance = self._new_scores(X).covariance
        return self._preparation.log_likelihood(gaussian_loss(self._scaled_precision, covariance))

    def _plan(self, job: Job) -> Plan:
        make = partial(NetworkProblem, penalize_diagonal=self.penalize_diagonal, tol=self.tol)
        return Plan(make, partial(job.tuning.choose, self.criterion, make))

    def _store(self, job: Job, fit: Fit, stability: Stability | None) -> None:
        self._scaled_precision = fit.solution.estimate
        self.graph_ = self._graph(job, fit, stability)
        self.precision_ = job.preparation.in_units(fit.solution.estimate).toarray()
        self.__dict__.pop("covariance_", None)

    @cached_property
    def covariance_(self) -> Floats:
        """The inverse of `precision_`. It can cost more than the fit, so it waits to be read."""
        return covariance_of(self._preparation.in_units(self._scaled_precision))


@dataclass(eq=False, repr=False, kw_only=True)
class GraphicalLasso(OneNetwork):
    """A sparse network of partial correlations between a table's variables.

    Parameters
    ----------
    alpha : float or "auto"
        The penalty, on the scale of correlations if `standardize` is set.
    n_edges : int, optional
        Instead of `alpha`: find the largest graph with at most so many edges.
    criterion : {"fdr", "ebic", "bic", "aic", "cv", "stars"}
        How `alpha="auto"` chooses.
    penalize_diagonal : bool
    nonparanormal : bool
        Use normal scores of ranks, for skewed or heavy-tailed variables.
    standardize, n_resamples, tol, random_state, n_jobs, verbose
        As for every model; see `docs/reference.md`.

    Attributes
    ----------
    graph_ : Graph
        Weights are partial correlations.
    precision_, covariance_ : arrays of shape (p, p)
        In the data's units.
    alpha_, converged_, residual_, n_iter_, selection_, explanation_, notes_
        As for every model.

    Examples
    --------
    >>> import numpy as np
    >>> walk = np.random.default_rng(0).normal(size=(500, 4)).cumsum(axis=1)
    >>> sorted(GraphicalLasso().fit(walk).graph_.to_networkx().edges)
    [('x0', 'x1'), ('x1', 'x2'), ('x2', 'x3')]
    """

    nonparanormal: bool = False

    _refuses: ClassVar[dict[type, str]] = {Curves: "FunctionalGraphicalLasso"}


@dataclass(eq=False, repr=False, kw_only=True)
class FunctionalGraphicalLasso(CurveParameters, OneNetwork):
    """A sparse network between variables whose samples are curves.

    Parameters
    ----------
    n_components, n_basis : int or "auto"
        M, the principal components kept per variable, and L, the functions fitted to each curve.
    basis : {"bspline", "fourier"}

    The other parameters and attributes are those of `GraphicalLasso`. Weights are the norms of
    the M × M blocks of `precision_`, on the standardised scale.
    """

    _refuses: ClassVar[dict[type, str]] = {Table: "GraphicalLasso", Covariance: "GraphicalLasso"}
