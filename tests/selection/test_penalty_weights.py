"""Searches along the penalty when some pairs are kept in and others barred."""

import numpy as np
import pytest

from blockggm import GRAB, FunctionalGraphicalLasso, GraphicalLasso, InputError

KEPT, BARRED = [(0, 7), (1, 2), (3, 6)], [(2, 3), (4, 5), (0, 5)]
MODELS = [GraphicalLasso, GRAB, FunctionalGraphicalLasso]


def setting(model, **options):
    rng, weights = np.random.default_rng(0), np.ones((8, 8))
    scores = rng.normal(size=(200, 8, 2))
    scores[:, 1:] += 0.6 * scores[:, :-1]
    for pairs, weight in ((KEPT, 0), (BARRED, np.inf), ([(5, 6)], 3)):
        for j, l in pairs:
            weights[j, l] = weights[l, j] = weight
    curves = scores @ np.vander(np.linspace(-1, 1, 12), 2).T
    data = curves if model is FunctionalGraphicalLasso else scores[..., 0]
    return model(penalty_weights=weights, **options), data


def obeys(graph):
    adjacency = graph.adjacency.toarray()
    return all(adjacency[pair] for pair in KEPT) and not any(adjacency[pair] for pair in BARRED)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("n_edges", [3, 4, 9, 28])
def test_a_number_of_edges_counts_the_kept_pairs_and_stops_at_the_allowed_ones(model, n_edges):
    estimator, data = setting(model, n_edges=n_edges, n_resamples=2)
    graph = estimator.fit(data).graph_
    assert graph.n_edges == min(n_edges, 25)
    assert obeys(graph)
    assert len(estimator.selection_) < 30


@pytest.mark.parametrize("model", MODELS)
def test_a_path_runs_from_the_kept_pairs_to_the_allowed_ones(model):
    estimator, data = setting(model)
    path = estimator.path(data)
    counts, ranks = [graph.n_edges for graph in path.graphs], path.ranking[np.triu_indices(8, 1)]

    assert (counts[0], counts[-1], counts.count(25), path.ended) == (3, 25, 1, None)
    assert all(map(obeys, path.graphs))
    assert {path.ranking[pair] for pair in KEPT} == set(np.sort(ranks)[-3:])
    assert {path.ranking[pair] for pair in BARRED} == {0}


def test_fewer_edges_than_kept_pairs_are_refused():
    estimator, data = setting(GraphicalLasso, n_edges=2)
    with pytest.raises(InputError, match=r"`n_edges` is 2.* keep 3 pairs"):
        estimator.fit(data)
    with pytest.raises(InputError, match=r"`max_edges` is 2.* keep 3 pairs"):
        estimator.path(data, max_edges=2)


@pytest.mark.parametrize("others", [0, np.inf])
def test_weights_that_leave_no_choice_give_their_own_graph(others):
    estimator, data = setting(GraphicalLasso, n_edges=26)
    weights = estimator.penalty_weights
    weights[np.isfinite(weights) & (weights > 0)] = others
    expected = 3 if others else 25
    assert estimator.fit(data).graph_.n_edges == expected
    assert [graph.n_edges for graph in estimator.path(data).graphs] == [expected]
