"""GRAB's blocks and networks beside peers: on the paper's layouts, other graphs, and factors.

Each peer is shown at whichever of its settings does best on that row, judged by the truth.
"""

import networkx as nx
import numpy as np
import study
from module_peers import PEERS, as_blocks, partitions
from sklearn.metrics import adjusted_rand_score

from blockggm import GRAB, GraphicalLasso
from blockggm.evaluation import block_f1, count_edges, edge_f1, simulate_factors, simulate_modules
from blockggm.evaluation.changes import draw_gaussian

# The model was designed on seeds below 100.
FIRST_SEED = 1000
# Layout, blocks, variables, samples, and the share that neighbours have in common.
LAYOUTS = [
    *((layout, count, 400, 100, 0.25) for layout in ("chain", "tree") for count in (10, 30, 50)),
    *(("lattice", count, 400, 100, 0.25) for count in (9, 25, 49)),
    ("chain", 30, 400, 100, 0.1),
    ("chain", 30, 400, 100, 0.4),
    ("chain", 30, 800, 100, 0.25),
    ("chain", 10, 400, 400, 0.25),
    ("lattice", 25, 400, 400, 0.25),
]
LAYOUT_HEADER = ["Layout", "K", "p", "n", "Shared"]
GRAPHS = {
    "random": lambda seed: nx.gnm_random_graph(300, 600, seed),
    "scale-free": lambda seed: nx.barabasi_albert_graph(300, 2, seed),
    "grid": lambda seed: nx.grid_2d_graph(15, 20),
    "path": lambda seed: nx.path_graph(300),
}
# Blocks, variables, samples, the general factor's loading, and the share of negative loadings.
FACTORS = [
    (10, 600, 100, 0.35, 0),
    (10, 600, 300, 0.45, 0.3),
    (20, 600, 200, 0.3, 0),
    (5, 300, 150, 0.4, 0),
]
EDGE_HEADER = ["F1 at the true size", "Gain", "Default F1", "False"]


def at_best(repeats):
    """Return the mean of each method's best setting. Rows are a method's index and a score."""
    methods, scores = repeats[0, :, 0], repeats[:, :, 1].mean(axis=0)
    return [scores[methods == method].max() for method in np.unique(methods)]


def blocks(layout, count, p, n, shared, seed):
    data = simulate_modules(layout, count, p, n, shared, seed=seed)
    found = [(0, GRAB(n_blocks=count, n_resamples=0).fit(data.table).blocks_)]
    for peer, settings in enumerate(partitions(data.table.values, count), 1):
        found += [(peer, as_blocks(labels, data.table.names)) for labels in settings]
    return [(method, block_f1(own, data.blocks)) for method, own in found]


def report_blocks(repeat):
    scores = [at_best(repeat(blocks, 3, *layout)) for layout in LAYOUTS]
    rows = [[*layout, *own] for layout, own in zip(LAYOUTS, scores, strict=True)]
    mean = ["Mean", *[""] * 4, *np.mean(scores, axis=0)]
    study.print_table([*LAYOUT_HEADER, "GRAB", *PEERS], [*rows, mean], 2)


def counted(count, n, n_noise, seed):
    data = simulate_modules("chain", count, 400, n, seed=seed)
    noise = np.random.default_rng([seed, 1]).normal(size=(n, n_noise))
    model = GRAB(n_resamples=0).fit(np.hstack([data.table.values, noise]))
    strays = set(model.block_strengths_["variable"]) - set(data.table.names)
    return len(model.blocks_), block_f1(model.blocks_, data.blocks), len(strays) / (n_noise or 1)


def report_count(repeat):
    rows = []
    for case in ((10, 100), (10, 400), (30, 100)):
        found, score, _ = repeat(counted, 10, *case, 0).mean(axis=0)
        rows.append([*case, found, score, f"{repeat(counted, 3, *case, 200)[:, 2].mean():.0%}"])
    study.print_table(["K", "n", "Blocks found", "Block F1", "Added noise in a block"], rows, 2)


