"""The default graph on tables as they come: with faults, dependence, coarse values or factors."""

import time
import tracemalloc

import numpy as np
import pandas as pd
import study
from scipy import sparse
from scipy.signal import lfilter
from truths import truth

from blockggm import DifferentialNetwork, GraphicalLasso, Table
from blockggm.evaluation import count_edges
from blockggm.evaluation.changes import draw_gaussian
from blockggm.samples.design import Design
from blockggm.samples.kinds import prepare
from blockggm.samples.preparation import Settings

# The treatments were designed on other seeds.
FIRST_SEED = 9000
CUTS = {"Likert": [-1.3, -0.5, 0.3, 1.1], "floor": [0.5, 1.2, 1.9], "binary": [0.3]}


def wild_cells(x, rng):
    x[rng.integers(len(x)), rng.choice(x.shape[1], 10, replace=False)] = -999
    return x


def wild_row(x, rng):
    x[rng.integers(len(x))] *= 10
    return x


def splits(x, rng):
    for day in rng.choice(len(x), 10, replace=False):
        x[day, rng.choice(x.shape[1], 2, replace=False)] = -35
    return x


def rare(x, rng):
    present = rng.random(x.shape) < rng.uniform(1, 15, x.shape[1]) / len(x)
    return np.c_[x, present * (1 + rng.poisson(3, x.shape))]


def counts(x, rng, level=3.0):
    depth, abundance = rng.normal(0, 0.7, (len(x), 1)), rng.normal(level, 1, x.shape[1])
    return rng.poisson(np.exp(depth + abundance + 0.8 * x)).astype(float)


def proportions(x, rng):
    table = counts(x, rng)
    return table / table.sum(axis=1, keepdims=True)


def series(x, rng):
    memories = rng.uniform(0.5, 0.95, x.shape[1])
    return np.column_stack([lfilter([1], [1, -a], y) for a, y in zip(memories, x.T, strict=True)])


def runs(x, rng):
    """A sixth of the rows become subjects. Each gives five of the rest half of their variance."""
    count = len(x) // 6
    return x[: 5 * count] + np.repeat(x[-count:], 5, axis=0)


def visits(x, rng):
    """The same, with all first visits before all second visits."""
    return np.vstack([runs(x, rng)[visit::5] for visit in range(5)])


def drift(x, rng):
    return x + np.outer(np.linspace(-1.5, 1.5, len(x)), rng.normal(size=x.shape[1]))


def totals(x, rng):
    return np.c_[x, x.sum(axis=1), x[:, :8].mean(axis=1)]


def factors(x, rng):
    return x + rng.normal(size=(len(x), 3)) @ rng.normal(0, 0.6, (3, x.shape[1]))


FAULTS = {
    "Clean": lambda x, rng: x,
    "−999 in ten cells of a row": wild_cells,
    "A row ten times too large": wild_row,
    "Ten days of stock splits": splits,
    "Log-normal": lambda x, rng: np.exp(x),
    "As many rare variables again": rare,
    "Counts with uneven depth": counts,
    "Sparse counts": lambda x, rng: counts(x, rng, 0.5),
    "Proportions": proportions,
    "Items of five levels": lambda x, rng: np.digitize(x, CUTS["Likert"]),
    "Items near the floor": lambda x, rng: np.digitize(x, CUTS["floor"]),
    "Binary items": lambda x, rng: np.digitize(x, CUTS["binary"]),
    "Autoregressive series": series,
    "Random walks": lambda x, rng: x.cumsum(axis=0),
    "Drifts": drift,
    "Runs of five rows from a subject": runs,
    "Five visits, one after another": visits,
    "Five visits, in any order": lambda x, rng: rng.permutation(runs(x, rng)),
    "Every row twice": lambda x, rng: rng.permutation(np.repeat(x, 2, axis=0)),
    "Two totals": totals,
}


def drawn(family, p, n, seed):
    """Return a graph, samples of unit variance, and the generator."""
    rng = np.random.default_rng([seed, p, n])
    precision = np.eye(p) if family == "none" else truth(family, p, rng)
    deviations = np.sqrt(np.linalg.inv(precision).diagonal())
    return precision != 0, draw_gaussian(precision, n, rng) / deviations, rng


def network(fault, family, p, n, seed):
    """Return F1, the false share, and whether there is any edge."""
    edges, x, rng = drawn(family, p, n, seed)
    model, given = GraphicalLasso(n_resamples=0), {}
    if fault == "Batches":
        batch = np.arange(n) * 6 // n
        x, given = (
            x + rng.normal(size=(6, p))[batch],
            {"covariates": pd.DataFrame({"b": batch.astype(str)})},
        )
    elif fault == "Three hidden factors":
        x = factors(x, rng)
        model.set_params(n_factors="auto")
    else:
        x = FAULTS[fault](x, rng)
    graph = model.fit(x, **given).graph_
    found = count_edges(graph, np.pad(edges, (0, x.shape[1] - p)))
    return found.f1, found.false / max(graph.n_edges, 1), graph.n_edges > 0


def report_networks(repeat):
    rows = []
    for fault in [*FAULTS, "Batches", "Three hidden factors"]:
        cells = [("random", 100, 1000), ("band", 40, 300)]
        planted = [repeat(network, 20, fault, *cell).mean(axis=0)[:2] for cell in cells]
        alarms = repeat(network, 200, fault, "none", 40, 300)[:, 2].mean()
        rows.append([fault, *np.concatenate(planted), alarms])
    study.print_table(["Data", "F1, random", "False", "F1, band", "False", "Alarms"], rows, 2)


