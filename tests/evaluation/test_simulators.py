from itertools import combinations

import networkx as nx
import numpy as np
import pytest

from blockggm import InputError
from blockggm.evaluation import simulate_changes, simulate_modules
from blockggm.evaluation.changes import draw_curves, model_precisions
from blockggm.numerics.arrays import block_norms

LAGS = np.abs(np.subtract.outer(np.arange(5), np.arange(5)))


def precisions(model, p):
    return model_precisions(model, p, np.random.default_rng(0))


@pytest.mark.parametrize("model", [1, 2, 3, 4])
def test_exactly_the_labelled_pairs_change_and_both_groups_are_valid(model):
    omega_x, omega_y, changed = precisions(model, 60)
    assert np.array_equal(block_norms(omega_x - omega_y, 5) > 0, changed)
    assert np.array_equal(omega_y, omega_y.T)
    lowest = np.linalg.eigvalsh([omega_x, omega_y]).min()
    assert lowest == pytest.approx(0.05) or (lowest > 0 and np.all(omega_x.diagonal() == 1))


def test_model_1_changes_a_fifth_of_the_edges_of_two_hubs():
    omega_x, omega_y, changed = precisions(1, 60)
    weights = np.abs(omega_x[::5, ::5]) * (1 - np.eye(60))
    degrees = (weights > 0).sum(axis=1)
    hubs = np.argsort(-degrees)[:2]
    assert degrees.sum() == 2 * 354
    assert 0.2 / 3 <= weights[weights > 0].min() < weights.max() <= 0.5 / 3
    assert changed[hubs].sum(axis=1) == pytest.approx(0.2 * degrees[hubs], abs=1.5)
    assert not np.delete(np.delete(changed, hubs, 0), hubs, 1).any()
    assert np.array_equal(omega_x != omega_y, np.kron(changed, LAGS > 2))


@pytest.mark.parametrize(("p", "strength", "count"), [(30, 1 / 2, 3), (120, 1 / 5, 6)])
def test_model_3_adds_edges_to_a_dense_graph(p, strength, count):
    omega_x, omega_y, changed = precisions(3, p)
    assert changed.sum() == 2 * count
    assert np.mean(omega_x[::5, ::5][np.triu_indices(p, 1)] == 0.1) == pytest.approx(0.8, abs=0.06)
    assert not omega_x[::5, ::5][changed].any()
    assert np.allclose(omega_y - omega_x, np.kron(changed, 0.8 * strength * (LAGS > 1)))


@pytest.mark.parametrize(("model", "p"), [(2, 30), (2, 90), (4, 30), (4, 90)])
def test_the_banded_models_agree_with_the_authors_matrices(real_data, model, p):
    stored = np.load(real_data / "fudge_models" / f"model{model}_p{p}.npz")
    omega_x, omega_y, changed = precisions(model, p)
    assert np.array_equal(changed, stored["changed"])
    assert np.allclose(np.triu(omega_x, 1), np.triu(stored["precision_x"], 1))
    ours, theirs = omega_y - omega_x, stored["precision_y"] - stored["precision_x"]
    assert np.abs(ours).max() == pytest.approx(np.abs(theirs).max(), rel=0.4 * (model == 4) + 1e-9)


@pytest.mark.parametrize(("fourier", "energy"), [(False, 1.5), (True, 5)])
def test_curves_carry_each_groups_variance_and_the_noise(fourier, energy):
    rng = np.random.default_rng(0)
    curves, labels = draw_curves(np.eye(10), 4 * np.eye(10), (1500, 1000), rng, fourier)
    variances = [curves.values[labels == group].var() for group in (0, 1)]
    assert variances == pytest.approx([energy + 0.25, energy / 4 + 0.25], rel=0.04)
    assert curves.times[[0, -1]] == pytest.approx([0.005, 1])


def test_a_seed_fixes_the_data():
    first, again, other = (simulate_changes(1, 10, 5, seed).curves.values for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize(
    ("layout", "n_blocks", "has_shape"),
    [
        ("chain", 10, lambda graph: nx.is_isomorphic(graph, nx.path_graph(10))),
        ("tree", 10, nx.is_tree),
        ("lattice", 9, lambda graph: nx.is_isomorphic(graph, nx.grid_2d_graph(3, 3))),
    ],
)
def test_blocks_overlap_along_their_layout(layout, n_blocks, has_shape):
    blocks = [frozenset(block) for block in simulate_modules(layout, n_blocks).blocks]
    neighbours = [(a, b) for a, b in combinations(blocks, 2) if a & b]
    assert has_shape(nx.Graph(neighbours))
    assert len(frozenset.union(*blocks)) == 400
    shares = [2 * len(a & b) / (len(a) + len(b)) for a, b in neighbours]
    assert np.mean(shares) == pytest.approx(0.25, abs=0.02)


def test_modules_have_edges_only_within_blocks_and_unit_variances():
    modules = simulate_modules("chain", 4, n_variables=100, n_samples=20_000)
    members = np.array([np.isin(modules.table.names, block) for block in modules.blocks])
    together = (members.T @ members) & ~np.eye(100, dtype=bool)
    assert not modules.edges[~together].any()
    assert modules.edges[together].mean() == pytest.approx(0.2, abs=0.02)
    assert np.array_equal(modules.precision < 0, modules.edges)
    covariance = np.linalg.inv(modules.precision)
    assert np.allclose(covariance.diagonal(), 1)
    assert np.allclose(np.cov(modules.table.values.T), covariance, atol=0.04)


def test_unknown_designs_are_refused():
    with pytest.raises(InputError, match="model 1, 2, 3 or 4"):
        simulate_changes(5)
    with pytest.raises(InputError, match="square number"):
        simulate_modules("lattice", 10)
