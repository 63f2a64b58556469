"""A large sparse table gives what its dense form gives, and is never made dense."""

import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
from oracles import chain, edge_set, on_chain
from scipy import sparse

from blockggm import GRAB, DifferentialNetwork, GraphicalLasso, InputError, JointGraphicalLasso
from blockggm.data import Layout, Table, read_dataset
from blockggm.samples.sparse_scores import SparseScores

N, P = 1500, 20
RNG = np.random.default_rng(0)
LATENT, BATCH = chain(RNG, N, P), RNG.integers(3, size=N)
COUNTS = RNG.poisson(np.exp(RNG.normal(0, 0.6, (N, 1)) + RNG.normal(0.5, 0.5, P) + LATENT))
TABLES = {
    "counts": COUNTS,
    "proportions": COUNTS / COUNTS.sum(axis=1, keepdims=True).clip(1),
    "items": np.digitize(LATENT, [0.3, 1.0, 1.6]),
    "ranks": np.expm1(LATENT + 1.2).clip(0),
    "values": LATENT,
}


@pytest.fixture
def streamed(monkeypatch):
    """Small tables then take the path of large ones, which leaves correlations attenuated."""
    monkeypatch.setattr("blockggm.samples.sparse_table.MOST_DENSE", 0)
    monkeypatch.setattr("blockggm.samples.sparse_scores._STRIP_ENTRIES", 8000)
    monkeypatch.setattr("blockggm.samples.tables.latent.MOST_VARIABLES", 0)


def both(estimator, x, *y, **given):
    models = [estimator().fit(own, *y, **given) for own in (x, sparse.csr_array(x))]
    assert "kept sparse" in " ".join(models[1].notes_)
    return models


def network(**parameters):
    return lambda: GraphicalLasso(n_resamples=0, **parameters)


def assert_alike(dense, kept):
    assert edge_set(kept.graph_) == edge_set(dense.graph_) != set()
    for column in "weight", "lower":
        np.testing.assert_allclose(kept.graph_.edges[column], dense.graph_.edges[column], atol=1e-3)


@pytest.mark.parametrize("name", ["counts", "items", "ranks", "values"])
def test_each_scale_gives_the_dense_result(streamed, name):
    dense, kept = both(network(), TABLES[name])
    assert_alike(dense, kept)
    np.testing.assert_allclose(kept.precision_, dense.precision_, atol=1e-3)
    assert kept.score(TABLES[name][:200]) == pytest.approx(dense.score(TABLES[name][:200]), 1e-4)


def test_covariates_subjects_and_rare_variables(streamed):
    x = np.c_[LATENT + RNG.normal(size=(3, P))[BATCH], np.arange(N) < 3]
    given = {"covariates": pd.DataFrame({"batch": BATCH.astype(str)}), "groups": np.arange(N) // 5}
    dense, kept = both(network(), x, **given)
    assert_alike(dense, kept)
    np.testing.assert_allclose(kept.precision_, dense.precision_, atol=1e-3)
    scores = [own.score(x, covariates=given["covariates"]) for own in (dense, kept)]
    assert scores[1] == pytest.approx(scores[0], 1e-4)


def test_factors_and_groups(streamed):
    x = LATENT + np.outer(RNG.normal(size=N), RNG.normal(size=P))
    assert_alike(*both(network(n_factors=1), x))
    assert_alike(*both(lambda: JointGraphicalLasso(n_resamples=0), COUNTS, BATCH))


@pytest.mark.parametrize(
    "model",
    [
        GraphicalLasso(n_resamples=3),
        GraphicalLasso(criterion="cv", n_resamples=0),
        GRAB(n_resamples=2),
    ],
)
def test_a_few_rows_choose_the_scale_and_all_are_resampled(streamed, monkeypatch, model):
    monkeypatch.setattr("blockggm.samples.sparse_table._PROBED_ROWS", 300)
    monkeypatch.setattr(SparseScores, "rows", property(lambda self: pytest.fail("made dense")))
    table = Table(sparse.csc_matrix(TABLES["proportions"]))
    assert on_chain(model.fit(table).graph_)[0] == P - 1
    assert "values" not in vars(table)
    assert "counts or proportions" in " ".join(model.notes_)


def test_the_order_of_rows_and_columns_changes_nothing(streamed, monkeypatch):
    monkeypatch.setattr("blockggm.samples.sparse_table._PROBED_ROWS", 300)
    first, second = (network()().fit(sparse.csr_array(x)) for x in (COUNTS, COUNTS[::-1, ::-1]))
    np.testing.assert_allclose(first.precision_, second.precision_[::-1, ::-1], atol=1e-6)


def test_a_backed_file_takes_less_memory_than_its_dense_form(tmp_path, monkeypatch):
    monkeypatch.setattr("blockggm.samples.sparse_table.MOST_DENSE", 2**20)
    monkeypatch.setattr("blockggm.samples.sparse_table._PROBED_ROWS", 500)
    monkeypatch.setattr("blockggm.samples.sparse_scores._STRIP_ENTRIES", 2**18)
    n, p = 40_000, 400
    counts = sparse.random_array((n, p), density=0.03, format="csr", rng=0, dtype=np.float32)
    counts.data = np.ceil(3 * counts.data)
    anndata.AnnData(sparse.csr_matrix(counts)).write_h5ad(tmp_path / "cells.h5ad")
    model = network(measurement="counts")().fit(COUNTS)
    assert read_dataset([tmp_path / "cells.h5ad"]).data.sparse_values.nnz == counts.nnz
    cells = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    tracemalloc.start()
    model.fit(cells)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * 8 * n * p
    assert model.n_samples_ == n


def test_sparse_files_are_stacked_as_groups(tmp_path):
    paths = [tmp_path / "a.h5ad", tmp_path / "b.h5ad"]
    for path, values in zip(paths, (sparse.csr_matrix(COUNTS[:30]), COUNTS[30:50]), strict=True):
        anndata.AnnData(values).write_h5ad(path)
    dataset = read_dataset(paths, Layout())
    np.testing.assert_array_equal(dataset.data.values, COUNTS[:50])
    assert list(dataset.labels) == 30 * ["a"] + 20 * ["b"]


def test_a_small_table_or_a_comparison_is_made_dense():
    x, labels = COUNTS[:300], np.arange(300) % 2
    for model in GraphicalLasso(n_resamples=0), DifferentialNetwork(n_resamples=0, n_edges=3):
        dense, kept = (model.fit(own, labels).graph_.edges for own in (x, sparse.coo_array(x)))
        pd.testing.assert_frame_equal(dense, kept)


def test_faulty_entries_are_named_and_the_input_is_left_alone(streamed):
    with pytest.raises(InputError, match="'x1' has an infinite value in sample 3"):
        Table(sparse.coo_array(([1, -np.inf], ([0, 2], [0, 1]))))
    with pytest.raises(InputError, match="'x20' is constant"):
        GraphicalLasso(0.1).fit(sparse.csr_array(np.c_[COUNTS, np.zeros(N)]))
    given = sparse.csr_array(COUNTS.astype(np.float32))
    given.data[0] = 0
    before = given.copy()
    network()().fit(given)
    np.testing.assert_array_equal(given.data, before.data)
