"""The D-trace path against restarted FISTA on BLAS, each warm-started along the same penalties."""

import numpy as np
import study
from timing import best_time, timed

from blockggm import DifferentialNetwork, FuDGE
from blockggm.evaluation import simulate_changes
from blockggm.evaluation.changes import draw_gaussian
from blockggm.solvers import dtrace_path, reference

ACCURACY = 1e-4
SHRINKAGE = 0.03


def path_problem(estimator, data, labels, n_edges, n_penalties):
    """Return the estimator's two covariances, M, and even steps down to about `n_edges` edges."""
    model = estimator(n_edges=n_edges, shrinkage=SHRINKAGE).fit(data, labels)
    scores = model._new_sample(data, labels)
    within = np.kron(np.eye(scores.n_variables), np.ones(2 * [scores.block_size]))
    S_x, S_y = (group.covariance * (1 - SHRINKAGE * (1 - within)) for group in scores.by_group())
    penalties = np.geomspace(model.selection_.alpha[0], model.alpha_, n_penalties + 1)[1:]
    return S_x, S_y, penalties, scores.block_size


def cases(quick):
    for p in (30,) if quick else (30, 120):
        for model in (1, 2, 3, 4):
            data = simulate_changes(model, p, seed=3000)
            yield (
                f"p = {p}, M = 5",
                f"Model {model}",
                path_problem(FuDGE, data.curves, data.labels, 2 * p, 20),
            )
    if quick:
        return
    rng, band = (
        np.random.default_rng(3000),
        np.eye(1000) + 0.3 * (np.eye(1000, k=1) + np.eye(1000, k=-1)),
    )
    change = np.diag(0.3 * (np.arange(997) % 20 == 0), 3)
    table = np.vstack([draw_gaussian(each, 300, rng) for each in (band, band + change + change.T)])
    yield (
        "p = 1,000, M = 1",
        "banded",
        path_problem(DifferentialNetwork, table, np.arange(600) < 300, 1000, 10),
    )
    eeg = np.load(study.REAL_DATA / "eeg" / "subjects114_alpha.npz")
    yield "p = 64, M = 8", "EEG", path_problem(FuDGE, eeg["X"], eeg["y"], 20, 5)


def fista_path(S_x, S_y, penalties, M):
    step, start = reference.largest_step(S_x, S_y), None
    for penalty in penalties:
        solution = reference.proximal_gradient(
            S_x, S_y, penalty, M, ACCURACY, start, accelerated=True, step=step
        )
        assert solution.converged
        start = solution.estimate


def compare(S_x, S_y, penalties, M):
    def ours():
        return list(dtrace_path(S_x, S_y, penalties, M, tol=ACCURACY))

    for penalty, solution in zip(penalties, ours(), strict=True):
        assert reference.violation(S_x, S_y, solution.estimate.toarray(), penalty, M) <= ACCURACY
    return best_time(ours), timed(lambda: fista_path(S_x, S_y, penalties, M))[0]


def report_dtrace(quick):
    rows, ratios = [], {}
    for size, name, problem in cases(quick):
        own, fista = compare(*problem)
        rows.append([size, name, len(problem[2]), f"{1000 * own:.0f} ms", f"{fista / own:.0f}×"])
        ratios.setdefault(size, []).append(fista / own)
    study.print_table(["Size", "Data", "Penalties", "blockggm", "FISTA"], rows)
    means = (
        f"{np.exp(np.log(each).mean()):.0f}× at {size}"
        for size, each in ratios.items()
        if len(each) > 1
    )
    print(f"Geometric means: {'; '.join(means)}.\n")
