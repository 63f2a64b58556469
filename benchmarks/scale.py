"""Very large and very small jobs, each against a yardstick measured in the same run."""

import multiprocessing
import resource
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import study
from glasso_peers import glassofast
from scipy import linalg
from timing import best_time, timed

from blockggm import GRAB, DifferentialNetwork, FuDGE, GraphicalLasso, JointGraphicalLasso


def in_own_process(function, *arguments):
    """Run afresh, so that the peak memory is this job's own."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def measured(fit):
    seconds, model = timed(fit)
    assert model.converged_
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return seconds, peak, model.graph_.n_edges


def large_fudge(p):
    rng = np.random.default_rng(3000)
    weights = rng.normal(size=(200, p, 5))
    for j in range(1, p):
        weights[:, j] += 0.4 * weights[:, j - 1]
    weights[100:, 3:300:6] += 0.6 * weights[100:, 0:297:6]
    curves = weights @ np.sin(np.pi * np.arange(1, 6)[:, None] * np.linspace(0, 1, 100))
    for sample in curves:
        sample += 0.3 * rng.normal(size=sample.shape)
    model = FuDGE(n_edges=200, n_components=5)
    model.fit(curves[:, :50], np.arange(200) < 100)
    return measured(lambda: model.fit(curves, np.arange(200) < 100))


def large_network(p, n_blocks):
    """Each variable depends on three near ones. The penalty gives about 10 edges a variable."""
    rng = np.random.default_rng(3000)
    columns = rng.normal(size=(p, 200))
    for j in range(1, p):
        columns[j] += 0.4 * rng.choice([-1, 1], 3) @ columns[rng.integers(max(j - 100, 0), j, 3)]
        columns[j] /= columns[j].std()
    model = GRAB(0.225, n_blocks=n_blocks) if n_blocks else GraphicalLasso(0.225)
    model.fit(columns.T[:, :200])
    return measured(lambda: model.fit(columns.T))


def yardsticks(size):
    matrix = np.random.default_rng(0).random((size, size))
    gradient = timed(lambda: matrix @ matrix @ matrix)[0]
    matrix += size * np.eye(size)
    return gradient, best_time(lambda: linalg.lapack.dpotrf(matrix.T, lower=True, clean=False))


def report_large(quick):
    size = 2000 if quick else 10_000
    gradient, cholesky = in_own_process(yardsticks, size)
    jobs = [
        (f"FuDGE(n_edges=200), p = {size // 5:,}", (large_fudge, size // 5), gradient, "gradients"),
        (f"GraphicalLasso, p = {size:,}", (large_network, size, 0), cholesky, "Choleskys"),
        (f"GRAB, 50 blocks, p = {size:,}", (large_network, size, 50), cholesky, "Choleskys"),
    ]
    rows = []
    for name, job, yardstick, unit in jobs:
        seconds, peak, n_edges = in_own_process(*job)
        rows.append(
            [
                name,
                f"{n_edges:,}",
                f"{seconds:.1f} s",
                f"{seconds / yardstick:.2f} {unit}",
                f"{peak:.2f} GiB",
            ]
        )
    study.print_table(
        ["Fit", "Edges", "Time", "In dense operations of that size", "Peak memory"], rows
    )


def report_small(quick):
    from sklearn import covariance

    table = np.load(study.REAL_DATA / "aml" / "train.npz")["X"].astype(float)
    table = (table - table.mean(axis=0)) / table.std(axis=0)
    genes = table[:, : 40 if quick else 200]
    pairs = {
        "`fit`, p = 20, against scikit-learn": (
            lambda: GraphicalLasso(0.1).fit(table[:, :20]),
            lambda: covariance.GraphicalLasso(0.1).fit(table[:, :20]),
        ),
        f"Default `fit`, p = {genes.shape[1]}, against `GraphicalLassoCV`": (
            lambda: GraphicalLasso().fit(genes),
            lambda: covariance.GraphicalLassoCV().fit(genes),
        ),
    }
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        np.savez(file := Path(folder, "small.npz"), X=table[:, :20])
        pairs["`blockggm network`, p = 20, against importing pandas, scikit-learn and Numba"] = (
            lambda: _python("-m", "blockggm", "network", file),
            lambda: _python("-c", "import pandas, sklearn, numba"),
        )
        times = {}
        for name, (ours, peer) in pairs.items():
            ours()  # Loads the compiled code.
            times[name] = best_time(ours), best_time(peer)
    rows = [[name, f"{1000 * own:.1f} ms", peer / own] for name, (own, peer) in times.items()]
    study.print_table(["Job", "blockggm", "Peer's time over ours"], rows, 2)


def report_defaults(quick):
    """Time whole default fits to real data, in glassoFast's time for one solve on the p53 data."""
    files = ["aml/train.npz", "breast_p53.npz", "eeg/subjects114.npz"]
    aml, p53, eeg = (dict(np.load(study.REAL_DATA / file)) for file in files)
    cases = [
        ("GraphicalLasso, AML (541 × 500)", GraphicalLasso, aml),
        ("GRAB, AML", GRAB, aml),
        ("GraphicalLasso, p53 (250 × 1,000)", GraphicalLasso, p53),
        ("GRAB, p53", GRAB, p53),
        ("JointGraphicalLasso, p53", JointGraphicalLasso, p53),
        ("DifferentialNetwork, p53", DifferentialNetwork, p53),
        ("FuDGE, EEG (114 × 64 curves)", FuDGE, eeg),
        ("JointGraphicalLasso, EEG", JointGraphicalLasso, eeg),
    ]
    S, penalties = np.corrcoef(p53["X"].T), 0.3 * (1 - np.eye(1000))
    unit, rows = glassofast(S, penalties, 1e300, "default")[1], []
    for name, estimator, data in cases[:: 4 if quick else 1]:
        model = estimator().fit(data["X"], data.get("y"))
        seconds = best_time(partial(model.fit, data["X"], data.get("y")))
        rows.append([name, model.graph_.n_edges, f"{seconds:.2f} s", seconds / unit])
    study.print_table(["Default fit", "Edges", "Time", "glassoFast solves"], rows, 1)


def _python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