def edges(values, truth, count):
    """For GRAB and the graphical lasso: the F1 at the true size, and the default's counts."""
    return [
        [
            edge_f1(model(n_edges=int(truth.sum()) // 2, **own).fit(values).graph_, truth),
            *count_edges(model(n_resamples=0, **own).fit(values).graph_, truth),
        ]
        for model, own in ((GRAB, {"n_blocks": count}), (GraphicalLasso, {}))
    ]


def layout_edges(layout, count, p, n, shared, seed):
    data = simulate_modules(layout, count, p, n, shared, seed=seed)
    return edges(data.table, data.edges, count)


def graph_edges(kind, n, seed):
    truth = nx.to_numpy_array(GRAPHS[kind](seed)) > 0
    precision = 1.1 * np.diag(np.maximum(truth.sum(axis=1), 1)) - truth
    return edges(draw_gaussian(precision, n, np.random.default_rng(seed)), truth, "auto")


def edge_figures(repeats):
    sized, correct, false, missed = repeats.mean(axis=0).T
    default = 2 * correct / (2 * correct + false + missed)
    return np.array([sized, sized / sized[1] - 1, default, false, correct + false])


def edge_cells(figures):
    sized, gain, default, false, found = figures
    shares = [f"{a / b:.0%}" if b >= 20 else "–" for a, b in zip(false, found, strict=True)]
    pair = "{:.2f} / {:.2f}".format
    return [pair(*sized), f"{gain[0]:+.1%}", pair(*default), " / ".join(shares)]


def report_edges(repeat):
    figures = [edge_figures(repeat(layout_edges, 3, *layout)) for layout in LAYOUTS]
    rows = [[*layout, *edge_cells(own)] for layout, own in zip(LAYOUTS, figures, strict=True)]
    mean = ["Mean", *[""] * 4, *edge_cells(np.mean(figures, axis=0))]
    study.print_table([*LAYOUT_HEADER, *EDGE_HEADER], [*rows, mean], 2)


def report_other_graphs(repeat):
    cases = [(kind, n) for kind in GRAPHS for n in (100, 400)]
    rows = [[*case, *edge_cells(edge_figures(repeat(graph_edges, 3, *case)))] for case in cases]
    study.print_table(["Graph", "n", *EDGE_HEADER], rows)


def labels_of(blocks, names):
    """Return each variable's first block among pairs of a block and a member, or -1."""
    first = {name: block for block, name in reversed(blocks)}
    return np.array([first.get(name, -1) for name in names])


def factors(count, p, n, general, negative, seed):
    """The peers get one more cluster for the rest, and the data with or without its first PC."""
    table, planted = simulate_factors(count, p, n, general, negative, seed)
    truth = labels_of([(k, name) for k, own in enumerate(planted) for name in own], table.names)
    model = GRAB(n_resamples=0).fit(table)
    members = model.block_strengths_.sort_values("strength", ascending=False)
    own = labels_of(list(zip(members["block"], members["variable"], strict=True)), table.names)
    centred = table.values - table.values.mean(axis=0)
    first = np.linalg.svd(centred, full_matrices=False)[0][:, :1]
    found = [(0, own)]
    for values in (centred, centred - first @ (first.T @ centred)):
        for peer, settings in enumerate(partitions(values, count + 1), 1):
            found += [(peer, labels) for labels in settings]
    scores = [(method, adjusted_rand_score(truth, labels)) for method, labels in found]
    return [*scores, (4, len(model.blocks_)), (5, np.mean(own[truth < 0] >= 0))]


def report_factors(repeat):
    rows = []
    for case in FACTORS:
        *scores, count, strays = at_best(repeat(factors, 3, *case))
        rows.append([*map(str, case), *scores, f"{count:.1f}", f"{strays:.1%}"])
    header = ["K", "p", "n", "General", "Negative", "GRAB", *PEERS, "Blocks found", "Strays"]
    study.print_table(header, rows, 2)


if __name__ == "__main__":
    reports = [report_blocks, report_count, report_edges, report_other_graphs, report_factors]
    study.main(__doc__, "modules", FIRST_SEED, reports)
