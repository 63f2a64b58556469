"""The error bound of the FuDGE paper's appendix B, with its algebra corrected.

`docs/theory.md` gives the derivation, and lists where it departs from the paper.
"""

from dataclasses import dataclass, fields
from math import inf, sqrt
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from blockggm.errors import InputError
from blockggm.numerics.arrays import Floats, block_norms
from blockggm.numerics.linalg import inverse
from blockggm.numerics.matrices import checked_symmetric
from blockggm.solvers.checks import count_variables


@dataclass(frozen=True)
class Guarantee:
    """What holds for `dtrace` while no entry of either covariance is off by more than δ.

    Attributes
    ----------
    penalty : float
        λ, the penalty to use (B.16).
    curvature, slack : float
        κ and ω: the loss rises by at least κ ‖h‖² − ω² along the possible errors h (B.21).
    error : float
        Γ, a bound on ‖Δ̂ − Δ‖_F (B.22). It is infinite unless κ is positive.
    window : pair of floats, or None
        Any threshold strictly between these recovers the graph exactly (B.24).
    failure : str or None
        If there is no window, the condition that fails.
    """

    penalty: float
    curvature: float
    slack: float
    error: float
    window: tuple[float, float] | None
    failure: str | None


@dataclass(frozen=True)
class Population:
    """What the bound needs to know about the two groups' true distributions.

    Attributes
    ----------
    n_variables, block_size : int
        p and M.
    n_changed : int
        s, the blocks of Δ that change. Count both (j, l) and (l, j), and those on the diagonal.
    largest_covariance : float
        σ_max, the largest entry of either covariance.
    least_curvature : float
        λ*_min, the product of the two covariances' smallest eigenvalues.
    total_change : float
        |Δ|₁, the sum of the absolute entries.
    weakest_change : float
        τ, the smallest norm of a changed block.
    truncation : float
        ν, the most by which keeping only M scores alters a block's norm.

    Examples
    --------
    >>> population = Population.from_precisions(np.eye(2), [[1, 0.5], [0.5, 1]])
    >>> np.round(population.guarantee(0.001).window, 3)
    array([0.08, 0.42])
    """

    n_variables: int
    block_size: int
    n_changed: int
    largest_covariance: float
    least_curvature: float
    total_change: float
    weakest_change: float
    truncation: float = 0.0

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            _check_size(name, getattr(self, name), may_be_zero=name == "truncation")

    @classmethod
    def from_precisions(
        cls, precision_x: ArrayLike, precision_y: ArrayLike, block_size: int = 1
    ) -> Self:
        """Describe two groups whose M scores per variable hold all their variation."""
        theta_x, sigma_x = _with_covariance(precision_x, "precision_x")
        theta_y, sigma_y = _with_covariance(precision_y, "precision_y")
        if theta_x.shape != theta_y.shape or np.array_equal(theta_x, theta_y):
            raise InputError("The bound is about a change. Pass two unequal matrices of one shape.")
        n_variables = count_variables(len(theta_x), block_size)
        norms = block_norms(theta_x - theta_y, block_size)
        return cls(
            n_variables,
            block_size,
            n_changed=int(np.count_nonzero(norms)),
            largest_covariance=float(max(sigma_x.max(), sigma_y.max())),
            least_curvature=float(np.linalg.eigvalsh([sigma_x, sigma_y])[:, 0].prod()),
            total_change=float(np.abs(theta_x - theta_y).sum()),
            weakest_change=float(norms[norms > 0].min()),
        )

    def guarantee(self, deviation: float) -> Guarantee:
        """Apply the bound, where δ = `deviation` is the largest error in a covariance's entry."""
        _check_size("deviation", deviation, may_be_zero=True)
        hessian_error = deviation**2 + 2 * deviation * self.largest_covariance
        left_out = self.n_variables**2 * self.truncation
        size, count = self.block_size, self.n_changed
        penalty = 2 * size * (hessian_error * self.total_change + 2 * deviation)
        curvature = self.least_curvature / 2 - 16 * size**2 * count * hessian_error
        slack = 4 * size * left_out * sqrt(hessian_error)
        error = _root(curvature, 1.5 * penalty * sqrt(count), slack**2 + 2 * penalty * left_out)
        margin = error + self.truncation
        failure = self._failure(curvature, error)
        window = None if failure else (margin, self.weakest_change - margin)
        return Guarantee(penalty, curvature, slack, error, window, failure)

    def largest_deviation(self) -> float:
        """Return the δ below which there is a window, or 0 if truncation leaves none."""
        if self.guarantee(0).failure:
            return 0.0
        # At this δ the curvature is already negative.
        beyond = self.least_curvature / self.largest_covariance

        def side(deviation: float) -> int:
            return 1 if self.guarantee(deviation).window else -1

        return float(optimize.bisect(side, 0, beyond, xtol=1e-30 * beyond, rtol=1e-9))

    def _failure(self, curvature: float, error: float) -> str | None:
        room = self.weakest_change / 2 - self.truncation
        if room <= 0:
            return "Truncation is half the weakest change or more. Keep more components."
        if curvature <= 0:
            return f"The curvature, {curvature:.3g}, is not positive. It takes more samples."
        if error >= room:
            return f"The error bound, {error:.3g}, is not below {room:.3g}. It takes more samples."
        return None


def _root(a: float, b: float, c: float) -> float:
    """Return the largest x with a x² ≤ b x + c."""
    return (b + sqrt(b**2 + 4 * a * c)) / (2 * a) if a > 0 else inf


def _check_size(name: str, value: float, may_be_zero: bool) -> None:
    if not (0 < value < inf or (may_be_zero and value == 0)):
        least = "of at least 0" if may_be_zero else "above 0"
        raise InputError(f"{name} is {value!r}. Use a finite number {least}.")


def _with_covariance(precision: ArrayLike, name: str) -> tuple[Floats, Floats]:
    matrix = checked_symmetric(precision, name)
    covariance = inverse(matrix)
    if covariance is None:
        raise InputError(f"{name} is not positive definite. Pass the inverse of a covariance.")
    return matrix, covariance
