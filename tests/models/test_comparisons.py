"""A difference is one of connections: free of gains and covariates, in any design."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from oracles import chain
from sklearn.model_selection import GridSearchCV, GroupKFold

from blockggm import Covariance, DifferentialNetwork, FuDGE, InputError, JointGraphicalLasso
from blockggm.evaluation import count_edges, edge_f1, simulate_changes
from blockggm.evaluation.changes import draw_gaussian
from blockggm.inference.differences.correlations import CorrelationScan
from blockggm.inference.fdr import chi_square_surprise
from blockggm.numerics import tiles
from blockggm.numerics.parallel import Repeats
from blockggm.samples.design import Design
from blockggm.samples.scores import Scores

BAND = np.eye(16) - 0.3 * (np.eye(16, k=1) + np.eye(16, k=-1))
CHANGE = np.zeros((16, 16))
CHANGE[[0, 2, 7, 9], [5, 3, 12, 15]] = -0.25, 0.25, -0.25, -0.25
CHANGE += CHANGE.T


def drawn(levels, n, seed=0):
    rng = np.random.default_rng(seed)
    return np.vstack([draw_gaussian(BAND + level * CHANGE, n, rng) for level in levels])


def compare(*arguments, covariates=None, **options):
    model = FuDGE if np.ndim(arguments[0]) == 3 else DifferentialNetwork
    return model(n_resamples=0, **options).fit(*arguments, covariates=covariates)


@pytest.mark.parametrize("options", [{}, {"n_edges": 4}, {"alpha": 0.2, "n_permutations": 19}])
@pytest.mark.parametrize("kind", ["table", "gaps", "adjusted", "curves"])
def test_a_gain_in_one_group_changes_nothing(kind, options):
    rng = np.random.default_rng(1)
    values, labels, covariates = drawn([0, 1], 300), np.repeat([0, 1], 300), None
    if kind == "curves":
        study = simulate_changes(4, 8, seed=1)
        values, labels = study.curves.values[..., ::5] + 1, study.labels
    elif kind == "gaps":
        values[rng.random(values.shape) < 0.05] = np.nan
    elif kind == "adjusted":
        covariates = {"age": rng.normal(size=600), "site": rng.choice(list("ab"), 600)}
    gains = np.where(labels[:, None], rng.uniform(0.3, 3, values.shape[1]), 1)
    plain, gained = (
        compare(own, labels, covariates=covariates, **options)
        for own in (values, (values.T * gains.T).T)
    )
    assert plain.graph_.n_edges
    pd.testing.assert_frame_equal(plain.graph_.edges, gained.graph_.edges, rtol=2e-3)
    np.testing.assert_equal(plain.p_value_, gained.p_value_)
    np.testing.assert_allclose(gained.amplitudes_.ratio / plain.amplitudes_.ratio, gains[-1], 1e-4)


def test_amplitudes_are_reported_as_what_they_are():
    rng, labels, alarms = np.random.default_rng(2), np.repeat(["b", "a"], [30, 90]), []
    for _ in range(150):
        alarms.append(
            compare(rng.normal(size=(120, 5)), labels, alpha=9).amplitudes_.p_value <= 0.1
        )
    assert 0.04 < np.mean(alarms) < 0.15
    table = chain(rng, 120, 5)
    table[:30, 2] *= 3
    model = compare(table, labels)
    assert list(model.amplitudes_.query("q_value < 0.01").variable) == ["x2"]
    assert model.amplitudes_.ratio[2] == pytest.approx(3, rel=0.25)
    assert model.graph_.n_edges == 0
    assert "which is no change of connection" in model.explanation_


def test_a_gain_per_subject_hides_no_edge_and_adds_none():
    study, rng = simulate_changes(4, 12, seed=3), np.random.default_rng(3)
    values = (study.curves.values + 3 * rng.normal(size=(12, 1))) * rng.lognormal(
        0, 0.7, (200, 1, 1)
    )
    model = compare(values, study.labels)
    assert edge_f1(model.graph_, study.changed) > 0.85
    assert "its own gain" in " ".join(model.notes_)
    assert "its own gain" not in " ".join(compare(study.curves.values, study.labels).notes_)


def test_the_false_share_is_held_and_the_intervals_cover():
    false, covered, labels = [], [], np.repeat([0, 1], 700)
    for seed in range(50):
        graph = compare(drawn([0, 1], 700, seed), labels, n_permutations=0).graph_
        false.append(count_edges(graph, CHANGE != 0).false / max(graph.n_edges, 1))
        truth = -CHANGE[tuple(graph.edges[end].str[1:].astype(int) for end in ("source", "target"))]
        covered.extend(((graph.edges.lower < truth) & (truth < graph.edges.upper))[truth != 0])
    assert 0.03 < np.mean(false) < 0.125
    assert len(covered) > 170
    assert 0.9 < np.mean(covered) < 0.99


@pytest.mark.parametrize("first", ["a", "z"])
def test_each_group_has_its_partial_correlation_beside_the_change(first):
    edges = compare(drawn([0, 1], 4000), np.repeat([first, "m"], 4000)).graph_.edges
    edge = edges.set_index(["source", "target"]).loc["x2", "x3"]
    assert edge[f"partial correlation in {first}"] == pytest.approx(0.3, abs=0.04)
    assert edge["partial correlation in m"] == pytest.approx(0.05, abs=0.04)
    assert edge.lower < edge.weight < edge.upper
    assert edge.weight == pytest.approx(-0.25 if first == "a" else 0.25, abs=0.05)


def test_three_groups_get_each_ones_weight():
    table, labels = drawn([0, 1, 0], 1200), np.repeat(["c", "a", "b"], 1200)
    model = compare(table, labels)
    assert edge_f1(model.graph_, CHANGE != 0) > 0.85
    edge = model.graph_.edges.set_index(["source", "target"]).loc["x0", "x5"]
    own = edge[[f"partial correlation in {label}" for label in "abc"]]
    np.testing.assert_allclose([edge.weight, *own], [0.25, 0.25, 0, 0], atol=0.08)
    assert model.delta_["a"][0, 5] > 0 > model.delta_["b"][0, 5]
    assert model.score(table, labels) > 0
    assert edge_f1(compare(table, labels, n_edges=4).graph_, CHANGE != 0) > 0.7


def test_a_trait_gets_slopes_in_its_own_units():
    levels = np.linspace(-1, 1, 60)
    table, ages = drawn(levels, 50), np.repeat(50 + 10 * levels, 50)
    table = (table + ((ages - 45) ** 2 / 20)[:, None]) * (ages / 50)[:, None]
    model = compare(table, ages)
    assert edge_f1(model.graph_, CHANGE != 0) > 0.85
    np.testing.assert_allclose(model.graph_.adjacency.toarray(), -CHANGE / 10, atol=0.015)
    assert model.score(table, ages) > 0
    assert not len(model.classes_)


def test_a_steep_slope_through_zero_is_unbiased():
    rng = np.random.default_rng(9)
    trait, table = rng.uniform(-1, 1, 10_000), rng.normal(size=(10_000, 4))
    table[:, 1] = 0.6 * trait * table[:, 0] + np.sqrt(1 - 0.36 * trait**2) * table[:, 1]
    assert compare(table, trait, n_permutations=0).graph_.adjacency[0, 1] == pytest.approx(
        0.6, abs=0.04
    )


@pytest.mark.parametrize("seed", [0, 4, 5])
def test_a_large_change_among_strong_correlations_is_no_change_of_variance(seed):
    table = np.random.default_rng(seed).normal(size=(200, 8)).cumsum(axis=1)
    table[100:, 7] += 2 * table[100:, 0]
    assert compare(table, np.repeat([0, 1], 100)).graph_.adjacency[0, 7] > 0.4


def confounded(rng):
    sites = np.repeat([0, 1], 120)
    table = drawn([0, 1.5], 120, rng.integers(10**6)) * (1 + sites[:, None]) + sites[:, None]
    return table, rng.random(240) < 0.2 + 0.6 * sites, {"site": sites}


def with_wider_covariate(rng):
    labels = np.arange(160) % 2
    age = rng.normal(0, 0.5 + labels)
    return chain(rng, 160, 8) + age[:, None], labels, {"age": age}


def in_small_batches(rng):
    batches = pd.Categorical(np.arange(96) // 6)
    return chain(rng, 96, 8) + rng.normal(size=(16, 8))[batches], np.arange(96) % 2, {"b": batches}


@pytest.mark.parametrize(
    "draw",
    [
        confounded,
        with_wider_covariate,
        in_small_batches,
        lambda rng: (chain(rng, 150, 8), np.repeat(list("abcde"), [15, 20, 25, 40, 50]), None),
        lambda rng: (chain(rng, 150, 8), rng.gamma(3, size=150), None),
    ],
)
def test_the_overall_test_holds_its_level(draw):
    """At a level of 0.2, so that few data sets tell it from twice that."""
    rng, p_values = np.random.default_rng(4), []
    for _ in range(80):
        table, labels, covariates = draw(rng)
        options = {"alpha": 99, "n_permutations": 9, "level": 0.2}
        p_values.append(compare(table, labels, covariates=covariates, **options).p_value_)
    assert 0.06 < np.mean(np.array(p_values) <= 0.2) < 0.3


def test_a_site_is_a_difference_unless_adjusted_and_hides_none():
    rng, sites = np.random.default_rng(5), np.repeat([0, 1], 2000)
    table, labels = drawn([0, 1], 2000), rng.random(4000) < 0.2 + 0.6 * sites
    assert compare(table, labels).graph_.n_edges >= 3
    table[labels, 10] += 0.4 * table[labels, 14]
    edges = compare(table, labels, covariates={"site": sites}).graph_.adjacency.toarray()
    assert edges[10, 14] > 0
    assert not edges[CHANGE != 0].any()


def test_a_covariate_that_determines_the_trait_is_named():
    ages = np.linspace(20, 60, 40)
    with pytest.raises(InputError, match="trait is determined by the covariates 'born'"):
        compare(drawn([0], 40), ages, covariates={"born": 2020 - ages})


def test_weak_changes_that_touch_form_a_subnetwork():
    rng, change = np.random.default_rng(6), np.zeros((60, 60))
    change[:10, :10] = 0.075 * (1 - np.eye(10))
    table = np.vstack([draw_gaussian(np.eye(60) - k * change, 400, rng) for k in (0, 1)])
    model = compare(table, np.repeat([0, 1], 400))
    found = model.subnetworks_.query("p_value <= 0.05")
    assert model.p_value_ <= 0.01
    assert set(found.subnetwork) == {1}
    assert len(found) > max(2 * model.graph_.n_edges, 9)
    assert found[["source", "target"]].isin([f"x{j}" for j in range(10)]).all(axis=1).mean() > 0.6


def test_subnetworks_hold_their_family_wise_level():
    rng, labels, options = np.random.default_rng(7), np.arange(60) % 2, {"n_permutations": 19}
    fits = (compare(rng.normal(size=(60, 30)), labels, alpha=99, **options) for _ in range(100))
    assert 0.08 < np.mean([(fit.subnetworks_.p_value <= 0.2).any() for fit in fits]) < 0.3


@pytest.mark.parametrize("covariates", [None, {"site": np.arange(30) % 3 == 0}])
def test_the_statistic_is_the_studentised_difference_of_correlations(monkeypatch, covariates):
    monkeypatch.setattr(tiles, "_SIDE", 2)
    values, labels = chain(np.random.default_rng(8), 30, 5), np.arange(30) >= 11
    for rows in (labels, ~labels):
        values[rows] = (values[rows] - values[rows].mean(axis=0)) / values[rows].std(axis=0)
    scores = Scores(values, 1, Design.of(30, labels, None, covariates))
    scan = CorrelationScan(scores, gains=True)
    weights = scan.contrasts.weights[0]
    found = scan.exceedances([weights[None]], 0.999, Repeats(0))[0]
    x, y = (np.cov(values.T, aweights=own.clip(0), bias=True) for own in (weights, -weights))
    x, y = (own / np.sqrt(np.outer(own.diagonal(), own.diagonal())) for own in (x, y))
    found = type(found)(*(own[np.less(*found.pairs.T)] for own in found))
    (j, l), r = found.pairs.T, np.corrcoef(values.T)[*found.pairs.T]
    influence = values[:, j] * values[:, l] - r * (values[:, j] ** 2 + values[:, l] ** 2) / 2
    variances = np.maximum(influence.var(axis=0), (1 - r**2) ** 2 / 2) * (weights @ weights)
    expected = (x - y)[j, l] ** 2 / variances / scores.design.adjustment_effect(weights)
    assert len(set(zip(j, l, strict=True))) == 10
    np.testing.assert_allclose(found.surprises, chi_square_surprise(1, expected), atol=1e-3)


@pytest.mark.parametrize("model", [DifferentialNetwork, JointGraphicalLasso])
def test_covariances_are_compared_as_their_samples_are(model):
    table, labels = drawn([0, 1], 2000), np.repeat(["a", "b"], 2000)
    given = {own: Covariance(np.cov(table[labels == own].T, bias=True), 2000) for own in "ab"}
    for options, error in ({"alpha": 0.1}, 1e-3), ({"fdr": 0.001}, 0.02):
        rows, moments = (
            model(n_resamples=0, **options).fit(*own) for own in ((table, labels), [given])
        )
        assert list(moments.classes_) == ["a", "b"]
        assert rows.graph_.n_edges
        assert abs(rows.graph_.adjacency - moments.graph_.adjacency).max() < error


def test_covariances_that_cannot_be_compared_say_why():
    first = Covariance(np.eye(5), 50)
    with pytest.raises(InputError, match="higher rank than 3 samples"):
        compare([first, Covariance(np.eye(5), 3)])
    with pytest.raises(InputError, match="Only one of covariances 1 and 2 has 'x4'"):
        compare([first, Covariance(np.eye(4), 50)])


def test_a_search_passes_on_subjects_and_covariates():
    subjects = np.repeat(np.arange(40), 5)
    table, labels = drawn([0], 40)[subjects] + drawn([0], 200, 1), subjects % 2
    search = GridSearchCV(
        DifferentialNetwork(n_resamples=0),
        {"fdr": [0.1]},
        cv=GroupKFold(2, shuffle=True, random_state=0),
    )
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(table, labels, groups=subjects, covariates=pd.DataFrame({"age": subjects % 7}))
    assert search.best_estimator_.findings_.n_subjects == 40
    assert "'age'" in " ".join(search.best_estimator_.notes_)
