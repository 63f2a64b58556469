"""How often the default answer is right: false alarms, changes found, and modules found."""

import numpy as np
import pandas as pd
import study

from blockggm import DifferentialNetwork, FuDGE, GraphicalLasso
from blockggm.evaluation import count_edges, simulate_changes, simulate_modules
from blockggm.evaluation.changes import draw_curves, draw_gaussian, model_precisions

# The rules were designed on seeds below 200.
FIRST_SEED = 5000
CRITERIA = ["fdr", "ebic", "bic", "cv", "stars"]


def alike_curves(rng, sizes=100):
    precision = model_precisions(2, 30, rng)[0]
    curves, labels = draw_curves(precision, precision, sizes, rng)
    return curves.values, labels


def different_means(rng):
    values, labels = alike_curves(rng)
    values[labels == 1] += 3 * np.sin(rng.uniform(2, 30, (30, 1)) * np.linspace(0, 1, 200))
    return values, labels


def heavy_tails(rng):
    table = 0.45 * rng.normal(size=(200, 50)) + 0.9 * rng.normal(size=(200, 1))
    return table / np.sqrt(rng.chisquare(3, (200, 1)) / 3), np.repeat([0, 1], 100)


def shuffled(name, rng):
    with np.load(study.REAL_DATA / name) as data:
        return data["X"], rng.permutation(data["y"])


def one_noisier_curve(rng):
    values, labels = alike_curves(rng)
    values[labels == 1, 7] += rng.normal(size=(100, 200))
    return values, labels


def one_noisier_variable(rng):
    precision = banded(30)
    changed = precision + np.diag(np.arange(30) == 7)
    groups = [draw_gaussian(each, 100, rng) for each in (precision, changed)]
    return np.vstack(groups), np.repeat([0, 1], 100)


NO_CHANGE = {
    "identical Gaussian groups of curves": alike_curves,
    "groups of 30 and 90": lambda rng: alike_curves(rng, (30, 90)),
    "different mean curves": different_means,
    "heavy-tailed, correlated table": heavy_tails,
    "EEG, labels shuffled": lambda rng: shuffled("eeg/subjects114_alpha.npz", rng),
    "p53, labels shuffled": lambda rng: shuffled("breast_p53.npz", rng),
    "one curve's measurement noise differs": one_noisier_curve,
    "one variable's residual variance differs": one_noisier_variable,
}


def with_gaps(values, share, rng):
    return np.where(rng.random(values.shape) < share, np.nan, values) if share else values


def compare(values, labels):
    return (FuDGE if values.ndim == 3 else DifferentialNetwork)(n_resamples=0).fit(values, labels)


def false_alarm(name, missing, seed):
    rng = np.random.default_rng(seed)
    values, labels = NO_CHANGE[name](rng)
    model = compare(with_gaps(values, missing, rng), labels)
    return model.p_value_ <= 0.05, model.graph_.n_edges > 0


def found_changes(model, p, n, missing, seed):
    data = simulate_changes(model, p, n, seed)
    values = with_gaps(data.curves.values, missing, np.random.default_rng(seed))
    return summarised(compare(values, data.labels).graph_, data.changed)


def found_table_changes(missing, seed):
    rng = np.random.default_rng(seed)
    change = np.zeros((50, 50))
    change[tuple(rng.permutation(50)[:20].reshape(2, 10))] = rng.choice([-0.3, 0.3], 10)
    change += change.T
    table = np.vstack([draw_gaussian(each, 500, rng) for each in (banded(50), banded(50) + change)])
    model = compare(with_gaps(table, missing, rng), np.repeat([0, 1], 500))
    return summarised(model.graph_, change != 0)


def banded(p):
    return np.eye(p) + 0.3 * (np.eye(p, k=1) + np.eye(p, k=-1))