def change(fault, n_changes, p, n, seed):
    """Return whether the overall test fires, F1 and the false share. A chain loses some links."""
    rng = np.random.default_rng([seed, p, n])
    before = np.eye(p) - 0.4 * (np.eye(p, k=1) + np.eye(p, k=-1))
    after, cut = before.copy(), 1 + 4 * np.arange(n_changes)
    after[cut, cut + 1] = after[cut + 1, cut] = 0
    x, y = (draw_gaussian(own, n, rng) / 1.3 for own in (before, after))
    if fault in CUTS:
        table = np.digitize(np.r_[x, y + 1.0], CUTS[fault])
    elif fault == "Counts, one group a fifth as deep":
        table = counts(np.r_[x, y - 2], rng)
    else:
        table = np.vstack([FAULTS[fault](own, rng) for own in (x, y)])
    model = DifferentialNetwork(n_resamples=0).fit(table, np.arange(len(table)) >= len(table) / 2)
    found = count_edges(model.graph_, before != after)
    return model.p_value_ <= 0.05, found.f1, found.false / max(model.graph_.n_edges, 1)


def report_changes(repeat):
    rows = []
    others = ["Autoregressive series", "Runs of five rows from a subject", "Every row twice"]
    for fault in ["Clean", *CUTS, "Counts, one group a fifth as deep", *others]:
        alarms = repeat(change, 100, fault, 0, 20, 1000)[:, 0].mean()
        rows.append([fault, alarms, *repeat(change, 20, fault, 4, 20, 1000).mean(axis=0)[1:]])
    study.print_table(["Data", "Alarms at 5%", "F1", "False"], rows, 2)


def checked(family, p, n, is_sorted, seed):
    """Return whether any treatment is chosen for a Gaussian table."""
    _, x, _ = drawn(family, p, n, seed)
    x = x[np.argsort(x.sum(axis=1) if seed % 2 else x[:, 0])] if is_sorted else x
    return len(prepare(Table(x), Design.of(n), Settings(is_automatic=True))[1].steps) > 1


def report_clean(repeat):
    rows = [
        [family, p, n, *(repeat(checked, 1000, family, p, n, s).mean() for s in (False, True))]
        for family, p, n in [
            ("band", 10, 30),
            ("hub", 100, 60),
            ("band", 20, 500),
            ("random", 40, 1000),
        ]
    ]
    study.print_table(["Graph", "p", "n", "Treated", "Treated if sorted"], rows)
    table, seconds = Table(np.random.default_rng(0).normal(size=(300, 20_000))), []
    for is_automatic in (False, True):
        start = time.process_time()
        prepare(table, Design.of(300), Settings(is_automatic))
        seconds.append(time.process_time() - start)
    print(f"The checks take {seconds[1] - seconds[0]:.2f} s on 20,000 variables × 300 samples.\n")


def report_proteins(repeat):
    proteins = pd.read_csv(study.REAL_DATA / "sachs.csv").iloc[:, :11]
    known = set(map(frozenset, pd.read_csv(study.REAL_DATA / "sachs_edges.csv").values))
    rows = []
    for name, table, settings in [
        ("Default", proteins, {}),
        ("Default, rows shuffled", proteins.sample(frac=1, random_state=0), {}),
        ("Ranks alone", proteins, {"nonparanormal": True, "repair": False}),
        ("Untreated", proteins, {"nonparanormal": False, "repair": False}),
    ]:
        edges = GraphicalLasso(n_resamples=0, **settings).fit(table).graph_.edges
        true = len(known & set(map(frozenset, edges[["source", "target"]].values)))
        rows.append([name, len(edges), true, 2 * true / (len(edges) + len(known))])
    study.print_table(["Treatment", "Edges", "In the reference", "F1"], rows, 2)


def cells(n, p, seed):
    """Return sparse counts of a chain, drawn a thousand cells at a time."""
    rng = np.random.default_rng(seed)
    abundances, parts = rng.normal(-3.2, 1.3, p), []
    for _ in range(n // 1000):
        x = lfilter([0.8], [1, -0.6], rng.normal(size=(1000, p)))
        rates = np.exp(rng.normal(0, 0.5, (1000, 1)) + abundances + 0.8 * x)
        parts.append(sparse.csr_array(rng.poisson(rates).astype(np.float32)))
    return sparse.vstack(parts, format="csr")


def kept_sparse(n, p, seed):
    """Return the density, the sizes in MB, the seconds, and the edges by distance in the chain."""
    table = cells(n, p, seed)
    GraphicalLasso(n_resamples=0).fit(table[:2000, :50])
    tracemalloc.start()
    start = time.process_time()
    graph = GraphicalLasso(n_resamples=0).fit(table).graph_
    seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    near = [np.count_nonzero(graph.adjacency.diagonal(k)) for k in range(1, 6)]
    counted = near[0], sum(near[1:]), graph.n_edges - sum(near)
    return table.nnz / (n * p), 8e-6 * n * p, peak / 1e6, seconds, *counted


def report_sparse(repeat):
    header = ["Density", "MB if dense", "Peak MB", "Seconds", "Links", "2 to 5 apart", "Other"]
    study.print_table(header, repeat(kept_sparse, 1, 100_000, 2000), 2)


if __name__ == "__main__":
    reports = [report_networks, report_changes, report_clean, report_proteins, report_sparse]
    study.main(__doc__, "tables", FIRST_SEED, reports)
