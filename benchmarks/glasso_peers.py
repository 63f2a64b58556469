"""The graphical lasso and GRAB against glassoFast, pyhuge, scikit-learn and GGLasso."""

import contextlib
import io
import os
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import study
from timing import best_time, time_at_accuracy

from blockggm import GRAB
from blockggm.evaluation import simulate_modules
from blockggm.solvers import graphical_lasso

ACCURACY = 1e-6
TOLERANCES = 10 ** np.arange(-1, -10, -0.5)


def real_table(name):
    return np.load(study.REAL_DATA / name)["X"].astype(float)


def simulated(n_blocks, p, n, layout="tree", seed=3000):
    return simulate_modules(layout, n_blocks, p, n, seed=seed).table.values


def cases(quick):
    """Yield a name, a table, alpha, and whether the penalty varies from pair to pair.

    The Python peers take minutes on the harder cases, so they run only where a last True says so.
    """
    aml, p53 = real_table("aml/train.npz"), real_table("breast_p53.npz")
    yield "AML", aml, 0.2, False
    if quick:
        return
    yield "AML, dense", aml, 0.06, False
    yield "AML, splits", aml, 0.45, False, True
    yield "AML, weighted", aml, 0.25, True
    yield "p53", p53, 0.3, False
    yield "p53, splits", p53, 0.55, False
    yield "p53, 700 probes, weighted", p53[:, 300:], 0.2, True
    yield "tree", simulated(20, 400, 100), 0.22, False, True
    yield "lattice, weighted", simulated(25, 550, 1500, "lattice", 3001), 0.08, True
    yield "lattice, splits", simulated(49, 950, 120, "lattice", 3001), 0.32, False
    yield "tree", simulated(40, 1200, 3000), 0.06, False
    yield "tree, weighted", simulated(100, 2000, 200), 0.25, True


def untuned_cases():
    """Yield problems that played no part in tuning the solver."""
    eeg = real_table("eeg/subjects114.npz")
    yield "EEG, 10 times a channel", eeg[:, :, 5::6].reshape(len(eeg), -1), 0.45, False
    yield "AML, 150 patients, weighted", real_table("aml/train.npz")[:150], 0.3, True
    yield "p53, last 450 probes", real_table("breast_p53.npz")[:, 550:], 0.15, False
    yield "chain", simulated(30, 680, 900, "chain", 3002), 0.09, False
    yield "lattice, weighted", simulated(49, 1100, 180, "lattice", 3002), 0.27, True
    yield "chain, weighted", simulated(60, 1700, 400, "chain", 3001), 0.17, True


def objective(S, penalties, theta):
    if np.linalg.eigvalsh(theta)[0] <= 0:
        return np.inf
    return -np.linalg.slogdet(theta)[1] + np.vdot(S, theta) + np.vdot(penalties, abs(theta))


def objective_to_reach(S, penalties):
    """Add the allowed error to a lower bound that holds by weak duality, whoever is right."""
    theta = graphical_lasso(S, penalties, tol=1e-10).estimate
    dual = np.clip(np.linalg.inv(theta), S - penalties, S + penalties)
    dual = np.where(theta != 0, S + penalties * np.sign(theta), dual)
    bound = 2 * np.log(np.linalg.cholesky(dual).diagonal()).sum() + len(S)
    return bound + ACCURACY * abs(bound), np.count_nonzero(np.triu(theta, 1))


def glassofast(S, penalties, goal, *extra):
    with tempfile.TemporaryDirectory() as folder:
        np.stack([S, penalties]).tofile(file := Path(folder, "problem"))
        script = Path(__file__).with_name("glassofast.R")
        command = [os.environ.get("RSCRIPT", "Rscript"), script, file, len(S), float(goal), *extra]
        output = subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout
    return [float(word) for word in output.split()]


