"""How often the default comparison is right: its false alarms, and the changes that it finds."""

from functools import partial

import numpy as np
import study
from truths import REAL as REFITTED
from truths import truth

from blockggm import DifferentialNetwork, FuDGE
from blockggm.evaluation import count_edges, simulate_changes
from blockggm.evaluation.changes import draw_curves, draw_gaussian, model_precisions

# The rules were designed on seeds below 200.
FIRST_SEED = 5000
_WAVES = np.sqrt(2) * np.sin(np.pi * np.outer([1, 2, 3], np.linspace(0, 1, 16)))


def banded(p, strength=0.35):
    return np.eye(p) - strength * (np.eye(p, k=1) + np.eye(p, k=-1))


def table(precision, n, rng):
    return draw_gaussian(precision, n, rng)


def curves(precision, n, rng):
    scores = np.stack([table(precision, n, rng) / k for k in (1, 1.5, 2)], axis=2)
    return scores @ _WAVES + 0.2 * rng.normal(size=(*scores.shape[:2], 16))


DRAWS = {"table": table, "curves": curves}


def by_variable(factors, values):
    return factors.reshape(*factors.shape, *[1] * (values.ndim - 2))


def with_gaps(values, share, rng):
    return np.where(rng.random(values.shape) < share, np.nan, values)


def with_gains(values, labels, rng, low=0.5, high=1.6):
    gains = np.where(labels[:, None] == 1, rng.uniform(low, high, values.shape[1]), 1)
    return values * by_variable(gains, values)


# Each of these returns the arguments of `fit`, for 20 variables none of whose edges differ.


def groups(sizes, draw, rng):
    return draw(banded(20), sum(sizes), rng), np.repeat(np.arange(len(sizes)), sizes)


def gains(draw, rng):
    values, labels = groups((100, 100), draw, rng)
    return with_gains(values, labels, rng), labels


def subject_gains(draw, rng):
    values, labels = groups((100, 100), draw, rng)
    if values.ndim == 3:  # In a table, a gain on the means is a hidden factor, which does differ.
        values += rng.normal(size=(2, *values.shape[1:]))[labels]
    return values * by_variable(rng.lognormal(0, 0.2 + 0.3 * labels)[:, None], values), labels


def site(draw, rng):
    other = banded(20, 0.1) - 0.3 * (np.eye(20, k=3) + np.eye(20, k=-3))
    values = np.concatenate([draw(banded(20), 200, rng), 1 + 1.5 * draw(other, 200, rng)])
    sites = np.repeat(["a", "b"], 200)
    return values, rng.random(400) < np.where(sites == "a", 0.8, 0.2), None, {"site": sites}


def spread(draw, rng):
    values, labels = groups((150, 150), draw, rng)
    age = rng.normal(0, 0.5 + labels)
    effects = rng.normal(size=values.shape[1:]) if values.ndim == 2 else draw(np.eye(20), 1, rng)[0]
    return values + np.multiply.outer(age, effects), labels, None, {"age": age}


def trait(draw, rng):
    values, age = draw(banded(20), 200, rng), rng.gamma(3, size=200)
    return (values + by_variable(age[:, None], values)) * by_variable(
        1 + age[:, None] / 9, values
    ), age


def means(draw, rng):
    values, labels = groups((100, 100), draw, rng)
    values[labels == 1] += 3 * draw(np.eye(20), 1, rng)
    return values, labels


def heavy_tails(draw, rng):
    values, labels = groups((100, 100), draw, rng)
    values += 2 * draw(np.eye(20), 200, rng)[:, :1]
    return values / by_variable(np.sqrt(rng.chisquare(3, (200, 1)) / 3), values), labels


def gaps(draw, rng):
    values, labels = groups((100, 100), draw, rng)
    lost = rng.random((200, 20)) < 0.3 * labels[:, None]
    return np.where(by_variable(lost, values), np.nan, values), labels


def trials(is_paired, draw, rng):
    subjects = np.repeat(np.arange(40), 6)
    values = draw(banded(20), 40, rng)[subjects] + draw(banded(20), 240, rng)
    return values, np.arange(240) % 2 if is_paired else subjects % 2, subjects


