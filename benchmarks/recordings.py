"""Comparisons of recordings, beside nilearn's connectivity measures with edge-wise t-tests."""

import time
import tracemalloc
from functools import cache

import numpy as np
import pandas as pd
import study
from nilearn.connectome import ConnectivityMeasure
from scipy import signal, stats
from threadpoolctl import threadpool_limits
from timing import best_time

from blockggm import GRAB, DifferentialNetwork, GraphicalLasso, Recordings
from blockggm.evaluation.changes import draw_gaussian

# The method was designed on seeds below 200.
FIRST_SEED = 5000
PEERS = ["correlation", "partial correlation", "tangent"]


@cache
def scans():
    with np.load(study.REAL_DATA / "fmri" / "adhd200.npz") as data:
        series = np.split(data["series"].astype(np.float32), np.cumsum(data["lengths"])[:-1])
        people = pd.DataFrame({key: data[key] for key in ("site", "age", "adhd", "male")})
        return series, people, list(data["names"])


def simulated(rng, n, p, size, lengths):
    """Each subject has its own deviations from its group's network, gains and autocorrelation."""
    links = np.triu(rng.random((p, p)) < 4 / p, 1) * rng.uniform(0.1, 0.25, (p, p))
    change = np.zeros((p, p))
    change[tuple(np.sort(rng.permutation(p)[:20].reshape(2, 10), axis=0))] = rng.choice(
        [-size, size], 10
    )
    shift = max(np.linalg.eigvalsh(links + links.T)[-1] + 0.35, 1)
    labels, series = np.arange(n) % 2, []
    for label in labels:
        own = links + label * change * shift + (links != 0) * rng.normal(0, 0.04, (p, p))
        rows = draw_gaussian(shift * np.eye(p) - own - own.T, lengths[label], rng)
        series.append(
            signal.lfilter([1], [1, -rng.uniform(0.2, 0.7)], rows, axis=0)
            * rng.lognormal(0, 0.3, p)
        )
    return series, labels, (change != 0)[np.triu_indices(p, 1)]


def ours(series, target, covariates=None):
    model = DifferentialNetwork(n_resamples=0).fit(
        Recordings(series), target, covariates=covariates
    )
    weights = model.graph_.adjacency.toarray()[np.triu_indices(series[0].shape[1], 1)]
    return np.sign(weights)


def measured(kind, series):
    standardised = [stats.zscore(own) for own in series]
    matrices = ConnectivityMeasure(kind=kind, standardize=False).fit_transform(standardised)
    return matrices[:, *np.triu_indices(matrices.shape[1], 1)]


def t_values(values, target, covariates=None):
    others = np.ones((len(values), 1))
    if covariates is not None:
        others = np.hstack([others, pd.get_dummies(covariates, drop_first=True).to_numpy(float)])
    basis = np.linalg.qr(others)[0]
    x, y = (own - basis @ (basis.T @ own) for own in (np.asarray(target, float), values))
    r, freedom = x @ y / np.linalg.norm(x) / np.linalg.norm(y, axis=0), len(x) - basis.shape[1] - 1
    return r * np.sqrt(freedom / (1 - r**2)), freedom


def peer(kind, series, target, covariates=None):
    t, freedom = t_values(measured(kind, series), target, covariates)
    return np.sign(t) * (stats.false_discovery_control(2 * stats.t.sf(abs(t), freedom)) <= 0.1)


def found(method, *design):
    return ours(*design) if method == "blockggm" else peer(method, *design)


SETTINGS = {
    "120 subjects, 80 channels, changes of 0.08": (120, 80, 0.08, (200, 200)),
    "the same, 120 against 300 times": (120, 80, 0.08, (120, 300)),
    "60 subjects, 40 channels, changes of 0.2": (60, 40, 0.2, (200, 200)),
    "40 subjects, 30 channels, 2,000 times, changes of 0.05": (40, 30, 0.05, (2000, 2000)),
}


def accuracy(setting, method, seed):
    series, labels, truth = simulated(np.random.default_rng(seed), *SETTINGS[setting])
    edges = found(method, series, labels) != 0
    return 2 * (edges & truth).sum() / (edges.sum() + truth.sum()), (edges & ~truth).sum() / max(
        edges.sum(), 1
    )