def found_network(shape, n, criterion, seed):
    rng, p = np.random.default_rng(seed), 100
    links = {
        "random": np.triu(rng.random((p, p)) < 3 / p, 1),
        "band": np.eye(p, k=1) + np.eye(p, k=2) / 2,
        "hubs": np.triu(np.arange(p)[:, None] == np.arange(p) // 10 * 10, 1),
        "modules": np.triu(simulate_modules("chain", 8, p, seed=seed).edges) * -1.0,
        "none": np.zeros((p, p)),
    }[shape] * 0.3
    links = links + links.T
    precision = links + (0.2 - np.linalg.eigvalsh(links)[0]) * np.eye(p)
    model = GraphicalLasso(criterion=criterion, n_resamples=0).fit(draw_gaussian(precision, n, rng))
    return summarised(model.graph_, links != 0)


def summarised(graph, truth):
    counts = count_edges(graph, truth)
    return counts.f1, counts.false, graph.n_edges


def f1_and_false_share(results):
    f1, false, reported = np.reshape(results, (-1, 3)).mean(axis=0)
    return f1, false / max(reported, 1e-9)


def report_false_alarms(repeat):
    rows = []
    for name in NO_CHANGE:
        rates = [*repeat(false_alarm, 200, name, 0).mean(axis=0)]
        gappy = "differs" not in name and "shuffled" not in name
        rates.append(repeat(false_alarm, 200, name, 0.1)[:, 1].mean() if gappy else "")
        rows.append([name, *rates])
    study.print_table(["No edge differs", "p ≤ 0.05", "Any edge", "Any edge, 10% missing"], rows)


def report_changes(repeat):
    cells = [(model, p) for model in (2, 3, 4) for p in (30, 60)]
    rows = []
    for n, missing, count in ((100, 0, 40), (100, 0.1, 10), (400, 0, 10)):
        results = [repeat(found_changes, count, *cell, n, missing) for cell in cells]
        each = [result[:, 0].mean() for result in results]
        rows.append([n, f"{missing:.0%}", len(results[0]), *each, *f1_and_false_share(results)])
    names = [f"Model {model}, p = {p}" for model, p in cells]
    study.print_table(["n", "Missing", "Seeds", *names, "Mean F1", "False share"], rows, 2)
    rows = [[f"{m:.0%}", *f1_and_false_share(repeat(found_table_changes, 30, m))] for m in (0, 0.1)]
    study.print_table(["Missing in a table", "F1", "False share"], rows, 2)


def report_criteria(repeat):
    rows = []
    for shape in ("random", "band", "hubs", "modules", "none"):
        for n in (100, 1000):
            results = [repeat(found_network, 5, shape, n, criterion) for criterion in CRITERIA]
            cells = [
                f"{result[:, 2].mean():.1f} edges"
                if shape == "none"
                else "{:.2f} ({:.0%})".format(*f1_and_false_share(result))
                for result in results
            ]
            rows.append([shape, n, *cells])
    study.print_table(["Graph", "n", *CRITERIA], rows)


def report_sachs(repeat):
    table = pd.read_csv(study.REAL_DATA / "sachs.csv").loc[:, "raf":"jnk"]
    reference = pd.read_csv(study.REAL_DATA / "sachs_edges.csv")
    truth = np.zeros((11, 11), bool)
    truth[tuple(table.columns.get_indexer(reference[end]) for end in reference)] = True
    rows = []
    for n_edges in (10, 20, None):
        for ranks in (False, True):
            model = GraphicalLasso(n_edges=n_edges, nonparanormal=ranks, n_resamples=0).fit(table)
            counts = count_edges(model.graph_, truth | truth.T)
            rows.append([n_edges or "auto", ranks, model.graph_.n_edges, counts.correct, counts.f1])
    study.print_table(["n_edges", "Ranks", "Edges", "In the reference", "F1"], rows, 2)


if __name__ == "__main__":
    reports = [report_false_alarms, report_changes, report_criteria, report_sachs]
    study.main(__doc__, "defaults", FIRST_SEED, reports)