NO_CHANGE = {
    "identical groups": partial(groups, (100, 100)),
    "groups of 30 and 90": partial(groups, (30, 90)),
    "three groups": partial(groups, (40, 70, 100)),
    "five groups": partial(groups, (50,) * 5),
    "gains of 0.5–1.6 in one group": gains,
    "gains per subject, wider in one group": subject_gains,
    "a site with other edges, tied 80 : 20 to the label, adjusted": site,
    "a covariate whose spread differs, adjusted": spread,
    "a trait that moves means and amplitudes": trait,
    "different means": means,
    "heavy tails and a common factor": heavy_tails,
    "30% missing in one group": gaps,
    "six trials a subject": partial(trials, False),
    "both conditions in each subject": partial(trials, True),
}


def shuffled(name, rng):
    with np.load(study.REAL_DATA / name) as data:
        return data["X"], rng.permutation(data["y"])


def one_noisier_curve(rng):
    precision = model_precisions(2, 30, rng)[0]
    drawn, labels = draw_curves(precision, precision, 100, rng)
    drawn.values[labels == 1, 7] += rng.normal(size=(100, 200))
    return drawn.values, labels


REAL = {
    "EEG": "eeg/subjects114.npz",
    "EEG, alpha band": "eeg/subjects114_alpha.npz",
    "p53": "breast_p53.npz",
}


def compare(values, *design, **options):
    model = FuDGE if values.ndim == 3 else DifferentialNetwork
    return model(n_resamples=0, **options).fit(values, *design)


def alarms(*arguments):
    model = compare(*arguments, n_permutations=39)  # The level is as exact as with more.
    return (
        model.p_value_ <= 0.05,
        model.graph_.n_edges > 0,
        (model.subnetworks_.p_value <= 0.05).any(),
    )


def false_alarm(name, kind, seed):
    return alarms(*NO_CHANGE[name](DRAWS[kind], np.random.default_rng(seed)))


def noisier_alarm(seed):
    return alarms(*one_noisier_curve(np.random.default_rng(seed)))


def real_alarm(name, seed):
    return alarms(*shuffled(REAL[name], np.random.default_rng(seed)))


def summarised(graph, changed):
    counts = count_edges(graph, changed)
    return counts.f1, counts.false / max(graph.n_edges, 1)


def found_in_model(model, p, n, fault, seed):
    data, rng = simulate_changes(model, p, n, seed), np.random.default_rng(seed)
    values = with_gaps(data.curves.values, 0.1 * (fault == "10% missing"), rng)
    if fault == "gains":
        values = with_gains(values, data.labels, rng) * rng.lognormal(0, 0.4, (2 * n, 1, 1))
    return summarised(compare(values, data.labels).graph_, data.changed)


def scattered_changes(rng, count, p):
    change = np.zeros((p, p))
    change[tuple(rng.permutation(p)[: 2 * count].reshape(2, count))] = rng.choice(
        [-0.25, 0.25], count
    )
    return change + change.T


def removed_links(draw, rng):
    change = np.diag(np.isin(np.arange(29), rng.choice(29, 5, replace=False)) * 0.4, 1)
    change, labels = change + change.T, np.repeat([0, 1], 2000)
    values = np.concatenate([draw(banded(30, 0.4) + k * change, 2000, rng) for k in (0, 1)])
    return change, (with_gains(values, labels, rng, 0.6, 1.4), labels)


def one_of_three(draw, rng):
    change = scattered_changes(rng, 8, 30)
    values = [draw(banded(30, 0.3) + k * change, 667, rng) for k in (0, 1, 0)]
    return change, (np.concatenate(values), np.repeat([0, 1, 2], 667))


def along_trait(draw, rng):
    change, levels = scattered_changes(rng, 8, 30), np.linspace(-1, 1, 100)
    values = [draw(banded(30, 0.3) + k * change, 20, rng) for k in levels]
    return change, (np.concatenate(values), np.repeat(levels, 20))


