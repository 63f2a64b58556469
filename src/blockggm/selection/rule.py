"""What a selection rule is, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from blockggm.inference.differences.permutation import Permuted
from blockggm.selection.problem import Fit
from blockggm.selection.search import Trial
from blockggm.steps import Step


@dataclass(frozen=True)
class Choice:
    """The graph to report, the penalised fit that it came from, and how it was reached.

    `permuted` is the outcome of an overall test, if any. `repeat` makes the same choice for the
    problem on a subsample; without it, that gets a penalised graph of the same size.
    """

    reported: Fit
    penalised: Fit
    trials: list[Trial]
    steps: list[Step] = field(default_factory=list)
    permuted: Permuted | None = None
    repeat: Callable[[Any], Fit] | None = None


class Rule(Protocol):
    def choose(self, problem: Any) -> Choice:
        """Choose a graph of the `Problem` on its sample."""
