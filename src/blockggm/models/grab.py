"""Which overlapping modules are there? GRAB, whose paper and parameters call them blocks."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from blockggm.data import Covariance, Curves, Table
from blockggm.errors import InputError
from blockggm.inference.enrichment import over_representation
from blockggm.io.gene_sets import read_gene_sets
from blockggm.models.base import CurveParameters, Outcome, TableParameters
from blockggm.models.docstrings import CURVES, NETWORK, documented
from blockggm.models.graphical_lasso import OneNetwork
from blockggm.models.penalty_weights import prior_of
from blockggm.models.problems.modules import ModuleFit, ModuleProblem, ModuleSettings
from blockggm.numerics.arrays import Floats
from blockggm.numerics.parallel import Repeats
from blockggm.samples.preparation import Preparation
from blockggm.samples.sample import Sample
from blockggm.solvers.glasso.problem import DEFAULT_TOL
from blockggm.solvers.grab import GrabSolution
from blockggm.steps import plain, step

_OWN = """
n_blocks : int or "auto"
    K, the number of blocks.
overlap : float or "auto"
    Memberships beyond each variable's first, as a multiple of the number of variables.
strength : float or "auto"
    How much pairs within blocks are favoured, from 0 to 1. By default the data chooses. With a
    number here or in `budget`, a penalised fit solves the paper's objective, in which this is the
    share of the penalty that is waived between variables with the same blocks.
budget : float or "auto"
    The paper's bound on ‖Z‖_F² / p. If only one of the two is given, `strength` is 0.2 or this 1.
hard : bool
    Put every variable in exactly one block.
tol : float
    The paper's alternation stops when a round gains less than this per variable. Θ is solved to a
    gap of 1e-8.
blocks_ : list of list of str
    Each block's variables, strongest first. A variable may be in several blocks, or in none.
block_strengths_ : DataFrame
    One row per membership: block (from 1), variable, strength and sign. The last two make up
    the variable's correlation with the rest of its block.
block_stability_ : array of shape (K,)
    Each block's mean Jaccard index with its best match in the resamples; NaN without them.
membership_ : array of shape (p, K)
    Each variable's probability of being in each block, or the paper's Z.
strength_ : float
    The strength that was used. It is 0 if the blocks say nothing of where the edges are.
objective_ : float
    The maximised objective, on the standardised scale. NaN for a tested graph.
objective_history_ : array
    Its value after each round.