CHANGES = {
    "five links of a chain removed, gains of 0.6–1.4, 2,000 a group": removed_links,
    "eight edges in one of three groups, 2,000 in all": one_of_three,
    "eight edges along a trait, 2,000 samples": along_trait,
}


def found_in_design(name, kind, seed):
    change, arguments = CHANGES[name](DRAWS[kind], np.random.default_rng(seed))
    return summarised(compare(*arguments).graph_, change != 0)


def report_false_alarms(repeat):
    rows = []
    for name in NO_CHANGE:
        rates = [repeat(false_alarm, 200, name, kind).mean(axis=0)[0] for kind in DRAWS]
        rows.append([name, *rates])
    rows.append(
        ["one curve's measurement noise differs", "", repeat(noisier_alarm, 200)[:, 0].mean()]
    )
    study.print_table(["No edge differs", "Table", "Curves"], rows)


def report_models(repeat):
    cells, rows = [(model, p) for model in (2, 3, 4) for p in (30, 60)], []
    for n, fault, count in (
        (100, "", 30),
        (100, "gains", 30),
        (100, "10% missing", 5),
        (400, "", 5),
    ):
        results = np.array([repeat(found_in_model, count, *cell, n, fault) for cell in cells])
        rows.append(
            [n, fault, results.shape[1], *results[..., 0].mean(axis=1), *results.mean(axis=(0, 1))]
        )
    names = [f"Model {model}, p = {p}" for model, p in cells]
    study.print_table(["n", "With", "Seeds", *names, "Mean F1", "False share"], rows, 2)


def report_designs(repeat):
    rows = [
        [
            name,
            *np.ravel([repeat(found_in_design, 20, name, kind).mean(axis=0) for kind in DRAWS]),
        ]
        for name in CHANGES
    ]
    study.print_table(["Changes", "Table: F1", "False share", "Curves: F1", "False share"], rows, 2)


def found_in_real_network(family, p, n, seed):
    """Remove five of the strongest third of the edges, unless no covariance is then left."""
    rng = np.random.default_rng(seed)
    while True:
        precision = truth(family, p, rng)
        scale = precision.diagonal() ** -0.5
        precision *= np.outer(scale, scale)
        edges = np.argwhere(np.triu(precision, 1))
        strongest = edges[np.argsort(-abs(precision[*edges.T]))[: len(edges) // 3]]
        (j, l), other = rng.permutation(strongest)[:5].T, precision.copy()
        other[j, l] = other[l, j] = 0
        if np.linalg.eigvalsh(other)[0] > 0.02:
            break
    values, labels = (
        np.vstack([table(own, n, rng) for own in (precision, other)]),
        np.repeat([0, 1], n),
    )
    return summarised(compare(with_gains(values, labels, rng), labels).graph_, other != precision)


def report_truths(repeat):
    sizes = [(40, 200), (100, 400), (40, 1500)]
    rows = [
        [
            family,
            *(
                "{:.2f} ({:.0%})".format(
                    *repeat(found_in_real_network, 50, family, *own).mean(axis=0)
                )
                for own in sizes
            ),
        ]
        for family in ("band", "clustered", *REFITTED)
    ]
    study.print_table(["F1 (false share)", *(f"p = {p}, n = {n:,}" for p, n in sizes)], rows)


def report_real(repeat):
    rows = []
    for name, file in REAL.items():
        with np.load(study.REAL_DATA / file) as data:
            model = compare(data["X"], data["y"], n_permutations=999)
        sets = model.subnetworks_[model.subnetworks_.p_value <= 0.05]
        found = [model.graph_.n_edges, len(sets), (model.amplitudes_.q_value <= 0.1).sum()]
        rows.append([name, model.p_value_, *found, *repeat(real_alarm, 100, name).mean(axis=0)])
    header = ["Data", "p", "Edges", "Pairs in subnetworks", "Amplitudes"]
    study.print_table([*header, "Shuffled: p ≤ 0.05", "Any edge", "Any subnetwork"], rows)


if __name__ == "__main__":
    reports = [report_false_alarms, report_models, report_designs, report_truths, report_real]
    study.main(__doc__, "differences", FIRST_SEED, reports)