def python_peers(S, alpha, accurate):
    """Return each peer's time on a scalar penalty."""
    import pyhuge
    from gglasso.solver.single_admm_solver import block_SGL
    from sklearn.covariance import graphical_lasso as scikit_learn

    def admm(tol):
        return block_SGL(S, alpha, np.eye(len(S)), max_iter=5000, tol=tol**2, rtol=tol)["Theta"]

    def descent(tol):
        return scikit_learn(S, alpha, tol=tol, enet_tol=tol / 10)[1]

    times = {}
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        # pyhuge has no tolerance and always penalises the diagonal, which is an easier problem.
        options = {"verbose": False, "input_type": "covariance"}
        times["pyhuge"] = best_time(lambda: pyhuge.huge_glasso(S, [alpha], **options))
        for peer, solve in (("scikit-learn", descent), ("GGLasso", admm)):
            try:
                times[peer] = time_at_accuracy(solve, TOLERANCES[2:12:2], accurate)
            except FloatingPointError:
                times[peer] = np.inf
    return times


def compare(name, table, alpha, weighted, all_peers=False):
    S, p = np.corrcoef(table, rowvar=False), table.shape[1]
    weights = (
        np.random.default_rng(0).uniform(0.25, 0.75, (p, p)) if weighted else np.full((p, p), 0.5)
    )
    penalties = alpha * (weights + weights.T) * (1 - np.eye(p))
    goal, n_edges = objective_to_reach(S, penalties)

    def accurate(theta):
        return objective(S, penalties, (theta + theta.T) / 2) <= goal

    def ours(tol):
        return graphical_lasso(S, penalties if weighted else alpha, tol=tol).estimate

    own = time_at_accuracy(ours, TOLERANCES[6:], accurate)
    times = {"glassoFast": glassofast(S, penalties, goal)[0]}
    times |= python_peers(S, alpha, accurate) if all_peers else {}
    label = [name, p, len(table), alpha, round(2 * n_edges / p), f"{1000 * own:.1f} ms"]
    return label, {peer: seconds / own for peer, seconds in times.items()}


def report_glasso(quick):
    tuned = [compare(*case) for case in cases(quick)]
    untuned = [] if quick else [compare(*case) for case in untuned_cases()]
    for label, _ in untuned:
        label[0] += " *"
    _print(tuned + untuned)
    for name, results in {"All": tuned + untuned, "Not tuned on (*)": untuned}.items():
        if leads := [min(ratios.values()) for _, ratios in results]:
            mean = np.exp(np.log(leads).mean())
            print(
                f"{name}, against the fastest peer: {mean:.1f}×, and {min(leads):.1f}× at least.\n"
            )


def _print(results):
    peers = list(dict.fromkeys(peer for _, ratios in results for peer in ratios))
    rows = [[*label, *(_ratio(ratios.get(peer)) for peer in peers)] for label, ratios in results]
    study.print_table(["Data", "p", "n", "alpha", "Degree", "blockggm", *peers], rows, 2)


def _ratio(ratio):
    return "" if ratio is None else f"{ratio:.1f}×" if np.isfinite(ratio) else "fails"


def report_grab(quick):
    table = real_table("aml/train.npz")
    S, penalties = np.corrcoef(table, rowvar=False), 0.2 * (1 - np.eye(500))
    accurate, default = glassofast(S, penalties, objective_to_reach(S, penalties)[0], "default")
    rows = []
    for seed in range(1 if quick else 3):
        model = GRAB(
            0.2, n_blocks=10, strength=1, budget=0.5, penalize_diagonal=True, random_state=seed
        )
        model.fit(table)  # Loads the compiled code.
        seconds = best_time(lambda model=model: model.fit(table))
        rows.append(
            [seed, model.objective_, f"{seconds:.2f} s", seconds / accurate, seconds / default]
        )
    header = ["Seed", "Objective", "GRAB.fit", "glassoFast solves, to 1e-6", "at its default"]
    study.print_table(header, rows, 1)
