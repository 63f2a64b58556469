"""JointGraphicalLasso."""

import pickle

import numpy as np
import pandas as pd
import pytest
from oracles import edge_set
from scipy import stats

from blockggm import Covariance, GraphicalLasso, InputError, JointGraphicalLasso, Table
from blockggm.evaluation.changes import draw_curves, draw_gaussian
from blockggm.solvers import joint_graphical_lasso


def planted(n_shared, n_own, sizes, p=40, seed=0):
    """Return samples, their labels, and each group's edges."""
    rng = np.random.default_rng(seed)
    pairs = rng.permutation(np.transpose(np.triu_indices(p, 1)))
    strengths = rng.choice([-0.25, 0.25], (p, p))
    tables, truths = [], []
    for group, n in enumerate(sizes):
        own = np.concatenate([pairs[:n_shared], pairs[n_shared + group * n_own :][:n_own]])
        upper = np.zeros((p, p))
        upper[*own.T] = strengths[*own.T]
        tables.append(draw_gaussian(np.eye(p) + upper + upper.T, n, rng))
        truths.append({frozenset({f"x{j}", f"x{l}"}) for j, l in own})
    return np.concatenate(tables), np.repeat(range(len(sizes)), sizes), truths


def f1(graphs, truths):
    pairs = list(zip(map(edge_set, graphs), truths, strict=True))
    return 2 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)


def joint_and_separate_f1(coupling, X, y, truths):
    joint = JointGraphicalLasso(coupling=coupling, n_resamples=0).fit(X, y)
    separate = [GraphicalLasso(n_resamples=0).fit(X[y == group]).graph_ for group in set(y)]
    return f1(joint.graphs_.values(), truths), f1(separate, truths)


X, Y, TRUTHS = planted(25, 5, [250, 200])


@pytest.mark.parametrize("coupling", ["group", "fused"])
@pytest.mark.parametrize("sizes", [[100, 100], [80, 70, 60]])
def test_beats_separate_fits_when_most_edges_are_shared(coupling, sizes):
    scores = [joint_and_separate_f1(coupling, *planted(30, 4, sizes, seed=s)) for s in range(3)]
    joint, separate = np.mean(scores, axis=0)
    assert joint > max(separate + 0.1, 0.6)


@pytest.mark.parametrize("coupling", ["group", "fused"])
def test_loses_little_when_no_edge_is_shared(coupling):
    scores = [joint_and_separate_f1(coupling, *planted(0, 30, [300] * 2, seed=s)) for s in range(3)]
    joint, separate = np.mean(scores, axis=0)
    # A group keeps another's edge until a test tells them apart.
    assert joint > separate - 0.1 > 0.8


@pytest.mark.parametrize("coupling", ["group", "fused"])
def test_noise_gives_empty_graphs_whatever_the_groups_means_and_spreads(coupling):
    labels = np.repeat([0, 1], [60, 20])
    noise = np.random.default_rng(0).normal(size=(20, 80, 25)) * (1 + labels[:, None])
    fits = [
        JointGraphicalLasso(coupling=coupling).fit(own + 5 * labels[:, None], labels)
        for own in noise
    ]
    assert sum(len(model.graph_.edges) > 0 for model in fits) <= 2


@pytest.mark.parametrize("coupling", ["group", "fused", "fused_entries"])
def test_curves_show_shared_and_own_edges(coupling):
    path = np.eye(8, k=1) + np.eye(8, k=-1)
    cut = path.copy()
    cut[3, 4] = cut[4, 3] = 0
    precisions = (np.kron(np.eye(8) - 0.35 * own, np.eye(5)) for own in (path, cut))
    curves, labels = draw_curves(*precisions, 200, np.random.default_rng(0))
    model = JointGraphicalLasso(coupling=coupling, n_resamples=0).fit(curves, labels)
    chain = {frozenset({f"x{j}", f"x{j + 1}"}) for j in range(7)}
    first, second = (model.graphs_[label].adjacency.toarray() for label in (0, 1))

    assert len(edge_set(model.graph_) ^ chain) <= 1
    assert second[3, 4] < 0.3 * first[3, 4]
    assert second[2, 3] > 0.5 * first[2, 3] > 0


@pytest.mark.parametrize("criterion", ["fdr", "ebic", "bic", "aic", "cv", "stars"])
def test_every_criterion_finds_the_edges(criterion):
    data, labels, truths = planted(25, 5, [600, 500])
    model = JointGraphicalLasso(criterion=criterion, n_resamples=0).fit(data, labels)
    found = edge_set(model.graph_)
    assert len(found & (truths[0] | truths[1])) >= 30
    assert len(found) < (400 if criterion in ("aic", "cv") else 80)