def question(name, rows):
    series, people, _ = scans()
    rows = rows[people.site[rows] != "NeuroIMAGE"] if name == "site" else rows
    people = people.iloc[rows]
    design = (
        (people.site == "KKI", people[["age"]])
        if name == "site"
        else (people.age.astype(float), people[["site"]])
    )
    return [series[k] for k in rows], design[0].to_numpy(), design[1]


def replication(name, method, seed):
    """Return how many edges two halves share, with one sign, and the sum of their counts."""
    halves = np.array_split(np.random.default_rng(seed).permutation(251), 2)
    first, second = (found(method, *question(name, np.sort(own))) for own in halves)
    common = np.count_nonzero(first * second > 0)
    return common, np.count_nonzero(first) + np.count_nonzero(second)


def alarm(is_tied, seed):
    (series, people, names), rng = scans(), np.random.default_rng(seed)
    chances = np.where(people.site == "KKI", 0.8, 0.2) if is_tied else 0.5
    model = DifferentialNetwork(n_resamples=0, n_permutations=39)
    model.fit(
        Recordings(series, names),
        rng.random(251) < chances,
        covariates=people[["site"]] if is_tied else None,
    )
    return model.p_value_ <= 0.05, model.graph_.n_edges > 0


def report_simulated(repeat):
    methods = ["blockggm", *PEERS]
    rows = [
        [
            name,
            *(
                "{:.2f} ({:.0%})".format(*repeat(accuracy, 8, name, own).mean(axis=0))
                for own in methods
            ),
        ]
        for name in SETTINGS
    ]
    study.print_table(["F1 (false share)", *methods], rows)


def report_real(repeat):
    rows = []
    for name in ("site", "age"):
        for method in ("blockggm", "tangent"):
            common, total = repeat(replication, 4, name, method).sum(axis=0)
            count = np.count_nonzero(found(method, *question(name, np.arange(251))))
            rows.append([name, method, count, 2 * common / max(total, 1)])
    study.print_table(["Effect", "Method", "Edges", "Dice overlap of halves"], rows, 2)


def report_alarms(repeat):
    names = {False: "random", True: "tied 80 : 20 to the site, adjusted"}
    rows = [[name, *repeat(alarm, 100, is_tied).mean(axis=0)] for is_tied, name in names.items()]
    study.print_table(["Labels", "p ≤ 0.05", "Any edge"], rows)


def report_networks(repeat):
    series, _, names = scans()
    graph = GraphicalLasso().fit(Recordings(series, names)).graph_
    pairs = np.count_nonzero(graph.adjacency.diagonal(1)[:108:2])
    print(f"{graph.n_edges} edges, with {pairs} of 54 left-right pairs")
    for block in GRAB(n_resamples=0).fit(Recordings(series, names)).blocks_:
        print(*block)


def tangent_with_permutations(series, target, covariates, rng):
    values = measured("tangent", series)
    return [abs(t_values(values, rng.permutation(target), covariates)[0]).max() for _ in range(200)]


def report_speed(repeat):
    (series, people, _), rng = scans(), np.random.default_rng(0)
    design, rows = (people.age.to_numpy(float), people[["site"]]), []
    for name, run in {
        "blockggm": lambda: DifferentialNetwork().fit(
            Recordings(series), design[0], None, design[1]
        ),
        "tangent": lambda: tangent_with_permutations(series, *design, rng),
    }.items():
        with threadpool_limits(1):  # Small matrices can be much faster without threads.
            alone = best_time(run)
        rows.append([name, min(alone, best_time(run))])
    study.print_table(["251 scans, age given site", "Seconds"], rows, 2)


def report_memory(repeat):
    rng, rows = np.random.default_rng(0), []
    for n, p, length in ((20, 100, 10_000), (20, 100, 100_000), (1000, 400, 200)):
        series = [rng.standard_normal((length, p), np.float32) for _ in range(n)]
        for own in series[::2]:
            own[:, 1] += own[:, 0]
        tracemalloc.start()
        start = time.perf_counter()
        DifferentialNetwork().fit(Recordings(series), np.arange(n) % 2)
        rows.append(
            [n, p, length, time.perf_counter() - start, tracemalloc.get_traced_memory()[1] / 1e9]
        )
        tracemalloc.stop()
    study.print_table(["Scans", "Regions", "Times", "Seconds", "GB beyond the data"], rows, 2)


if __name__ == "__main__":
    reports = [
        report_simulated,
        report_real,
        report_alarms,
        report_networks,
        report_speed,
        report_memory,
    ]
    study.main(__doc__, "recordings", FIRST_SEED, reports)
