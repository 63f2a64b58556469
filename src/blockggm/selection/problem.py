"""What selection needs to know about a model."""

from dataclasses import dataclass
from math import comb
from typing import TYPE_CHECKING, Protocol, Self

from scipy import sparse

from blockggm.inference.noise import Noise
from blockggm.numerics.arrays import Floats, Mask
from blockggm.numerics.parallel import Repeats
from blockggm.samples.sample import Sample
from blockggm.solvers.solution import Solution

if TYPE_CHECKING:
    from blockggm.selection.search import Search


@dataclass(frozen=True)
class Fit:
    """A solution at one penalty. The non-zero `weights` above the diagonal are its edges.

    A model with modules also gives each variable's strength in each, as a p × K array.
    """

    alpha: float
    solution: Solution[sparse.csr_array]
    weights: sparse.csr_array
    modules: Floats | None = None

    @property
    def n_modules(self) -> int:
        return 0 if self.modules is None else self.modules.shape[1]

    @property
    def n_edges(self) -> int:
        return self.weights.nnz

    @property
    def support(self) -> sparse.csr_array:
        return abs(self.weights).sign()

    @property
    def is_complete(self) -> bool:
        return self.n_edges == comb(self.weights.shape[0], 2)


class Problem(Protocol):
    """A model on fixed data. Each fit may start from the one before."""

    sample: Sample

    def on(self, sample: Sample) -> Self:
        """Return the same model on other data."""
        ...

    def finish(self, fit: Fit) -> Fit:
        """Add what a search has no use for, such as modules."""
        return fit

    @property
    def alpha_max(self) -> float:
        """About the smallest penalty that gives no edges."""
        ...

    def fit(self, alpha: float, rough: bool = False) -> Fit:
        """Solve to the model's tolerance or, if `rough`, well enough to compare graphs."""
        ...

    def penalty_admitting(self, n_more: int) -> float:
        """Estimate the penalty that adds at most so many edges to the last fit; 0 if not known."""
        return 0.0

    def closeness(self, fit: Fit) -> Floats:
        """Return each pair's gradient over its penalty. A pair enters when that reaches 1."""
        ...


class ChangeProblem(Problem, Protocol):
    """A model of the difference between precision matrices."""

    shrinkage: float

    def weights(self, delta: sparse.csr_array) -> sparse.csr_array: ...


class LikelihoodProblem(Problem, Protocol):
    """A model with a Gaussian likelihood."""

    guess: float | None
    found: "Search | None"

    @property
    def covariances(self) -> Floats:
        """Each group's, as the solver has them."""
        ...

    def noise(self, repeats: Repeats) -> Noise: ...

    def loss(self, fit: Fit, sample: Sample) -> float:
        """Return tr(SΘ) − log det Θ on this sample: −2/n times its log-likelihood."""
        ...

    def n_parameters(self, fit: Fit) -> int:
        """Count the free entries off the diagonal blocks."""
        ...

    def thresholds(self, fit: Fit) -> Floats:
        """Return a fair sample of the sizes that a pair's covariance must reach to be an edge."""
        ...

    def restricted(self, fit: Fit, kept: Mask) -> Fit:
        """Solve again, allowing only these entries of `fit.weights`."""
        ...
