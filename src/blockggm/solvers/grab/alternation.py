"""Alternate GRAB's Θ-step and Z-step."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from blockggm.numerics.arrays import Floats, sparse_block_norms
from blockggm.progress import track
from blockggm.solvers.glasso import GlassoSolver
from blockggm.solvers.glasso.problem import DEFAULT_TOL
from blockggm.solvers.grab.cut import cut_step
from blockggm.solvers.grab.directions import align
from blockggm.solvers.grab.membership import Membership, membership_step, within_weight
from blockggm.solvers.solution import Solution

_LOOSEST_GAP = 1e-3
_FIRST_Z_STEPS = 150
_Z_STEPS = 40


@dataclass(frozen=True)
class ModulePrior:
    """The penalty on pair (i, j) is alpha (1 − strength (ZZᵀ)_ij), with ‖Z‖_F² ≤ budget · p."""

    n_modules: int
    strength: float
    budget: float
    hard: bool = False
    penalize_diagonal: bool = False

    def penalties(self, alpha: float, membership: Floats) -> Floats:
        """Return Λ."""
        matrix = membership @ membership.T
        matrix *= -alpha * self.strength
        matrix += alpha
        np.maximum(matrix, 0, out=matrix)
        if not self.penalize_diagonal:
            np.fill_diagonal(matrix, 0)
        return matrix


@dataclass(frozen=True)
class GrabSolution(Solution[sparse.csr_array]):
    """Θ with the duality gap of its last step as `residual`, and the Z that it was solved for.

    `objective` is minimised, as in the graphical lasso. `history` holds its value after each round.
    """

    membership: Solution[Floats]
    history: list[float]


class GrabSolver:
    """Alternating minimisation from the plain graphical lasso, which is the case Z = 0."""

    def __init__(
        self, glasso: GlassoSolver, prior: ModulePrior, seed: int, factors: Floats | None = None
    ) -> None:
        """`factors` multiply the pairs' penalties, and may be infinite."""
        self._glasso, self._prior, self._factors = glasso, prior, factors
        size = glasso.n_variables
        self._radius = float(np.sqrt(prior.budget * size / prior.n_modules))
        # From so small a start, the Z-step begins as a power method for |Θ|'s leading directions.
        self._seed = 1e-3 * np.random.default_rng(seed).standard_normal((size, prior.n_modules))

    def solve(
        self, alpha: float, tol: float, max_rounds: int, final_gap: float = DEFAULT_TOL
    ) -> GrabSolution:
        """Alternate until a round gains less than `tol` per score, then solve Θ to `final_gap`."""
        n_scores = len(self._glasso.covariance)
        z_step = self._first_membership(alpha, _FIRST_Z_STEPS if max_rounds > 1 else _Z_STEPS)
        theta = self._theta_step(alpha, z_step, _LOOSEST_GAP, np.inf)
        history, gain = [theta.objective], np.inf
        for _ in track(range(max_rounds - 1), "Alternating"):
            weights = self._weights(theta.estimate)
            before = within_weight(weights, z_step.estimate)
            z_step = self._z_step(weights, z_step)
            # What the objective would be with the new Z and the old Θ. The next Θ must beat it.
            kept = theta.objective - alpha * self._prior.strength * (z_step.objective - before)
            gap = float(np.clip(0.1 * (theta.objective - kept) / n_scores, final_gap, _LOOSEST_GAP))
            theta = self._theta_step(alpha, z_step, gap, kept)
            gain = (history[-1] - theta.objective) / n_scores
            history.append(theta.objective)
            if gain <= tol:
                break
        if theta.residual > final_gap:
            theta = self._theta_step(alpha, z_step, final_gap, theta.objective)
            history[-1] = theta.objective
        converged = gain <= tol and theta.residual <= final_gap
        return GrabSolution(
            theta.estimate, converged, len(history), theta.residual, history[-1], z_step, history
        )

    def penalties(self, alpha: float, membership: Floats) -> Floats:
        penalties = self._prior.penalties(alpha, membership)
        if self._factors is not None:
            penalties[np.isinf(self._factors)] = 1
            penalties *= self._factors
        return penalties

    def _first_membership(self, alpha: float, n_steps: int) -> Solution[Floats]:
        plain = self.penalties(alpha, self._seed[:, :0])
        weights = self._weights(self._glasso.solve(plain, _LOOSEST_GAP).estimate)
        # Left in, the diagonal would draw Z to the variables with the largest precision.
        links = sparse.csr_array(weights - sparse.diags_array(weights.diagonal()))
        soft = membership_step(links, self._seed, self._radius, max_iter=n_steps)
        if not self._prior.hard:
            return soft
        return cut_step(weights, np.eye(self._prior.n_modules)[align(soft.estimate)[1]])

    def _z_step(self, weights: sparse.csr_array, last: Solution[Floats]) -> Solution[Floats]:
        if isinstance(last, Membership):
            return membership_step(weights, last, self._radius, max_iter=_Z_STEPS)
        return cut_step(weights, last.estimate)

    def _theta_step(
        self, alpha: float, z_step: Solution[Floats], gap: float, ceiling: float
    ) -> Solution[sparse.csr_array]:
        penalties = self.penalties(alpha, z_step.estimate)
        theta = self._glasso.solve(penalties, gap)
        while theta.objective > ceiling and theta.converged and gap > 1e-13:
            gap /= 100
            theta = self._glasso.solve(penalties, gap)
        return theta

    def _weights(self, precision: sparse.csr_array) -> sparse.csr_array:
        weights = sparse_block_norms(precision, self._glasso.block_size)
        if not self._prior.penalize_diagonal:
            weights.setdiag(0)
        if self._factors is not None:
            weights.data *= np.nan_to_num(self._factors[weights.tocoo().coords], posinf=0)
        return weights
