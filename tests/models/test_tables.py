"""Tables as they come give the graph of the clean data behind them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from oracles import chain, edge_set, on_chain
from scipy import optimize, stats
from scipy.signal import lfilter

from blockggm import (
    GRAB,
    DifferentialNetwork,
    FunctionalGraphicalLasso,
    GraphicalLasso,
    InputError,
    JointGraphicalLasso,
    Table,
)
from blockggm.inference.factors import dominant_components
from blockggm.samples.design import Design
from blockggm.samples.kinds import prepare
from blockggm.samples.preparation import Settings
from blockggm.samples.tables.latent import hermite_coefficients, latent_correlations

N, P = 360, 24


def fitted(x, covariates=None, **parameters):
    return GraphicalLasso(n_resamples=0, **parameters).fit(x, covariates=covariates)


def steps_of(model):
    return {own.name: own.values for own in model.findings_.steps}


def wild_cells(x, rng):
    x[7, :10] = -999
    return x


def wild_row(x, rng):
    x[7] *= 10
    return x


def splits(x, rng):
    for day in rng.choice(len(x), 30, replace=False):
        x[day, rng.choice(x.shape[1], 2, replace=False)] = -35
    return x


def rare(x, rng):
    present = rng.permuted(np.tile(np.arange(len(x)) < 3, (60, 1)), axis=1).T
    return np.c_[x, present * (1 + rng.poisson(3, present.shape))]


def counts(x, rng):
    return rng.poisson(np.exp(rng.normal(0, 0.7, (len(x), 1)) + rng.normal(3.5, 1, P) + 0.8 * x))


def proportions(x, rng):
    table = counts(x, rng)
    return table / table.sum(axis=1, keepdims=True)


def some_proportions(x, rng):
    table = counts(x, rng)
    return 1e6 * table / (table.sum(axis=1) * rng.lognormal(1, 0.5, len(x)))[:, None]


def runs(x, rng):
    count = len(x) // 4
    return x[: 3 * count] + np.repeat(x[-count:], 3, axis=0)


def visits(x, rng):
    return np.vstack([runs(x, rng)[visit::3] for visit in range(3)])


def drift(x, rng):
    return x + np.outer(np.linspace(-1, 1, len(x)), rng.normal(0, 0.7, P))


# Each fault, with the steps of which one must answer it.
FAULTS = {
    "wild cells": (wild_cells, {"wild_rows"}),
    "wild row": (wild_row, {"wild_rows"}),
    "splits": (splits, {"ranks"}),
    "skew": (lambda x, rng: np.exp(2 * x), {"ranks"}),
    "rare": (rare, {"rare"}),
    "counts": (counts, {"counts"}),
    "proportions": (proportions, {"counts"}),
    "some proportions": (some_proportions, {"counts"}),
    "some items": (lambda x, rng: np.where(np.arange(P) % 3, x, x > 0), {"items"}),
    "items": (lambda x, rng: np.digitize(x, [-0.3, 0.6, 1.4]), {"items"}),
    "binary": (lambda x, rng: x > 0.2, {"items"}),
    "series": (lambda x, rng: lfilter([1], [1, -0.8], x, axis=0), {"series"}),
    "walks": (lambda x, rng: x.cumsum(axis=0), {"series"}),
    "drift": (drift, {"series", "drift"}),
    "runs": (runs, {"series"}),
    "visits": (visits, {"subjects"}),
    "copies": (lambda x, rng: rng.permutation(np.repeat(x, 2, axis=0)), {"copies"}),
    "total": (lambda x, rng: np.c_[x, x[:, 3:12].sum(axis=1)], {"totals"}),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_chain_is_found_and_the_treatment_is_stated(name):
    (fault, answers), found = FAULTS[name], []
    for rng in map(np.random.default_rng, range(3)):
        model = fitted(fault(chain(rng, N, P), rng))
        found.append(on_chain(model.graph_))
        assert any("methods" in s.shown for s in model.findings_.steps if s.name in answers)
        assert model.notes_
    true, false = np.mean(found, axis=0)
    assert true >= P - 2
    assert false <= 0.15 * (true + false)


def test_independent_variables_raise_about_the_nominal_share_of_alarms():
    alarms = {
        name: [
            fitted(fault(rng.normal(size=(200, P)), rng)).graph_.n_edges > 0
            for rng in (np.random.default_rng([index, seed]) for seed in range(8))
        ]
        for index, (name, (fault, _)) in enumerate(FAULTS.items())
    }
    assert [name for name, own in alarms.items() if sum(own) > 3] == []
    assert np.mean(list(alarms.values())) <= 0.12


def test_what_is_left_out_is_named_and_the_rest_gives_the_clean_graph():
    rng = np.random.default_rng(0)
    clean = pd.DataFrame(chain(rng, N, P)).add_prefix("q")
    table = clean.assign(total=clean.sum(axis=1), seldom=np.arange(N) % 150 == 0, never=0)
    table.iloc[7, :10] = -999
    model = fitted(table)
    done = steps_of(model)
    assert done["wild_rows"]["rows"] == [8]
    assert (done["totals"]["names"], done["rare"]["names"]) == (["total"], ["seldom", "never"])
    expected = fitted(clean.drop(index=7))
    assert edge_set(model.graph_) == edge_set(expected.graph_)
    np.testing.assert_allclose(model.precision_[:P, :P], expected.precision_, atol=1e-6)
    assert np.linalg.eigvalsh(model.precision_)[0] > 0


@pytest.mark.parametrize("estimator", [GRAB, JointGraphicalLasso, DifferentialNetwork])
def test_every_model_keeps_the_names_around_what_it_leaves_out(estimator):
    x = chain(np.random.default_rng(1), 600, 8, 0.6)
    x[300:, 7] *= -1
    table = pd.DataFrame(x).add_prefix("q")
    table.insert(2, "total", table.sum(axis=1))
    labels = np.arange(600) >= 300
    model = estimator(n_resamples=2).fit(table, labels)
    expected = estimator(n_resamples=2).fit(table.drop(columns="total"), labels)
    assert model.graph_.names == list(table)
    assert edge_set(model.graph_) == edge_set(expected.graph_) != set()
    assert np.isfinite(model.score(table, labels))


def test_known_batches_add_no_edges():
    rng, batch = np.random.default_rng(0), np.arange(N) * 6 // N
    x = chain(rng, N, P)
    model = fitted(x + rng.normal(size=(6, P))[batch], pd.DataFrame({"batch": batch.astype(str)}))
    assert len(edge_set(model.graph_) ^ edge_set(fitted(x).graph_)) <= 1
    assert not steps_of(model).keys() & {"ranks", "series", "drift"}


def test_replicates_in_any_order_count_as_their_subjects():
    rng = np.random.default_rng(0)
    x = rng.permutation(
        np.repeat(rng.normal(size=(40, 150)), 3, 0) + rng.normal(0, 0.6, (120, 150))
    )
    assert fitted(x, repair=False).graph_.n_edges > 100
    assert fitted(x).graph_.n_edges == 0
    assert steps_of(fitted(x))["subjects"] == {"count": 40}


def test_a_few_types_of_sample_are_not_subjects():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 80)) + rng.normal(size=(5, 80))[rng.integers(5, size=150)]
    assert "subjects" not in steps_of(fitted(x))


def test_counts_that_are_mostly_zero_are_no_items():
    rng = np.random.default_rng(0)
    x = rng.poisson(np.exp(rng.normal(0, 0.7, (2000, 1)) + rng.normal(-2, 0.9, 60)))
    model = fitted(x)
    assert "counts" in steps_of(model)
    assert model.graph_.n_edges == 0 < fitted(x, measurement="continuous").graph_.n_edges


def test_answers_that_agree_by_chance_are_no_copies():
    items = chain(np.random.default_rng(0), 1000, 6) > 0.5
    assert fitted(items).n_samples_ == 1000


def test_latent_correlations_are_polychoric():
    z = chain(np.random.default_rng(0), 4000, 2, 0.6)
    items = (z > [0.8, -0.3]).astype(float)
    cuts, both = stats.norm.ppf(1 - items.mean(axis=0)), np.mean(items.sum(axis=1) == 0)

    def miss(r):
        return stats.multivariate_normal(cov=[[1, r], [r, 1]]).cdf(cuts) - both

    found = latent_correlations(np.corrcoef(items.T), hermite_coefficients(items))
    assert found[0, 1] == pytest.approx(optimize.brentq(miss, 0, 0.9), abs=2e-3)


def test_a_floor_is_no_change_but_a_lost_link_is():
    def compared(seed, cuts_link, **parameters):
        rng = np.random.default_rng(seed)
        x = chain(rng, 1200, 8, 0.55)
        if cuts_link:
            x[600:, 4:] = chain(rng, 600, 4, 0.55)
        x[600:] += 1.2
        model = DifferentialNetwork(n_resamples=0, **parameters)
        return model.fit(np.digitize(x, [0.8, 1.6, 2.3]), np.arange(1200) >= 600)

    assert sum(compared(seed, False).p_value_ <= 0.05 for seed in range(10)) <= 2
    assert sum(compared(s, False, measurement="continuous").p_value_ <= 0.05 for s in range(4)) >= 2
    assert frozenset({"x3", "x4"}) in edge_set(compared(0, True).graph_)


@pytest.mark.parametrize("name", ["wild row", "rare", "counts", "items", "series", "copies"])
def test_the_treatments_can_be_turned_off(name):
    rng = np.random.default_rng(0)
    x = FAULTS[name][0](chain(rng, 100, P), rng)
    for model in fitted(x, repair=False, nonparanormal=False), fitted(x, alpha=0.3):
        assert model.n_samples_ == len(x)
        assert not steps_of(model).keys() & set().union(*(own for _, own in FAULTS.values()))


def test_what_cannot_be_treated_is_refused_with_a_remedy():
    x = chain(np.random.default_rng(0), 100, 10)
    with pytest.raises(InputError, match="before any logarithm"):
        fitted(x, measurement="counts")
    with pytest.raises(InputError, match=r"almost constant: 'x1'.*repair=False"):
        fitted(np.c_[x[:, 0], np.arange(100) < 2])


@pytest.mark.parametrize("shape", [(30, 10), (60, 100), (500, 20)])
def test_gaussian_tables_are_left_alone_however_they_are_sorted(shape):
    for rng in map(np.random.default_rng, range(4)):
        x = chain(rng, *shape)
        model = fitted(x)
        assert model.notes_ == []
        for key in x[:, 3], x.sum(axis=1):
            again = fitted(x[np.argsort(key)])
            assert again.notes_ == []
            pd.testing.assert_frame_equal(again.graph_.edges, model.graph_.edges)


def test_the_order_of_curves_changes_nothing():
    rng = np.random.default_rng(0)
    waves = np.sin(np.outer(np.arange(1, 4), np.linspace(0, np.pi, 30)))
    scores = np.stack([chain(rng, 60, 5, 0.7) for _ in waves], axis=2)
    curves = scores @ waves + rng.normal(0, 0.5, (60, 5, 30))
    curves[rng.random(curves.shape) < 0.1] = np.nan
    first, *others = (
        FunctionalGraphicalLasso(n_resamples=3).fit(own)
        for own in (curves, curves[::-1], rng.permutation(curves))
    )
    assert first.graph_.n_edges
    for other in others:
        assert (other.n_basis_, other.n_components_) == (first.n_basis_, first.n_components_)
        pd.testing.assert_frame_equal(other.graph_.edges, first.graph_.edges)


def test_the_checks_make_no_matrix_over_the_variables():
    table = Table(np.random.default_rng(0).normal(size=(100, 10_000)))
    tracemalloc.start()
    dominant_components(prepare(table, Design.of(100), Settings(is_automatic=True))[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * table.values.nbytes


def test_raw_protein_levels_do_as_well_as_their_ranks(real_data):
    proteins = pd.read_csv(real_data / "sachs.csv").iloc[:, :11]
    known = set(map(frozenset, pd.read_csv(real_data / "sachs_edges.csv").values))

    def f1(**parameters):
        found = edge_set(fitted(proteins, **parameters).graph_)
        return 2 * len(found & known) / (len(found) + len(known))

    assert f1() >= f1(nonparanormal=True, repair=False) > f1(nonparanormal=False, repair=False)