def test_given_penalties_give_the_solvers_answer_under_sorted_labels():
    labels, data = np.array(["b", "a"])[Y], X * np.geomspace(0.5, 2, 40)
    model = JointGraphicalLasso(0.05, alpha_coupling=0.02, coupling="fused", standardize=False)
    model.set_params(tol=1e-13).fit(data, labels)
    S = [np.cov(data[labels == label], rowvar=False, bias=True) for label in "ab"]
    expected = joint_graphical_lasso(S, 0.05, 0.02, "fused", [200, 250], tol=1e-13).estimate

    assert list(model.classes_) == list(model.graphs_) == ["a", "b"]
    assert (model.alpha_, model.alpha_coupling_) == (0.05, 0.02)
    np.testing.assert_allclose(list(model.precisions_.values()), expected, atol=1e-5)
    np.testing.assert_allclose(model.covariances_["b"], np.linalg.inv(expected[1]), atol=1e-5)
    weights = np.array([graph.adjacency.toarray() for graph in model.graphs_.values()])
    np.testing.assert_array_equal(abs(model.graph_.adjacency.toarray()), abs(weights).max(axis=0))


def test_score_is_each_samples_likelihood_in_its_own_group():
    data = X * np.geomspace(0.01, 10, 40)
    model = JointGraphicalLasso(0.05).fit(data, Y)
    laws = [
        stats.multivariate_normal(data[q == Y].mean(axis=0), model.covariances_[q]) for q in (0, 1)
    ]
    rows = np.arange(449, 0, -7)
    expected = np.mean([laws[Y[row]].logpdf(data[row]) for row in rows])
    assert model.score(data[rows], Y[rows]) == pytest.approx(expected)


@pytest.mark.parametrize("coupling", ["group", "fused"])
@pytest.mark.parametrize("alpha_coupling", ["auto", 0.03])
def test_the_path_starts_at_the_first_edge_and_n_edges_counts_the_union(coupling, alpha_coupling):
    model = JointGraphicalLasso(coupling=coupling, alpha_coupling=alpha_coupling)
    path = model.path(X, Y, max_edges=60)
    best = np.argsort(-np.triu(path.ranking), axis=None)[:30]
    ranked = {frozenset({f"x{j}", f"x{l}"}) for j, l in zip(*np.divmod(best, 40), strict=True)}

    assert len(path.graphs[0].edges) == 0
    assert len(ranked & (TRUTHS[0] | TRUTHS[1])) >= 27
    assert len(model.set_params(alpha=0.9999 * path.alphas[0]).fit(X, Y).graph_.edges) == 1
    assert len(model.set_params(alpha="auto", n_edges=17).fit(X, Y).graph_.edges) == 17


def test_true_edges_are_stable_whatever_the_jobs_units_and_order():
    model = pickle.loads(pickle.dumps(JointGraphicalLasso().fit(X, Y)))
    order = np.random.default_rng(0).permutation(40)
    table = Table((X * np.geomspace(1e-6, 1e4, 40))[:, order], [f"x{j}" for j in order])
    other = JointGraphicalLasso(n_jobs=2).fit(table, 1 - Y)
    edges = model.graph_.edges
    shared = [
        frozenset(pair) in TRUTHS[0] & TRUTHS[1] for pair in edges[["source", "target"]].values
    ]

    assert edges.stability[shared].mean() > 0.7
    assert edge_set(other.graphs_[1]) == edge_set(model.graphs_[0])
    pd.testing.assert_series_equal(other.graph_.edges.stability, edges.stability)


def test_missing_values_cost_few_edges():
    holes = np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X)
    assert f1(JointGraphicalLasso(n_resamples=0).fit(holes, Y).graphs_.values(), TRUTHS) > 0.8


@pytest.mark.parametrize(
    ("options", "data", "labels", "message"),
    [
        ({}, X, None, "requires y"),
        ({}, X, 0 * Y, "two or more groups"),
        ({}, Covariance(np.eye(3), 10), None, "a covariance for each group"),
        ({"coupling": "lasso"}, X, Y, "`coupling` is 'lasso'"),
        ({"alpha_coupling": -1}, X, Y, "`alpha_coupling` is -1"),
    ],
)
def test_bad_input_is_named(options, data, labels, message):
    with pytest.raises(InputError, match=message):
        JointGraphicalLasso(**options).fit(data, labels)
