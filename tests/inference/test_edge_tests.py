"""The default network's error rates. Each bound fails if its level is doubled."""

import numpy as np
import pandas as pd
import pytest
from oracles import chain, on_chain

from blockggm import (
    GRAB,
    Covariance,
    FunctionalGraphicalLasso,
    GraphicalLasso,
    InputError,
    JointGraphicalLasso,
)
from blockggm.evaluation.changes import draw_gaussian


def network(table, fdr=0.1, **more):
    return GraphicalLasso(fdr=fdr, n_resamples=0).fit(table, **more).graph_


def with_gaps(rng, table, share):
    return np.where(rng.random(table.shape) < share, np.nan, table)


def false_share(graphs):
    return np.mean([on_chain(graph)[1] / graph.n_edges for graph in graphs])


@pytest.mark.parametrize(
    ("fdr", "missing", "most"), [(0.1, 0, 0.04), (0.2, 0, 0.11), (0.1, 0.2, 0.006)]
)
def test_the_false_share_tracks_the_rate(fdr, missing, most):
    """On a strong chain the tests are conservative, so the bounds lie well below the rate."""
    rng = np.random.default_rng(1)
    count = 12 if missing else 30
    graphs = [network(with_gaps(rng, chain(rng, 400, 60), missing), fdr) for _ in range(count)]
    assert most / 4 < false_share(graphs) <= most
    assert min(on_chain(graph)[0] for graph in graphs) >= 58


def test_it_does_so_for_curves():
    rng = np.random.default_rng(2)
    waves = np.sin(np.pi * np.outer([1, 2], np.linspace(0, 1, 12)))
    model = FunctionalGraphicalLasso(n_components=2, n_basis=6, n_resamples=0)
    draws = (np.stack([chain(rng, 300, 30), chain(rng, 300, 30)], axis=2) for _ in range(25))
    assert 0.02 < false_share([model.fit(scores @ waves).graph_ for scores in draws]) <= 0.065


@pytest.mark.parametrize(("missing", "tails"), [(0, np.inf), (0.5, np.inf), (0, 4)])
def test_independent_variables_seldom_give_an_edge(missing, tails):
    rng, alarms = np.random.default_rng(3), []
    for _ in range(200):
        scales = np.sqrt(rng.chisquare(tails, (120, 1))) if tails < np.inf else 1
        table = with_gaps(rng, rng.normal(size=(120, 8)) / scales, missing)
        alarms.append(network(table).n_edges > 0)
    assert np.mean(alarms) <= 0.125


def test_weights_are_unbiased_and_intervals_cover():
    rng = np.random.default_rng(4)
    edges = pd.concat([network(chain(rng, 150, 100)).edges for _ in range(12)])
    j, l = (edges[end].str[1:].astype(int) for end in ("source", "target"))
    inner = edges[((l - j == 1) & (j > 0) & (l < 99)).to_numpy()]
    assert inner.weight.mean() == pytest.approx(0.4, abs=0.02)
    assert 0.93 < ((inner.lower <= 0.4) & (inner.upper >= 0.4)).mean() < 0.98
    assert (edges.p_value <= edges.q_value).all()
    assert edges.q_value.max() <= 0.1


@pytest.mark.parametrize("criterion", ["fdr", "ebic", "bic", "aic"])
def test_repeated_rows_of_a_subject_add_no_evidence(criterion):
    table = chain(np.random.default_rng(5), 80, 30, 0.35)
    model = GraphicalLasso(criterion=criterion, n_resamples=0)
    once = model.fit(table).graph_.n_edges
    often = model.fit(np.repeat(table, 20, 0), groups=np.repeat(np.arange(80), 20)).graph_.n_edges
    assert often == pytest.approx(once, rel=0.15)


def test_a_covariance_is_tested_with_its_sample_size():
    table = chain(np.random.default_rng(6), 300, 20, 0.3)
    covariance = np.cov(table.T, bias=True)
    graphs = [network(Covariance(covariance, n)) for n in (300, 30)]
    assert abs(graphs[0].adjacency - network(table).adjacency).max() < 0.2
    assert on_chain(graphs[0])[0] >= 18 > 5 > graphs[1].n_edges


def test_stability_repeats_the_tests_and_nodes_say_how_much_they_vary():
    table = chain(np.random.default_rng(7), 600, 8)
    table[:, 7] = 0.15 * table[:, 6] + np.random.default_rng(8).normal(size=600)
    graph = GraphicalLasso().fit(table).graph_
    stability = graph.edges.set_index(["source", "target"]).stability
    assert stability["x2", "x3"] == 1 > stability["x6", "x7"]
    weights = graph.adjacency.toarray()
    np.testing.assert_allclose(graph.nodes.strength, abs(weights).sum(axis=1))
    np.testing.assert_allclose(graph.nodes.signed_strength, weights.sum(axis=1))
    assert graph.nodes.degree_sd["x7"] > 0.2
    assert graph.nodes.strength_sd.between(0.01, 0.3).all()


