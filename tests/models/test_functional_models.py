"""The models of one network, on curves."""

import numpy as np
import pandas as pd
import pytest
from oracles import edge_set
from scipy.signal import lfilter

from blockggm import GRAB, Curves, FuDGE, FunctionalGraphicalLasso, JointGraphicalLasso, Recordings
from blockggm.evaluation.changes import draw_gaussian

TIMES = np.linspace(0, 1, 40)
WAVES = np.array([np.sin(2 * np.pi * TIMES), np.cos(2 * np.pi * TIMES), np.sin(4 * np.pi * TIMES)])


def curves_on(adjacency, n, seed=0, strength=0.35):
    """Draw noisy curves whose three coefficients a variable depend as the graph says."""
    rng = np.random.default_rng(seed)
    precision = np.kron(np.eye(len(adjacency)) - strength * adjacency, np.eye(3))
    coefficients = draw_gaussian(precision, n, rng).reshape(n, -1, 3) * [1.2, 1, 0.8]
    return coefficients @ WAVES + 0.2 * rng.normal(size=(n, len(adjacency), len(TIMES)))


CHAIN = np.eye(15, k=1) + np.eye(15, k=-1)
CHAIN_EDGES = {frozenset({f"x{j}", f"x{j + 1}"}) for j in range(14)}
CURVES = curves_on(CHAIN, 200)


@pytest.mark.parametrize("model", [FunctionalGraphicalLasso, GRAB])
@pytest.mark.parametrize(
    ("criterion", "most_false"), [("fdr", 2), ("ebic", 2), ("bic", 2), ("stars", 10), ("aic", 30)]
)
def test_every_criterion_finds_a_chain(model, criterion, most_false):
    fitted = model(criterion=criterion, n_resamples=0).fit(CURVES)
    assert fitted.n_components_ == 3
    assert edge_set(fitted.graph_) >= CHAIN_EDGES
    assert len(edge_set(fitted.graph_) - CHAIN_EDGES) <= most_false


@pytest.mark.parametrize("model", [FunctionalGraphicalLasso, GRAB])
def test_cross_validation_ranks_the_chain_first_and_predicts_best(model):
    """It keeps most pairs, as prediction asks, so counting its false edges would show nothing."""
    fitted, new = model(criterion="cv", n_resamples=0).fit(CURVES), curves_on(CHAIN, 2000, seed=1)
    strongest = fitted.graph_.edges.head(14)
    assert set(map(frozenset, strongest[["source", "target"]].values)) == CHAIN_EDGES
    for factor in (0.5, 2):
        assert fitted.score(new) > model(factor * fitted.alpha_).fit(CURVES).score(new)


@pytest.mark.parametrize("model", [FunctionalGraphicalLasso, GRAB])
def test_independent_curves_give_no_edges(model):
    fits = [model().fit(curves_on(0 * CHAIN, 80, seed)) for seed in range(10)]
    assert sum(len(fitted.graph_.edges) > 0 for fitted in fits) <= 1


def test_grab_finds_modules_of_curves():
    cliques = np.kron(np.eye(3), np.ones((5, 5))) - np.eye(15)
    blocks = GRAB().fit(curves_on(cliques, 300, strength=0.2)).blocks_
    expected = {frozenset(f"x{j}" for j in range(first, first + 5)) for first in (0, 5, 10)}
    assert set(map(frozenset, blocks)) == expected


@pytest.mark.parametrize("model", [FunctionalGraphicalLasso, GRAB])
def test_a_variable_with_a_single_shape_is_still_connected_rightly(model):
    curves = CURVES.copy()
    curves[:, 0] = np.outer(curves[:, 0] @ WAVES[0], WAVES[0])
    fitted = model(n_components=3).fit(curves)
    assert fitted.converged_
    assert len(edge_set(fitted.graph_) ^ CHAIN_EDGES) <= 2
    assert frozenset({"x0", "x1"}) in edge_set(fitted.graph_)


def test_held_out_curves_prefer_the_chosen_graph_to_none():
    new = curves_on(CHAIN, 200, seed=1)
    chosen, empty = (FunctionalGraphicalLasso(n_edges=n).fit(CURVES) for n in (None, 0))
    assert chosen.score(new) > empty.score(new) + 1
    np.testing.assert_allclose(chosen.precision_ @ chosen.covariance_, np.eye(45), atol=1e-9)


def test_eeg_edges_join_nearby_electrodes(real_data):
    eeg = np.load(real_data / "eeg" / "subjects114.npz")
    model = FunctionalGraphicalLasso(n_resamples=0).fit(Curves(eeg["X"], list(eeg["names"])))
    places = pd.read_csv(real_data / "eeg" / "positions.csv", index_col=0).dropna()
    edges = model.graph_.edges
    edges = edges[edges.source.isin(places.index) & edges.target.isin(places.index)]
    lengths = np.linalg.norm(
        places.loc[edges.source].values - places.loc[edges.target].values, axis=1
    )
    any_pair = np.linalg.norm(places.values[:, None] - places.values, axis=2)

    assert len(edges) > 64
    assert np.median(lengths) < 0.5 * np.median(any_pair)


def resting_curves():
    """Series of unequal length with no time origin, whose first two channels one group links."""
    rng, labels = np.random.default_rng(0), np.arange(30) < 15
    values = rng.normal(size=(30, 6, 200))
    values[labels, 1] = 0.6 * values[labels, 0] + 0.8 * values[labels, 1]
    values, lengths = lfilter([1], [1, -0.5], values), rng.integers(150, 201, 30)
    series = [own[:, :length].T for own, length in zip(values, lengths, strict=True)]
    return np.where(np.arange(200) < lengths[:, None, None], values, np.nan), series, labels


@pytest.mark.parametrize("kind", [FuDGE, FunctionalGraphicalLasso, JointGraphicalLasso])
def test_ongoing_series_are_analysed_as_recordings_and_the_result_says_so(kind):
    curves, series, labels = resting_curves()
    fitted, direct = (kind(n_resamples=0).fit(own, labels) for own in (curves, Recordings(series)))

    assert fitted.graph_.adjacency[0, 1] != 0
    np.testing.assert_allclose(*(own.graph_.adjacency.toarray() for own in (fitted, direct)), 1e-4)
    assert "analysed as recordings" in fitted.notes_[0]
    assert fitted.n_missing_ == 0


@pytest.mark.parametrize("options", [{"n_components": 3}, {"n_edges": 2}])
def test_ongoing_series_stay_curves_on_request_with_a_note(options):
    curves = resting_curves()[0][..., :150]
    fitted = FunctionalGraphicalLasso(n_resamples=0, **options).fit(curves)
    assert fitted.n_components_ >= 3
    assert "look like ongoing series" in fitted.notes_[0]
