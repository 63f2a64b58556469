"""Which overlapping modules are there? GRAB, whose paper and parameters call them blocks."""

from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from blockggm.data import Covariance, Curves, Table
from blockggm.errors import InputError
from blockggm.models.base import CurveParameters, Outcome, TableParameters
from blockggm.models.docstrings import CURVES, NETWORK, documented
from blockggm.models.graphical_lasso import OneNetwork
from blockggm.models.penalty_weights import prior_of
from blockggm.models.problems.modules import ModuleProblem, evidence_of
from blockggm.models.problems.network import NetworkProblem, links_of
from blockggm.numerics.parallel import Repeats
from blockggm.samples.preparation import Preparation
from blockggm.samples.sample import Sample
from blockggm.solvers.glasso.problem import DEFAULT_TOL
from blockggm.solvers.grab import GrabSolution, ModulePrior
from blockggm.solvers.grab.modules import count_modules
from blockggm.steps import plain, step

_OWN = """
n_blocks : int or "auto"
    K, the number of blocks.
overlap : float or "auto"
    Memberships beyond each variable's first, as a multiple of the number of variables.
strength : float
    The share of the penalty that is waived between variables with the same blocks.
budget : float
    The bound on ‖Z‖_F² / p.
hard : bool
    Put every variable in exactly one block.
tol : float
    Stop when a round gains less than this per variable. Θ is then solved to a gap of 1e-8.
blocks_ : list of list of str
    Each block's variables, strongest first. A variable may be in several blocks, or in none.
block_strengths_ : DataFrame
    One row per membership: block (from 1), variable and strength.
block_stability_ : array of shape (K,)
    Each block's mean Jaccard index with its best match in the resamples; NaN without them.
membership_ : array of shape (p, K)
    Z. Its columns are in the order of `blocks_`.
objective_ : float
    The maximised objective, on the standardised scale.
objective_history_ : array
    Its value after each round.
"""


@documented(NETWORK, CURVES, _OWN, cites="grab glasso")
@dataclass(eq=False, repr=False, kw_only=True)
class GRAB(CurveParameters, TableParameters, OneNetwork):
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
    strength: float = 0.2
    budget: float = 1.0
    hard: bool = False
    tol: float = 3e-5

    _method, _takes = "grab", (Table, Curves, Covariance)
    _default_resamples = 10

    def _problem(self, sample: Sample, preparation: Preparation, repeats: Repeats) -> ModuleProblem:
        count, prior = self.n_blocks, prior_of(self.penalty_weights, preparation)
        if count == "auto":
            even = NetworkProblem(sample, False, self.tol, prior)
            fit = even.fit(even.chance_alpha(0.5 / sample.n_variables), rough=True)
            count = count_modules(links_of(fit.weights), evidence_of(even, fit.alpha))
        if count > sample.n_variables:
            raise InputError(
                f"There are more blocks ({count}) than variables ({sample.n_variables}). Ask for "
                "fewer blocks."
            )
        modules = ModulePrior(count, self.strength, self.budget, self.hard, self.penalize_diagonal)
        overlap, gap = None if self.overlap == "auto" else self.overlap, min(self.tol, DEFAULT_TOL)
        return ModuleProblem(
            sample, self.penalize_diagonal, gap, prior, modules, overlap, self.tol, repeats.seed
        )

    def _store_own(self, outcome: Outcome) -> dict[str, Any]:
        solution, preparation = (
            cast(GrabSolution, outcome.fit.solution),
            outcome.preparation,
        )
        assert outcome.fit.modules is not None
        self.membership_ = preparation.by_variable(solution.membership.estimate)
        self.objective_, self.objective_history_ = -solution.objective, -np.array(solution.history)
        strengths, names = preparation.by_variable(outcome.fit.modules), pd.Index(preparation.names)
        variables, modules = np.nonzero(strengths)
        order = np.lexsort((-strengths[variables, modules], modules))
        variables, modules = variables[order], modules[order]
        self.block_strengths_ = pd.DataFrame(
            {
                "block": modules + 1,
                "variable": names[variables],
                "strength": strengths[variables, modules],
            }
        )
        count = len(set(modules)) if self.n_blocks == "auto" else self.n_blocks
        self.blocks_ = [names[variables[modules == k]].tolist() for k in range(count)]
        stability, n_empty = outcome.stability, self.blocks_.count([])
        self.block_stability_ = stability.modules[:count] if stability else np.full(count, np.nan)
        steps = [step("empty_modules", count=n_empty, total=count)] if n_empty else []
        steps += [step("n_modules", count=count)] if self.n_blocks == "auto" and count else []
        own = super()._store_own(outcome)
        return own | {
            "steps": own["steps"] + steps,
            "blocks": self.block_strengths_,
            "block_stability": plain(self.block_stability_.tolist()),
            "objective": plain(self.objective_),
        }
