"""The default rule for a difference: test the candidates on the D-trace path."""

from dataclasses import replace

import numpy as np

from blockggm.errors import NoSolutionError
from blockggm.inference.refit import MOST_UNKNOWNS, Candidates, support_of
from blockggm.inference.stepwise import Stepwise
from blockggm.progress import track
from blockggm.selection.problem import ChangeProblem, Fit
from blockggm.selection.rule import Choice, Rule
from blockggm.selection.search import Trial, descend, empty_fit
from blockggm.steps import step

_FIRST_CANDIDATES = 20


class TestedChanges(Rule):
    def choose(self, problem: ChangeProblem) -> Choice:
        """Follow the path for as long as it brings candidates that pass a stepwise test."""
        size, p = problem.sample.block_size, problem.sample.n_variables
        most = max(MOST_UNKNOWNS // size**2, _FIRST_CANDIDATES)
        fits = [empty_fit(problem)]
        path = track(descend(problem, fits[0], growth=1.5), "Testing candidates")
        entered: dict[tuple[int, int], int] = {}  # each pair's first fit
        search = Stepwise(p * (p - 1) // 2)
        # A variable's own variance is a candidate too. Leaving it out would bias its edges.
        n_possible = p * (p + 1) // 2
        wanted, exhausted = _FIRST_CANDIDATES, False
        while True:
            try:
                while len(entered) < min(wanted, n_possible):
                    fits.append(next(path))
                    for j, l in support_of(fits[-1].solution.estimate, size):
                        entered.setdefault((j, l), len(fits) - 1)
            except (StopIteration, NoSolutionError):
                exhausted = True
            pairs = np.array(list(entered)[:wanted] or [(0, 0)])
            candidates = Candidates(problem.sample, pairs, problem.shrinkage)
            search.run(candidates.refit.test, pairs)
            chosen = search.chosen
            fruitful = len(chosen) > len(pairs) / 3 or max(chosen, default=0) >= 0.75 * len(pairs)
            all_tested = wanted > n_possible or (exhausted and wanted >= len(entered))
            if not fruitful or wanted == most or all_tested:
                break
            wanted = min(2 * wanted, most)
        chosen = search.with_companions()
        last = fits[max((entered[j, l] for j, l in pairs[chosen]), default=0)]
        delta = candidates.delta(chosen)
        reported = Fit(last.alpha, replace(last.solution, estimate=delta), problem.weights(delta))
        steps = [step("stepwise", count=len(pairs), kept=reported.n_edges)]
        if n_variances := (pairs[chosen, 0] == pairs[chosen, 1]).sum():
            steps.append(step("variances", count=n_variances))
        steps += [step("candidates")] * (not reported.n_edges)
        steps += [step("crowded")] * (fruitful and wanted == most)
        trials = [Trial(f.alpha, f.n_edges, (f.weights * reported.weights).nnz) for f in fits]
        return Choice(reported, last, trials, steps)
