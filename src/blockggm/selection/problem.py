"""What selection needs to know about a model."""

from abc import abstractmethod
from dataclasses import dataclass
from math import comb
from typing import Protocol, Self

from scipy import sparse

from blockggm.inference.differences.permutation import Scan
from blockggm.inference.differences.sides import Comparison, Frame
from blockggm.inference.edges import EdgeTable
from blockggm.inference.network import TestedNetwork, tested_network
from blockggm.inference.prior import Prior
from blockggm.numerics.arrays import Floats, Ints
from blockggm.samples.contrasts import Contrasts
from blockggm.samples.sample import Sample
from blockggm.solvers.solution import Solution


@dataclass(frozen=True)
class Fit:
    """A solution at one penalty. The non-zero `weights` above the diagonal are its edges.

    A model with modules also gives each variable's strength in each, as a p × K array.
    """

    alpha: float
    solution: Solution[sparse.csr_array]
    weights: sparse.csr_array
    modules: Floats | None = None
    tests: EdgeTable | None = None

    @classmethod
    def of_tests(
        cls, alpha: float, solution: Solution[sparse.csr_array], tests: EdgeTable, n_variables: int
    ) -> Self:
        return cls(alpha, solution, tests.weights(n_variables), tests=tests)

    @property
    def n_modules(self) -> int:
        return 0 if self.modules is None else self.modules.shape[1]

    @property
    def n_edges(self) -> int:
        return self.weights.nnz

    @property
    def support(self) -> sparse.csr_array:
        return abs(self.weights).sign()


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
    def edge_counts(self) -> range:
        """The numbers of edges that a fit may have."""
        return range(comb(self.sample.n_variables, 2) + 1)

    def is_complete(self, fit: Fit) -> bool:
        return fit.n_edges == self.edge_counts[-1]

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


class ScannedProblem(Problem, Protocol):
    """A model of what changes along the contrasts of a design, which can be permuted."""

    threshold: float

    @property
    def contrasts(self) -> Contrasts: ...

    @property
    def scan(self) -> Scan: ...

    def chance_alpha(self, level: float) -> float:
        """Return about the penalty at which this share of unchanged pairs become edges."""
        ...

    def deltas(self, fit: Fit) -> list[sparse.csr_array]:
        """Return each contrast's Δ."""
        estimate, size = fit.solution.estimate, self.sample.n_variables * self.sample.block_size
        spans = (slice(first, first + size) for first in range(0, estimate.shape[0], size))
        return [estimate[span, span] for span in spans]


class ChangeProblem(ScannedProblem, Protocol):
    """One whose samples are rows, and whose loss is the D-trace."""

    frame: Frame
    shrinkage: float

    @property
    def comparisons(self) -> list[Comparison]: ...


class SeparableProblem(ScannedProblem):
    """One in which each pair has a regression of its own."""

    @abstractmethod
    def tested(self, fdr: float) -> Fit: ...


class LikelihoodProblem(Problem, Protocol):
    """A model with a Gaussian likelihood."""

    gap: float
    prior: Prior

    @property
    def edge_counts(self) -> range:
        return range(len(self.prior.kept), self.prior.n_allowed + 1)

    def tested(self, fdr: float, candidates: Ints | None = None) -> TestedNetwork:
        """Test all pairs, or the `candidates`."""
        return tested_network(self.sample, self.prior, fdr, candidates)

    def chance_alpha(self, level: float) -> float:
        """Return the penalty at which this share of unconnected pairs become edges."""
        ...

    def loss(self, fit: Fit, sample: Sample) -> float:
        """Return tr(SΘ) − log det Θ on this sample: −2/n times its log-likelihood."""
        ...

    def n_parameters(self, fit: Fit) -> int:
        """Count the free entries off the diagonal blocks."""
        ...