@pytest.mark.parametrize("model", [GraphicalLasso, GRAB])
@pytest.mark.parametrize("options", [{}, {"alpha": 0.2}, {"n_edges": 6}, {"criterion": "ebic"}])
def test_penalty_weights_keep_pairs_in_and_out(model, options):
    table = pd.DataFrame(chain(np.random.default_rng(9), 300, 8), columns=list("abcdefgh"))
    weights = pd.DataFrame({"h": {"a": 0}, "c": {"d": np.inf}})
    fitted = model(penalty_weights=weights, n_resamples=0, **options).fit(table)
    assert fitted.graph_.adjacency[0, 7] != 0 == fitted.graph_.adjacency[2, 3]
    assert fitted.precision_[2, 3] == 0


def test_bad_penalty_weights_are_named():
    table = chain(np.random.default_rng(9), 50, 3)
    with pytest.raises(InputError, match="-1 and -1 for 'x0' and 'x1'"):
        GraphicalLasso(penalty_weights=-np.ones((3, 3))).fit(table)
    with pytest.raises(InputError, match="names 'z'"):
        GraphicalLasso(penalty_weights=pd.DataFrame({"z": {"x0": 1}})).fit(table)


def test_a_small_group_keeps_the_network_that_it_shares():
    rng, shared, ratios = np.random.default_rng(10), [], []
    for _ in range(10):
        model = JointGraphicalLasso(n_resamples=0).fit(chain(rng, 420, 12), np.arange(420) < 60)
        assert on_chain(model.graphs_[True])[0] >= 10
        shared.append(model.findings_.edges.shared.mean())
        ratios.append(model.graphs_[True].adjacency.sum() / model.graphs_[False].adjacency.sum())
    assert np.mean(shared) > 0.95
    assert np.mean(ratios) == pytest.approx(1, abs=0.08)


def test_groups_that_share_every_edge_seldom_differ_in_one():
    rng, model = np.random.default_rng(11), JointGraphicalLasso(n_resamples=0)
    fits = (model.fit(chain(rng, 300, 8), np.arange(300) < 100) for _ in range(200))
    assert 0.03 < np.mean([fit.graph_.edges.difference_q_value.min() <= 0.1 for fit in fits]) < 0.13


def test_specific_and_reversed_edges_are_told_apart():
    first = np.eye(6) - 0.35 * (np.eye(6, k=1) + np.eye(6, k=-1))
    second, rng = first.copy(), np.random.default_rng(12)
    second[[0, 1, 3, 4], [1, 0, 4, 3]] = 0, 0, 0.35, 0.35
    table = np.vstack([draw_gaussian(own, 500, rng) for own in (first, second)])
    model = JointGraphicalLasso(fdr=0.01, n_resamples=0).fit(table, np.repeat(["a", "b"], 500))
    edges = model.findings_.edges.set_index("source").sort_index()
    assert list(edges.shared) == [False, True, True, False, True]
    assert list(edges.reversed) == [False, False, False, True, False]
    assert edges["weight in b"]["x0"] == 0


@pytest.mark.parametrize("missing", [0, 0.1])
def test_batches_and_ages_add_no_edges_once_adjusted(missing):
    rng = np.random.default_rng(13)
    people = pd.DataFrame({"batch": rng.choice(list("abcd"), 300), "age": rng.normal(50, 9, 300)})
    effects = pd.get_dummies(people).to_numpy(float) @ rng.normal(size=(5, 30))
    table = with_gaps(rng, chain(rng, 300, 30) + effects, missing)
    true, false = on_chain(network(table, covariates=people))
    assert true == 29
    assert false <= 5 < on_chain(network(table))[1]
    model = GraphicalLasso().fit(table, covariates=people)
    assert model.score(table, covariates=people) > model.score(table) + 10
    assert "'batch', 'age'" in " ".join(model.notes_)


def test_covariates_take_their_degrees_of_freedom():
    rng = np.random.default_rng(14)
    batches = pd.Series(np.arange(60) % 25, dtype="category")
    alarms = [network(rng.normal(size=(60, 10)), covariates=batches).n_edges for _ in range(100)]
    assert np.count_nonzero(alarms) <= 14


@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        ({"age": [np.nan, *range(39)]}, "'age' is missing for 1 of the samples"),
        ({"age": np.arange(40) % 7, "site": ["a"] * 20 + ["b", "c"] * 10}, "covariates 'site', so"),
        ({"id": list(map(str, range(40)))}, "Leave out 'id'"),
        ({"age": range(39)}, "39 rows"),
    ],
)
def test_bad_covariates_are_named(covariates, message):
    table, labels = chain(np.random.default_rng(15), 40, 4), np.arange(40) < 20
    with pytest.raises(InputError, match=message):
        JointGraphicalLasso().fit(table, labels, covariates=pd.DataFrame(covariates))
