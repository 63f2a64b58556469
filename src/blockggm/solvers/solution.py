"""What every solver returns."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

from scipy import sparse

Estimate = TypeVar("Estimate", covariant=True)
Other = TypeVar("Other")


@dataclass(frozen=True)
class Solution(Generic[Estimate]):
    """An estimate with its certificate.

    Attributes
    ----------
    estimate : ndarray or SciPy sparse array
    converged : bool
        Whether `residual` is at most the tolerance.
    n_iter : int
        Sweeps or steps taken.
    residual : float
        The certificate that the tolerance bounds. Each solver says how it is defined.
    objective : float
        The objective's value at the estimate. The graphical lasso computes it when first read.
    """

    estimate: Estimate
    converged: bool
    n_iter: int
    residual: float
    _objective: float | Callable[[], float] = field(repr=False)

    @cached_property
    def objective(self) -> float:
        return self._objective() if callable(self._objective) else self._objective

    def with_estimate(self, estimate: Other) -> "Solution[Other]":
        return Solution(estimate, self.converged, self.n_iter, self.residual, self._objective)

    @staticmethod
    def stacked(parts: "Sequence[Solution[Any]]") -> "Solution[sparse.csr_array]":
        """Return the solution of separate problems, with their estimates along its diagonal."""
        return Solution(
            sparse.csr_array(sparse.block_diag([own.estimate for own in parts])),
            all(own.converged for own in parts),
            max(own.n_iter for own in parts),
            max(own.residual for own in parts),
            sum(own.objective for own in parts),
        )

    def warn_if_short(self, solver: str, *limits: str) -> None:
        """Warn if the solver missed its tolerance. `limits` are the caller's parameters for it."""
        if self.converged:
            return
        from sklearn.exceptions import ConvergenceWarning

        remedies = " or ".join(["the penalty", *(f"`{name}`" for name in limits)])
        warnings.warn(
            f"{solver} stopped short of its tolerance: after {self.n_iter} iterations the "
            f"residual is {self.residual:.2g}. Raise {remedies}.",
            ConvergenceWarning,
            stacklevel=3,
        )
