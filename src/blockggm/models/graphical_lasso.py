"""What is connected? The graphical lasso, for tables and for curves."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from blockggm.data import Covariance, Curves, Table
from blockggm.inference.factors import fitted_factors, loss_of_factors, require_room
from blockggm.models.base import CurveParameters, Estimator, Outcome, TableParameters
from blockggm.models.docstrings import CURVES, NETWORK, documented
from blockggm.models.factors import FactorParameters, loadings_in_units
from blockggm.models.penalty_weights import prior_of
from blockggm.models.problems.latent import LatentFit, LatentProblem
from blockggm.models.problems.network import NetworkProblem, covariance_of, dense, gaussian_loss
from blockggm.numerics.arrays import Floats
from blockggm.numerics.parallel import Repeats
from blockggm.samples.preparation import Preparation
from blockggm.samples.sample import Sample
from blockggm.selection.rule import Rule
from blockggm.selection.rules.false_discoveries import FalseDiscoveries
from blockggm.selection.rules.information import Information
from blockggm.selection.rules.stars import Stars
from blockggm.selection.rules.validation import CrossValidation
from blockggm.steps import step

Criterion: TypeAlias = Literal["fdr", "ebic", "bic", "aic", "cv", "stars"]

_FACTORS = """
n_factors_ : int
    The number of hidden factors. The graph and the precision matrix are those given the factors.
loadings_ : array of shape (p, n_factors_)
    In the data's units. The data's covariance is `covariance_ + loadings_ @ loadings_.T`.
"""


@dataclass(eq=False, repr=False, kw_only=True)
class Networks(Estimator):
    """A model with a Gaussian likelihood."""

    criterion: Criterion = "fdr"

    _criteria = get_args(Criterion)

    def _bytes_to_solve(self, sample: Sample) -> float:
        """The tests need no dense matrix, if there are fewer samples than scores."""
        if self._is_automatic and self.criterion == "fdr" and sample.factor is not None:
            return 8.0 * sample.factor.nbytes
        return super()._bytes_to_solve(sample)

    def _automatic_rule(self, repeats: Repeats) -> Rule:
        rules = {
            "fdr": FalseDiscoveries(self.fdr),
            "cv": CrossValidation(repeats),
            "stars": Stars(repeats),
        }
        return rules.get(self.criterion, Information(self.criterion))


@dataclass(eq=False, repr=False, kw_only=True)
class OneNetwork(Networks):
    """A model of one precision matrix."""

    penalize_diagonal: bool = False
    penalty_weights: Any = None

    def score(self, X: Any, y: Any = None, covariates: Any = None) -> float:
        """Return the mean Gaussian log-likelihood of the samples, or of the curves' scores."""
        sample = self._new_sample(X, None, covariates)
        return self._preparation.log_likelihood(self._loss(sample))

    def _loss(self, sample: Sample) -> float:
        return gaussian_loss(self._scaled_precision, sample.covariance)

    def _problem(
        self, sample: Sample, preparation: Preparation, repeats: Repeats
    ) -> NetworkProblem:
        prior = prior_of(self.penalty_weights, preparation)
        return NetworkProblem(sample, self.penalize_diagonal, self.tol, prior)

    def _store_own(self, outcome: Outcome) -> dict[str, Any]:
        self._scaled_precision = outcome.fit.solution.estimate
        self.sparse_precision_ = precision = outcome.preparation.in_units(self._scaled_precision)
        steps = [step("penalty_weights")] * (self.penalty_weights is not None)
        return {"kind": "network", "matrices": [precision], "steps": steps}

    @cached_property
    def precision_(self) -> Floats:
        """`sparse_precision_` as a dense array, which waits to be read."""
        return dense(self.sparse_precision_)

    @cached_property
    def covariance_(self) -> Floats:
        """The inverse of `precision_`. It can cost more than the fit, so it waits to be read."""
        return covariance_of(self.sparse_precision_)


@documented(NETWORK, _FACTORS, cites="glasso neighbourhoods bh nonparanormal latent")
@dataclass(eq=False, repr=False, kw_only=True)
class GraphicalLasso(FactorParameters, TableParameters, OneNetwork):
    """A sparse network of partial correlations between a table's variables.

    Examples
    --------
    >>> import numpy as np
    >>> walk = np.random.default_rng(0).normal(size=(500, 4)).cumsum(axis=1)
    >>> sorted(GraphicalLasso().fit(walk).graph_.to_networkx().edges)
    [('x0', 'x1'), ('x1', 'x2'), ('x2', 'x3')]
    """

    _method = "graphical_lasso"
    _takes, _otherwise = (Table, Covariance), "FunctionalGraphicalLasso"

    def _adjusted(
        self, sample: Sample, preparation: Preparation, is_automatic: bool
    ) -> tuple[Sample, Preparation]:
        prior = prior_of(self.penalty_weights, preparation)
        if is_automatic or not self.n_factors:
            return self._without_factors(sample, preparation, prior, self.fdr, is_automatic)
        # The penalised fit finds its own factors, and needs only their number.
        count, steps = self.n_factors, preparation.steps
        if count == "auto":
            count = fitted_factors(sample, count, prior, self.fdr).count
            steps = [*steps, step("factor_count")]
        require_room(sample, count)
        attributes = preparation.attributes | {"n_factors_": count}
        return sample, replace(preparation, steps=steps, attributes=attributes)

    def _problem(
        self, sample: Sample, preparation: Preparation, repeats: Repeats
    ) -> NetworkProblem:
        plain = super()._problem(sample, preparation, repeats)
        if count := preparation.attributes.get("n_factors_"):
            return LatentProblem(sample, plain.penalize_diagonal, plain.gap, plain.prior, count)
        return plain

    def _store_own(self, outcome: Outcome) -> dict[str, Any]:
        own, fit, preparation = super()._store_own(outcome), outcome.fit, outcome.preparation
        [loadings] = preparation.loadings or [np.zeros((len(preparation.scale), 0))]
        if isinstance(fit, LatentFit):
            loadings = fit.loadings
            own["steps"].append(step("low_rank", count=loadings.shape[1], beta=fit.beta))
        self._scaled_loadings, self.n_factors_ = loadings, loadings.shape[1]
        self.loadings_ = loadings_in_units(loadings, preparation)
        return own

    def _loss(self, sample: Sample) -> float:
        own = loss_of_factors(self._scaled_precision, self._scaled_loadings, sample)
        return super()._loss(sample) + own


@documented(NETWORK, CURVES, cites="functional neighbourhoods bh")
@dataclass(eq=False, repr=False, kw_only=True)
class FunctionalGraphicalLasso(CurveParameters, OneNetwork):
    """A sparse network between variables whose samples are curves."""

    _method = "functional_graphical_lasso"
    _takes, _otherwise = (Curves,), "GraphicalLasso"
