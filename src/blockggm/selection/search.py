"""Move along the penalties: down a path, or to a boundary."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from blockggm.errors import InputError, NoSolutionError
from blockggm.progress import track
from blockggm.selection.problem import Fit, Problem

# Below this share of the largest penalty, nothing changes that rounding does not swamp.
_FLOOR = 1e-6
_MOST_RISES = 40
_MOST_BISECTIONS = 30
RESOLUTION = 0.005


@dataclass(frozen=True)
class Trial:
    alpha: float
    n_edges: int
    score: float


@dataclass(frozen=True)
class Search:
    """The fit that a search chose, all that it tried, and why its goal was out of reach."""

    fit: Fit
    trials: list[Trial]
    ended: str | None = None


def require_room(problem: Problem, n_edges: int, name: str) -> None:
    if n_edges < (kept := problem.edge_counts[0]):
        raise InputError(
            f"`{name}` is {n_edges}, but zeros in `penalty_weights` keep {kept} pairs in. They "
            f"count as edges, so use at least {kept}."
        )


def empty_fit(problem: Problem, rough: bool = False) -> Fit:
    # The margin keeps rounding from letting the first edge in.
    return problem.fit(problem.alpha_max * (1 + 1e-6), rough)


def descend(
    problem: Problem,
    fit: Fit,
    growth: float,
    rough: bool = False,
    step: float = 0.02,
    least: float = 0.0,
) -> Iterator[Fit]:
    """Yield fits beyond this one, each with about `growth` times the edges of the last.

    Goes on past the complete graph, whose weights may still be near zero, but not below the `least`
    penalty. Raises `NoSolutionError` where the solutions end.
    """
    while fit.alpha > max(least, _FLOOR * problem.alpha_max):
        # Where noise sets in, a small step can multiply the edges, and the cost, a hundredfold.
        guard = problem.penalty_admitting(round(1.5 * (growth - 1) * fit.n_edges) + 30)
        step = min(step, max(np.log(fit.alpha / guard), 0.002)) if guard else step
        before, fit = fit, _solved(problem, max(fit.alpha * np.exp(-step), least), rough)
        yield fit
        observed = np.log(max((fit.n_edges + 5) / (before.n_edges + 5), 1.01))
        step *= np.clip(np.log(growth) / observed, 0.3, 2)
        step = float(np.clip(step, 0.002, 1.5 * np.log(growth)))


def _solved(problem: Problem, alpha: float, rough: bool) -> Fit:
    fit = problem.fit(float(alpha), rough)
    if not fit.solution.converged and not rough:
        raise NoSolutionError(f"The solver stopped short of its tolerance at alpha {alpha:.4g}.")
    return fit


def boundary(
    problem: Problem,
    score: Callable[[Fit], float],
    limit: float,
    start: float | None = None,
    resolution: float = RESOLUTION,
    rough: bool = False,
    least: float = 0.0,
) -> Search:
    """Find the smallest penalty whose `score`, which grows as penalties fall, is within `limit`."""
    bracket = _Bracket(score, limit)
    fit = empty_fit(problem, rough) if start is None else problem.fit(start, rough)
    while not bracket.admit(fit):
        if len(bracket.trials) > _MOST_RISES:
            raise InputError("No penalty gives so sparse a graph. Ask for more edges.")
        fit = problem.fit(1.2 * fit.alpha, rough)
    steps = descend(problem, fit, 2.0, rough, 0.02 if start is None else 0.1, least)
    try:
        for fit in track(steps if bracket.is_open else (), "Choosing the penalty"):
            bracket.admit(fit)
            if not bracket.is_open:
                break
    except NoSolutionError as error:
        bracket.fail(0.35 * bracket.inside.alpha, error)
    for attempt in range(_MOST_BISECTIONS):
        # Interpolation alone can creep up on the answer from one side.
        alpha = bracket.next_alpha(resolution, halve=attempt % 3 == 2)
        if alpha is None:
            break
        try:
            bracket.admit(_solved(problem, alpha, rough))
        except NoSolutionError as error:
            bracket.fail(alpha, error)
    return Search(bracket.inside, bracket.trials, bracket.ended if bracket.below else None)


class _Bracket:
    """The last fit within a limit and the last penalty beyond it, each with its log distance."""

    inside: Fit

    def __init__(self, score: Callable[[Fit], float], limit: float) -> None:
        self._score, self._limit = score, limit
        self.trials: list[Trial] = []
        self.outside, self.below, self.above = 0.0, np.inf, np.inf
        self.ended: str | None = None

    @property
    def is_open(self) -> bool:
        return not self.outside and self.below > 0

    def admit(self, fit: Fit) -> bool:
        """Record a fit, and return whether it is within the limit."""
        score, margin = self._score(fit), 0.01 * (self._limit or 1)
        self.trials.append(Trial(fit.alpha, fit.n_edges, score))
        distance = abs(float(np.log((score + margin) / (self._limit + margin))))
        if score <= self._limit:
            self.inside, self.below = fit, distance
        else:
            self.outside, self.above, self.ended = fit.alpha, distance, None
        return score <= self._limit

    def fail(self, alpha: float, error: NoSolutionError) -> None:
        self.outside, self.ended = alpha, str(error)

    def next_alpha(self, resolution: float, halve: bool) -> float | None:
        # Solving is slow next to where solutions end, so that limit is found only coarsely.
        finest = max(resolution, 0.01) if self.ended else resolution
        if not self.outside or not self.below or self.inside.alpha < self.outside * (1 + finest):
            return None
        share = 0.5 if halve or self.ended else self.below / (self.below + self.above)
        ratio = self.outside / self.inside.alpha
        return float(self.inside.alpha * ratio ** np.clip(share, 0.1, 0.9))
