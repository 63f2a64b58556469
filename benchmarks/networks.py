"""How true the default network's error rate, weights and intervals are, beside its peers."""

import subprocess
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import study
from scipy import stats
from truths import REAL, SIMULATED, truth

from blockggm import FunctionalGraphicalLasso, Graph, GraphicalLasso, JointGraphicalLasso
from blockggm.evaluation import count_edges, edge_f1
from blockggm.evaluation.changes import draw_curves, draw_gaussian
from blockggm.solvers import graphical_lasso

# The rule was designed on other seeds.
FIRST_SEED = 7000
FAMILIES, SIZES = SIMULATED + REAL, (150, 600, 2500)
PEERS = ("EBICglasso", "huge mb, RIC", "De-sparsified")


def drawn(family, p, n, seed):
    rng = np.random.default_rng([seed, p, n, FAMILIES.index(family)])
    precision = truth(family, p, rng)
    return precision, draw_gaussian(precision, n, rng), rng


def judged(graph, precision):
    """Return F1 and the false share, then sums over the true edges that were found."""
    counts, edges = count_edges(graph, precision != 0), graph.edges
    summary = counts.f1, counts.false / max(graph.n_edges, 1)
    if "lower" not in edges:
        return *summary, 0, 0, 0, 0
    j, l = (edges[end].str[1:].astype(int) if len(edges) else [] for end in ("source", "target"))
    partial = -precision[j, l] / np.sqrt(precision[j, j] * precision[l, l])
    covered = (edges.lower <= partial) & (partial <= edges.upper) & (partial != 0)
    return (
        *summary,
        counts.correct,
        covered.sum(),
        edges.weight @ np.sign(partial),
        abs(partial).sum(),
    )


def table_fit(fdr, missing, family, p, n, seed):
    precision, table, rng = drawn(family, p, n, seed)
    table[rng.random(table.shape) < missing] = np.nan
    return judged(GraphicalLasso(fdr=fdr, n_resamples=0).fit(table).graph_, precision)