"""


@documented(NETWORK, CURVES, _OWN, cites="grab glasso")
@dataclass(eq=False, repr=False, kw_only=True)
class GRAB(TransformerMixin, CurveParameters, TableParameters, OneNetwork):  # type: ignore[misc]
    """A sparse network together with its overlapping blocks, from a table or from curves.

    The paper's constants are `strength=1, budget=0.5, penalize_diagonal=True, overlap=0.3`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> two_factors = np.repeat(rng.normal(size=(300, 2)), 4, axis=1) + rng.normal(size=(300, 8))
    >>> sorted(sorted(block) for block in GRAB().fit(two_factors).blocks_)
    [['x0', 'x1', 'x2', 'x3'], ['x4', 'x5', 'x6', 'x7']]
    """

    n_blocks: int | Literal["auto"] = "auto"
    overlap: float | Literal["auto"] = "auto"
    strength: float | Literal["auto"] = "auto"
    budget: float | Literal["auto"] = "auto"
    hard: bool = False
    tol: float = 3e-5

    _method, _takes = "grab", (Table, Curves, Covariance)
    _default_resamples = 10

    def fit(self, X: Any, y: Any = None, groups: Any = None, covariates: Any = None) -> Self:
        super().fit(X, y, groups, covariates)
        if self._preparation.to_scores is not None:
            scores = pd.DataFrame(self._scores(X, covariates), columns=self.get_feature_names_out())
            index: Any = getattr(X, "obs_names", getattr(X, "index", None))
            is_named = isinstance(index, pd.Index) and not isinstance(index, pd.RangeIndex)
            scores.insert(0, "sample", list(map(str, index if is_named else scores.index + 1)))
            self.findings_ = replace(self.findings_, block_scores=scores)
        return self

    fit.__doc__ = OneNetwork.fit.__doc__

    def transform(self, X: Any, covariates: Any = None) -> Floats:
        """Return each sample's score for each block, with shape (n_samples, K).

        A score is the sum of the block's standardised variables, weighted by strength and sign.
        The fitted samples' scores have mean 0 and variance 1. A sample with gaps is scored by the
        members that it has, and without `covariates` it is taken to have the fitted mean ones.
        """
        return self._scores(X, covariates)

    def fit_transform(
        self, X: Any, y: Any = None, groups: Any = None, covariates: Any = None
    ) -> Floats:
        """Learn the blocks, and return the same samples' scores."""
        return self.fit(X, y, groups, covariates).transform(X, covariates)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Return the names of the columns of `transform`."""
        check_is_fitted(self)
        return np.array([f"block_{k + 1}" for k in range(len(self.blocks_))], object)

    def enrichment(self, sets: Mapping[str, Collection[str]] | str | PathLike[str]) -> pd.DataFrame:
        """Test which sets of variables are over-represented in each block.

        The table also becomes part of `findings_`, so that `save` and the report have it.

        Parameters
        ----------
        sets : dict of names to lists of variables, or the path of a GMT file
            The background is all measured variables. A set needs three of them to be tested.

        Returns
        -------
        DataFrame
            A row for each block and set with p ≤ 0.05 in the hypergeometric test: block, set, size,
            overlap, fold, p_value, q_value and members. The q-values are over all that were tested.
        """
        check_is_fitted(self)
        if isinstance(sets, str | PathLike):
            sets = read_gene_sets(Path(sets))
        if not isinstance(sets, Mapping):
            raise InputError(
                f"The sets are a {type(sets).__name__}. Give a dict of names to lists of "
                "variables, or the path of a GMT file."
            )
        table = over_representation(self.blocks_, sets, self._preparation.names)
        steps = [each for each in self.findings_.steps if each.name != "enrichment"]
        self.findings_ = replace(
            self.findings_, enrichment=table, steps=[*steps, step("enrichment")]
        )
        return table.copy()

    def _scores(self, X: Any, covariates: Any) -> Floats:
        data, design = self._new_data(X)
        strips = self._preparation.centred(data, design, covariates)
        return np.vstack([self._weighted_sums(values) for values in strips])

    def _weighted_sums(self, values: Floats) -> Floats:
        weights = self._score_weights
        gaps, squares = np.isnan(values), weights.power(2)
        scores: Floats = np.where(gaps, 0, values) @ weights
        if gaps.any():
            scores *= squares.sum(axis=0) / np.maximum(~gaps @ squares, 1e-300)
        return scores

    def _problem(self, sample: Sample, preparation: Preparation, repeats: Repeats) -> ModuleProblem:
        if self.n_blocks != "auto" and self.n_blocks > sample.n_variables:
            raise InputError(
                f"There are more blocks ({self.n_blocks}) than variables ({sample.n_variables}). "
                "Ask for fewer blocks."
            )
        count, overlap, strength, budget = (
            None if isinstance(value, str) else value
            for value in (self.n_blocks, self.overlap, self.strength, self.budget)
        )
        settings = ModuleSettings(
            cast(int | None, count), overlap, self.hard, strength, budget, self.tol, repeats.seed
        )
        prior, gap = prior_of(self.penalty_weights, preparation), min(self.tol, DEFAULT_TOL)
        return ModuleProblem(sample, self.penalize_diagonal, gap, prior, settings)

    def _store_own(self, outcome: Outcome) -> dict[str, Any]:
        fit, preparation = cast(ModuleFit, outcome.fit), outcome.preparation
        self.membership_, self.strength_ = preparation.by_variable(fit.membership), fit.strength
        history = [] if fit.tests else [fit.solution.objective]
        history = fit.solution.history if isinstance(fit.solution, GrabSolution) else history
        self.objective_, self.objective_history_ = -fit.solution.objective, -np.array(history)
        assert fit.modules is not None
        axes = outcome.problem.modules.evidence.axes
        self._score_weights = _score_weights(fit.modules, axes, outcome.problem.sample)
        strengths, names = preparation.by_variable(fit.modules), pd.Index(preparation.names)
        variables, modules = np.nonzero(strengths)
        order = np.lexsort((-np.abs(strengths[variables, modules]), modules))
        variables, modules = variables[order], modules[order]
        self.block_strengths_ = pd.DataFrame(
            {
                "block": modules + 1,
                "variable": names[variables],
                "strength": np.abs(strengths[variables, modules]),
                "sign": np.sign(strengths[variables, modules]).astype(int),
            }
        )
        count = fit.n_modules
        self.blocks_ = [names[variables[modules == k]].tolist() for k in range(count)]
        stability, n_empty = outcome.stability, self.blocks_.count([])
        self.block_stability_ = stability.modules if stability else np.full(count, np.nan)
        steps = [step("empty_modules", count=n_empty, total=count)] if n_empty else []
        steps += [step("general_factor")] * bool(outcome.problem.modules.general)
        steps += [step("n_modules", count=count)] if self.n_blocks == "auto" and count else []
        if count and not isinstance(fit.solution, GrabSolution):
            steps.append(step("module_prior", strength=fit.strength))
        own = super()._store_own(outcome)
        return own | {
            "steps": own["steps"] + steps,
            "blocks": self.block_strengths_,
            "block_stability": plain(self.block_stability_.tolist()),
            "objective": plain(self.objective_),
        }


def _score_weights(strengths: Floats, axes: Floats, sample: Sample) -> sparse.csr_array:
    """Return the pM × K weights that give each module's score unit variance."""
    weights = (axes[:, :, None] * strengths[:, None]).reshape(axes.size, strengths.shape[1])
    variances = sample.variances_along(weights)
    return sparse.csr_array(weights / np.sqrt(np.maximum(variances, 1e-300)))
