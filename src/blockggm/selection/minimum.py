"""Find the penalty at which a score is least."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from blockggm.errors import NoSolutionError
from blockggm.progress import track
from blockggm.selection.problem import Fit, Problem
from blockggm.selection.search import RESOLUTION, Search, Trial, descend, empty_fit

# As a share of what the score has gained since the empty graph.
_NEGLIGIBLE = 1e-4
_SMOOTH_RESOLUTION = 0.03


class _Record:
    """All trials, and the fit with the least score."""

    def __init__(self, score: Callable[[Fit], float], first: Fit) -> None:
        self._score, self.best, self.least = score, first, np.inf
        self.trials: list[Trial] = []
        self.consider(first)

    def consider(self, fit: Fit) -> None:
        self.trials.append(Trial(fit.alpha, fit.n_edges, self._score(fit)))
        if self.trials[-1].score < self.least:
            self.best, self.least = fit, self.trials[-1].score

    @property
    def negligible(self) -> float:
        return _NEGLIGIBLE * (self.trials[0].score - self.least)

    def is_past_minimum(self, fit: Fit, smooth: bool, complete: bool) -> bool:
        """Return whether the score is clearly rising at the last fit, or has levelled out."""
        recent, before = [trial.score for trial in self.trials[-3:]], self.trials[-2]
        if recent == sorted(recent) and fit.n_edges > 1.5 * self.best.n_edges + 8:
            return True
        if smooth and fit.n_edges > 8 and fit.alpha < 0.8 * self.best.alpha:
            return True
        level = before.score - recent[-1] <= self.negligible
        return level and complete and before.n_edges == fit.n_edges

    def neighbours(self) -> tuple[Trial, Trial, Trial]:
        """Return the best trial between the next on each side. It stands in for a missing one."""
        ordered = sorted(self.trials, key=lambda trial: trial.alpha)
        place = [trial.alpha for trial in ordered].index(self.best.alpha)
        return ordered[max(place - 1, 0)], ordered[place], ordered[min(place + 1, len(ordered) - 1)]

    def midpoints(self) -> list[float]:
        """Return those towards the best trial's neighbours that are not yet close."""
        below, best, above = (trial.alpha for trial in self.neighbours())
        wide = [other for other in (above, below) if abs(np.log(other / best)) > 2 * RESOLUTION]
        return [float(np.sqrt(other * best)) for other in wide]

    def vertex(self) -> list[float]:
        """Return the low point of a parabola through those three, unless it was about tried."""
        alphas, scores = np.array([(trial.alpha, trial.score) for trial in self.neighbours()]).T
        places, rises = np.log(alphas / alphas[1]), scores - scores[1]
        weights = places[2] * rises[0], -places[0] * rises[2]
        if not 0 < sum(weights) < np.inf:
            return []
        shift = (weights[0] * places[2] + weights[1] * places[0]) / (2 * sum(weights))
        return [float(alphas[1] * np.exp(shift))] if abs(shift) > _SMOOTH_RESOLUTION else []


def minimum(
    problem: Problem,
    score: Callable[[Fit], float],
    may_stop: Callable[[Fit], bool] = lambda _: True,
    most_edges: float = np.inf,
    smooth: bool = False,
) -> Search:
    """Find the penalty with the least `score`.

    Going on into ever denser graphs stops past the minimum, or once the edges have grown beyond
    `most_edges`, but only where it `may_stop`. A `smooth` score depends only on a fit's penalty,
    and has no jumps. It needs fewer fits, and only rough ones.
    """
    record = _Record(score, empty_fit(problem, smooth))
    steps = descend(problem, record.best, growth=1.5, rough=smooth)
    with suppress(NoSolutionError):
        for fit in track(steps, "Choosing the penalty"):
            complete = problem.is_complete(fit)
            filling = complete or fit.n_edges > record.trials[-1].n_edges
            record.consider(fit)
            crowded = filling and fit.n_edges > most_edges
            if record.trials[-1].score == np.inf:
                break
            if (crowded or record.is_past_minimum(fit, smooth, complete)) and may_stop(fit):
                if crowded and fit is record.best:
                    ended = f"It was still falling at {fit.n_edges:,} edges."
                    return Search(fit, record.trials, ended)
                break
    while between := record.vertex() if smooth else record.midpoints():
        for alpha in between:
            record.consider(problem.fit(alpha, smooth))
    return Search(record.best, record.trials)