def curve_fit(fdr, missing, family, p, n, seed):
    precision, _, rng = drawn(family, p, n, seed)
    scores = np.kron(precision, np.eye(5))
    curves = draw_curves(scores, scores, n // 2, rng)[0].values[..., ::4]
    curves[rng.random(curves.shape[:2]) < missing] = np.nan
    return judged(FunctionalGraphicalLasso(fdr=fdr, n_resamples=0).fit(curves).graph_, precision)


def desparsified(table):
    """Janková and van de Geer's estimator, at the penalty √(log p / n), with BH at 10%."""
    (n, p), S = table.shape, np.corrcoef(table, rowvar=False)
    theta, pairs = graphical_lasso(S, np.sqrt(np.log(p) / n)).estimate, np.triu_indices(p, 1)
    variances = (np.outer(theta.diagonal(), theta.diagonal()) + theta**2) / n
    z, graph = ((2 * theta - theta @ S @ theta) / np.sqrt(variances))[pairs], np.zeros((p, p))
    graph[pairs] = stats.false_discovery_control(2 * stats.norm.sf(abs(z))) <= 0.1
    return graph


def peer_fits(family, p, n, seed):
    precision, table, _ = drawn(family, p, n, seed)
    with tempfile.TemporaryDirectory() as folder:
        table.tofile(file := Path(folder, "data"))
        command = ["Rscript", Path(__file__).with_name("network_peers.R"), file, *table.shape]
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
        graphs = [*np.fromfile(file).reshape(2, *precision.shape), desparsified(table)]
    names = [f"x{j}" for j in range(len(precision))]
    return [judged(Graph(names, graph), precision)[:2] for graph in graphs]


def any_edge(missing, p, n, seed):
    rng = np.random.default_rng([seed, p, n])
    table = np.where(rng.random((n, p)) < missing, np.nan, rng.normal(size=(n, p)))
    return GraphicalLasso(n_resamples=0).fit(table).graph_.n_edges > 0


def split_fit(family, seed):
    """Return the shared part of the union, the ratio of the groups' summed weights, and F1."""
    precision, table, rng = drawn(family, 50, 700, seed)
    model = JointGraphicalLasso(n_resamples=0).fit(table, rng.permutation(700) < 100)
    edges, counts = model.findings_.edges, count_edges(model.graph_, precision != 0)
    small, large = (edges[f"weight in {label}"] @ np.sign(edges.weight) for label in (True, False))
    false = counts.false / len(edges)
    return edges.shared.mean(), small / large, edge_f1(model.graphs_[True], precision != 0), false


def cells(repeat, function, counts, *settings):
    """Return each cell's results. The fMRI data has too few regions for the largest graphs."""
    grid = product(FAMILIES, counts, SIZES)
    return {
        (family, p, n): repeat(function, counts[p], *settings, family, p, n)
        for family, p, n in grid
        if family != "fMRI" or p <= 116
    }


def summary(results):
    means = np.array([each.mean(axis=0) for each in results.values()])
    large = means[[n >= 600 for _, _, n in results]]
    row = [means[:, 0].mean(), f"{means[:, 1].mean():.1%}", f"{means[:, 1].max():.1%}"]
    if not large[:, 2].all():
        return [*row, "", ""]
    ratios, coverage = large[:, 4] / large[:, 5], large[:, 3] / large[:, 2]
    spread = "{:.2f} ({:.2f}–{:.2f})".format
    return [*row, *(spread(each.mean(), each.min(), each.max()) for each in (ratios, coverage))]


def report_rates(repeat):
    many, some, few = {25: 40, 100: 12, 400: 4}, {25: 15, 100: 4, 400: 1}, {25: 10, 100: 2}
    runs = [("Tables", table_fit, many, 0.1, 0)]
    runs += [("Tables", table_fit, some, fdr, 0) for fdr in (0.01, 0.2)]
    runs += [("Tables", table_fit, few, 0.1, missing) for missing in (0.1, 0.4)]
    runs += [("Curves", curve_fit, {25: 4, 100: 1}, 0.1, 0)]
    rows = [
        [name, fdr, f"{missing:.0%}", *summary(cells(repeat, function, counts, fdr, missing))]
        for name, function, counts, fdr, missing in runs
    ]
    header = [
        "Data",
        "`fdr`",
        "Missing",
        "F1",
        "False share",
        "Worst cell",
        "Weight / truth",
        "Coverage",
    ]
    study.print_table(header, rows, 2)


def report_peers(repeat):
    counts = {25: 1, 100: 1, 200: 1}  # The peers take a minute for each graph of 400 variables.
    ours, peers = cells(repeat, table_fit, counts, 0.1, 0), cells(repeat, peer_fits, counts)
    both = np.array([[ours[k].mean(axis=0)[:2], *peers[k].mean(axis=0)] for k in ours])
    sizes, rows = np.array([n for _, _, n in ours]), []
    for name, own in zip(("blockggm", *PEERS), both.transpose(1, 0, 2), strict=True):
        f1, false = own.T
        by_size = [f1[sizes == n].mean() for n in SIZES]
        rows.append([name, f1.mean(), *by_size, 1 - f1[sizes >= 600].mean(), f"{false.mean():.0%}"])
    header = ["Method", "F1", *(f"n = {n:,}" for n in SIZES), "1 − F1, n ≥ 600", "False share"]
    study.print_table(header, rows)


def report_independent(repeat):
    shapes = [(10, 50), (25, 150), (100, 150), (50, 600)]
    rows = [
        [f"{missing:.0%}", *(repeat(any_edge, 200, missing, *shape).mean() for shape in shapes)]
        for missing in (0, 0.5)
    ]
    study.print_table(["Missing", *(f"p = {p}, n = {n}" for p, n in shapes)], rows)


def report_split(repeat):
    means = np.array([repeat(split_fit, 10, family).mean(axis=0) for family in FAMILIES])
    rows = [
        [name, *how(means, axis=0)]
        for name, how in (("Mean", np.mean), ("Least", np.min), ("Most", np.max))
    ]
    study.print_table(
        ["Families", "Shared", "Small / large", "Small group's F1", "False share"], rows
    )


if __name__ == "__main__":
    study.main(
        __doc__,
        "networks",
        FIRST_SEED,
        [report_rates, report_peers, report_independent, report_split],
    )
