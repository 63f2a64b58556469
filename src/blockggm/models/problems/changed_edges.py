"""Decide which of the candidates on a D-trace path are real changes."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from blockggm.errors import NoSolutionError
from blockggm.inference.refit import Refit
from blockggm.inference.stepwise import Stepwise
from blockggm.models.problems.difference import DifferenceProblem, dtrace_loss, shrunk_group
from blockggm.numerics.arrays import Floats, Ints, score_indices, sparse_block_norms
from blockggm.numerics.parallel import Repeats
from blockggm.progress import track
from blockggm.samples.design import Design
from blockggm.samples.scores import Scores
from blockggm.selection.choice import Choice
from blockggm.selection.criteria import N_FOLDS
from blockggm.selection.minimum import minimum
from blockggm.selection.problem import Fit
from blockggm.selection.search import Trial, descend, empty_fit

SEE_CANDIDATES = (
    "To see the strongest candidates anyway, set n_edges (on the command line: --edges 10)."
)

_FIRST_CANDIDATES = 20
# A refit is a dense system in this many unknowns at most.
_MOST_UNKNOWNS = 5000
# Keeps a refit solvable where the user has asked for no shrinkage.
_LEAST_SHRINKAGE = 1e-6


class Candidates:
    """A refit on some pairs j ≤ l. Only their own variables enter it."""

    def __init__(self, scores: Scores, pairs: Ints, shrinkage: float) -> None:
        self.pairs, self._size = pairs, scores.values.shape[1]
        self.variables, local = np.unique(pairs, return_inverse=True)
        self._indices = score_indices(self.variables, scores.block_size)
        groups = scores.of_variables(self.variables).by_group()
        x, y = (shrunk_group(group, max(shrinkage, _LEAST_SHRINKAGE)) for group in groups)
        self.refit = Refit(x, y, local.reshape(pairs.shape), scores.block_size)

    def delta(self, chosen: list[int]) -> sparse.csr_array:
        small = sparse.coo_array(self.refit.estimate(chosen))
        positions = self._indices[small.row], self._indices[small.col]
        return sparse.csr_array((small.data, positions), shape=(self._size, self._size))


def support_of(fit: Fit, block_size: int) -> Ints:
    """Return the pairs j ≤ l with a non-zero block on either side, strongest first."""
    norms = sparse_block_norms(fit.solution.estimate, block_size)
    upper = sparse.triu(norms + norms.T)
    return np.column_stack(upper.coords)[np.argsort(-upper.data, kind="stable")]


def by_testing(problem: DifferenceProblem) -> Choice:
    """Follow the path for as long as it brings candidates that pass a stepwise test."""
    scores, p = problem.scores, problem.n_variables
    room = max(_MOST_UNKNOWNS // scores.block_size**2, _FIRST_CANDIDATES)
    fits = [empty_fit(problem)]
    steps = track(descend(problem, fits[0], growth=1.5), "Testing candidates")
    entered: dict[tuple[int, int], int] = {}  # each pair's first fit
    search = Stepwise(max(p * (p - 1) // 2, 1))
    # A variable's own variance is a candidate too. Leaving it out would bias its edges.
    n_possible = p * (p + 1) // 2
    wanted, exhausted = _FIRST_CANDIDATES, False
    while True:
        try:
            while len(entered) < min(wanted, n_possible):
                fits.append(next(steps))
                for j, l in support_of(fits[-1], scores.block_size):
                    entered.setdefault((j, l), len(fits) - 1)
        except (StopIteration, NoSolutionError):
            exhausted = True
        pairs = np.array(list(entered)[:wanted] or [(0, 0)])
        candidates = Candidates(scores, pairs, problem.shrinkage)
        search.run(candidates.refit.test, pairs)
        chosen = search.chosen
        fruitful = len(chosen) > len(pairs) / 3 or max(chosen, default=0) >= 0.75 * len(pairs)
        all_tested = wanted > n_possible or (exhausted and wanted >= len(entered))
        if not fruitful or wanted == room or all_tested:
            break
        wanted = min(2 * wanted, room)
    chosen = search.with_companions()

    penalised = fits[max((entered[j, l] for j, l in pairs[chosen]), default=0)]
    reported = _with_estimate(problem, penalised, candidates.delta(chosen))
    explanation = (
        f"The {len(pairs)} strongest candidates were tested, each given the others and "
        f"allowing for the number of pairs; {reported.n_edges} passed as edges."
    )
    n_variances = int((pairs[chosen, 0] == pairs[chosen, 1]).sum())
    if n_variances:
        explanation += f" The own variance of {n_variances} variable(s) differs, which is no edge."
    if not reported.n_edges:
        explanation += f" No single connection can be named. {SEE_CANDIDATES}"
    if fruitful and wanted == room:
        explanation += (
            " No more can be tested at once, and more probably differ: ask for a number of edges "
            "to see them."
        )
    trials = [Trial(fit.alpha, fit.n_edges, _passed(fit, reported)) for fit in fits]
    return Choice(reported, penalised, trials, explanation)


def _with_estimate(problem: DifferenceProblem, fit: Fit, delta: sparse.csr_array) -> Fit:
    return Fit(fit.alpha, replace(fit.solution, estimate=delta), problem.weights(delta))


def _passed(fit: Fit, reported: Fit) -> float:
    return float((fit.weights * reported.weights).nnz)


def by_selective_validation(problem: DifferenceProblem, repeats: Repeats) -> Choice:
    """Take each support from all the data, refit it in each fold, and score the held-out loss."""
    scores = problem.scores
    splits = [scores.split(rows) for rows in Design(scores).folds(N_FOLDS, repeats.stream(0))]

    def held_out_loss(fit: Fit) -> float:
        pairs = support_of(fit, scores.block_size)
        if len(pairs) * scores.block_size**2 > _MOST_UNKNOWNS / 2:
            return np.inf
        shared = splits, pairs, problem.shrinkage
        losses: Floats = np.fromiter(repeats.run(_fold_loss, N_FOLDS, "Validating", *shared), float)
        return float(losses.mean())

    search = minimum(problem, held_out_loss)
    explanation = (
        f"The penalty alpha = {search.fit.alpha:.4g} has the least held-out loss in selective "
        "cross-validation."
    )
    return Choice(search.fit, search.fit, search.trials, explanation)


def _fold_loss(
    splits: list[tuple[Scores, Scores]], pairs: Ints, shrinkage: float, index: int
) -> float:
    training, test = splits[index]
    if not len(pairs):
        return 0.0
    return dtrace_loss(Candidates(training, pairs, shrinkage).delta(list(range(len(pairs)))), test)
