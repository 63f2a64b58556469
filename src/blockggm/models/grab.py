"""Which overlapping modules are there? GRAB."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, cast

import numpy as np
import pandas as pd

from blockggm.errors import InputError
from blockggm.models.base import CurveParameters, Job, Plan
from blockggm.models.graphical_lasso import OneNetwork
from blockggm.models.problems.modules import ModuleProblem
from blockggm.models.problems.network import NetworkProblem, links_of
from blockggm.selection.problem import Fit
from blockggm.selection.resampling import Stability
from blockggm.solvers.grab import GrabSolution, ModulePrior
from blockggm.solvers.grab.modules import count_modules


@dataclass(eq=False, repr=False, kw_only=True)
class GRAB(CurveParameters, OneNetwork):
    """A sparse network together with its overlapping blocks, from a table or from curves.

    Parameters
    ----------
    n_blocks : int or "auto"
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

    The other parameters are those of `GraphicalLasso` and, for curves, `FunctionalGraphicalLasso`.
    The paper's constants are `strength=1, budget=0.5, penalize_diagonal=True, overlap=0.3`.

    Attributes
    ----------
    blocks_ : list of list of str
        Each block's variables, strongest first. A variable may be in several blocks, or in none.
    block_strengths_ : DataFrame
        One row per membership: block (from 1), variable and strength.
    block_stability_ : array of shape (n_blocks,)
        Each block's mean Jaccard index with its best match in the resamples; NaN without them.
    membership_ : array of shape (p, K)
        Z. Its columns are in the order of `blocks_`.
    objective_ : float
        The maximised objective, on the standardised scale.
    objective_history_ : array
        Its value after each round.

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
    nonparanormal: bool = False
    tol: float = 3e-5

    _default_resamples = 10

    def _plan(self, job: Job) -> Plan:
        n_blocks, guess = self.n_blocks, None
        if n_blocks == "auto" or (self._is_automatic and self.criterion == "fdr"):
            plain = NetworkProblem(job.sample, penalize_diagonal=False, tol=self.tol)
            fit = job.tuning.chance_boundary(plain).fit
            guess = 1.05 * fit.alpha
            if n_blocks == "auto":
                n_blocks = count_modules(links_of(fit.weights), plain.block_evidence(fit))
        if n_blocks > job.sample.n_variables:
            raise InputError(
                f"There are more blocks ({n_blocks}) than variables ({job.sample.n_variables}). "
                "Ask for fewer blocks."
            )
        make = partial(
            ModuleProblem,
            prior=ModulePrior(
                n_blocks, self.strength, self.budget, self.hard, self.penalize_diagonal
            ),
            overlap=None if self.overlap == "auto" else self.overlap,
            tol=self.tol,
            seed=job.tuning.repeats.seed,
        )
        choose = partial(job.tuning.choose, self.criterion, make, guess)
        return Plan(make, choose, ModuleProblem.with_blocks)

    def _store(self, job: Job, fit: Fit, stability: Stability | None) -> None:
        super()._store(job, fit, stability)
        solution, positions = cast(GrabSolution, fit.solution), job.preparation.positions
        assert fit.blocks is not None
        self.membership_ = solution.membership.estimate[positions]
        self.objective_, self.objective_history_ = -solution.objective, -np.array(solution.history)
        strengths, names = fit.blocks[positions], pd.Index(job.preparation.names)
        variables, blocks = np.nonzero(strengths)
        order = np.lexsort((-strengths[variables, blocks], blocks))
        variables, blocks = variables[order], blocks[order]
        self.block_strengths_ = pd.DataFrame(
            {
                "block": blocks + 1,
                "variable": names[variables],
                "strength": strengths[variables, blocks],
            }
        )
        count = len(set(blocks)) if self.n_blocks == "auto" else self.n_blocks
        self.blocks_ = [names[variables[blocks == k]].tolist() for k in range(count)]
        self.block_stability_ = (
            np.full(count, np.nan) if stability is None else stability.blocks[:count]
        )
        if n_empty := self.blocks_.count([]):
            self.notes_.append(f"{n_empty} of the {count} blocks asked for attracted no variable.")
        if self.n_blocks == "auto" and count:
            self.explanation_ += f" The graph's spectrum shows {count} block{'s' * (count > 1)}."
