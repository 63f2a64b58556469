import numpy as np
import pytest

from blockggm import Curves, DifferentialNetwork, FuDGE, InputError, NoSolutionError
from blockggm.evaluation import auc, count_edges, edge_f1, simulate_changes
from blockggm.evaluation.changes import draw_gaussian
from blockggm.solvers import dtrace

STUDY = simulate_changes(model=4, n_variables=15, n_samples=100, seed=2)
CHAIN = np.eye(12) + 0.35 * (np.eye(12, k=1) + np.eye(12, k=-1))
CHANGE = np.zeros((12, 12))
CHANGE[[0, 5, 3, 9], [5, 0, 9, 3]] = 0.4, 0.4, -0.4, -0.4


def two_tables(n, seed=0, change=CHANGE):
    rng = np.random.default_rng(seed)
    sizes = (n, n) if isinstance(n, int) else n
    table = np.vstack(
        [draw_gaussian(CHAIN, sizes[0], rng), draw_gaussian(CHAIN + change, sizes[1], rng)]
    )
    return table, np.repeat(["b", "a"], sizes)


@pytest.mark.parametrize(("n", "shrinkage"), [(100, 0), (100, 0.2), (3, 0.2)])
def test_solves_the_stated_problem(n, shrinkage):
    table, labels = two_tables(n)
    model = DifferentialNetwork(0.3, standardize=False, shrinkage=shrinkage).fit(table, labels)
    weights = 1 - shrinkage * (1 - np.eye(12))
    S_a, S_b = (np.cov(table[labels == label].T, bias=True) * weights for label in "ab")
    delta = dtrace(S_a, S_b, 0.3).estimate.toarray()
    assert list(model.classes_) == ["a", "b"]
    np.testing.assert_allclose(model.delta_.toarray(), (delta + delta.T) / 2, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(
        model.graph_.adjacency.toarray(), model.delta_.toarray() * (1 - np.eye(12))
    )
    assert np.isnan(model.p_value_)


def test_the_default_finds_the_changes_with_their_sign_and_size():
    table, labels = two_tables(3000)
    units = np.geomspace(0.1, 10, 12)
    model = DifferentialNetwork().fit(table * units, labels)
    assert model.p_value_ == 1 / 200
    assert edge_f1(model.graph_, CHANGE != 0) == 1
    np.testing.assert_allclose(model.delta_.toarray() * np.outer(units, units), CHANGE, atol=0.06)
    assert model.graph_.edges.stability.min() > 0.8
    assert model.score(table * units, labels) > 0


@pytest.mark.parametrize("model", [2, 3, 4])
def test_fudge_finds_planted_changes(model):
    study = simulate_changes(model, n_variables=20, n_samples=400, seed=50)
    fitted = FuDGE(n_resamples=0).fit(study.curves, study.labels)
    assert fitted.n_components_ == 5
    assert edge_f1(fitted.graph_, study.changed) > 0.85


def test_selective_cross_validation_finds_them_too():
    model = DifferentialNetwork(criterion="scv", n_resamples=0).fit(*two_tables(500))
    assert count_edges(model.graph_, CHANGE != 0).missed == 0
    scores = model.selection_.set_index("alpha").score
    assert scores[model.alpha_] == scores.min() < 0


def test_the_path_ranks_changed_pairs_first():
    path = FuDGE().path(STUDY.curves, STUDY.labels, max_edges=2)
    assert path.graphs[-1].n_edges <= 2
    assert auc(path.ranking, STUDY.changed) > 0.97


def test_the_threshold_removes_weak_edges():
    table, labels = two_tables(500)
    assert DifferentialNetwork(0.05).fit(table, labels).graph_.n_edges > 10
    assert (
        edge_f1(DifferentialNetwork(0.05, threshold=0.3).fit(table, labels).graph_, CHANGE != 0)
        == 1
    )


def test_without_shrinkage_a_fit_raises_and_a_path_ends():
    study = simulate_changes(1, n_variables=20, n_samples=15)
    model = FuDGE(shrinkage=0, n_components=5, standardize=False)
    path = model.path(study.curves, study.labels, max_edges=1000)
    assert "unbounded" in path.ended
    with pytest.raises(NoSolutionError, match="shrinkage"):
        model.set_params(alpha=path.alphas[-1] / 2).fit(study.curves, study.labels)
    with pytest.warns(UserWarning, match="fewer edges than asked for"):
        model.set_params(alpha="auto", n_edges=180).fit(study.curves, study.labels)
    assert path.graphs[-1].n_edges <= model.graph_.n_edges < 180


@pytest.mark.parametrize("seed", range(5))
def test_unboundedness_is_proved_even_just_past_where_it_begins(seed):
    table = np.random.default_rng(seed).normal(size=(24, 30))
    path = DifferentialNetwork(shrinkage=0).path(table, np.arange(24) % 2, max_edges=400)
    assert "unbounded" in path.ended


def heavy_tails(rng):
    table = rng.normal(size=(100, 12)) + 2 * rng.normal(size=(100, 1))
    return table / np.sqrt(rng.chisquare(3, size=(100, 1))), np.repeat([0, 1], 50), None


def unequal_sizes(rng):
    return *two_tables((10, 90), rng.integers(10**6), change=0), None


def shifted_means(rng):
    table, labels = two_tables(50, rng.integers(10**6), change=0)
    return table + 10 * (labels == "a")[:, None], labels, None


def several_trials(rng):
    subjects = np.repeat(np.arange(24), 8)
    return rng.normal(size=(24, 12))[subjects] + rng.normal(size=(192, 12)), subjects % 2, subjects


def paired(rng):
    subjects = np.tile(np.arange(40), 2)
    return (
        3 * rng.normal(size=(40, 12))[subjects] + rng.normal(size=(80, 12)),
        np.repeat([0, 1], 40),
        subjects,
    )


@pytest.mark.parametrize(
    "draw", [heavy_tails, unequal_sizes, shifted_means, several_trials, paired]
)
def test_p_values_are_uniform_when_nothing_differs(draw):
    model = DifferentialNetwork(alpha=1e6, n_permutations=39)
    p_values = np.array(
        [model.fit(*draw(np.random.default_rng(seed))).p_value_ for seed in range(120)]
    )
    assert (p_values <= 0.05).mean() <= 0.1
    assert (p_values <= 0.2).mean() <= 0.3
    assert 0.4 < p_values.mean() < 0.62


def test_ignoring_subjects_would_give_false_alarms():
    table, labels, _ = several_trials(np.random.default_rng(0))
    assert DifferentialNetwork(repair=False).fit(table, labels).p_value_ < 0.05


def test_no_difference_gives_no_edges_and_says_what_to_do():
    model = DifferentialNetwork().fit(*two_tables(100, change=0))
    assert model.p_value_ > 0.05
    assert (model.graph_.n_edges, model.delta_.nnz) == (0, 0)
    assert list(model.graph_.edges) == ["source", "target", "weight", "stability"]
    assert "n_edges" in model.explanation_


def test_a_larger_diagonal_is_no_edge_of_the_plain_difference():
    table, labels = two_tables(1000, change=np.diag(np.arange(12) == 4) * 2.0)
    model = DifferentialNetwork(standardize=False).fit(table, labels)
    assert model.graph_.n_edges == 0
    assert model.delta_[4, 4] == pytest.approx(2, abs=0.4)


def test_gaps_and_uneven_times_give_the_same_edges():
    rng = np.random.default_rng(0)
    kept = np.sort(rng.random(STUDY.curves.values.shape).argsort(axis=2)[..., :50], axis=2)
    uneven = Curves(
        np.take_along_axis(STUDY.curves.values, kept, 2), times=STUDY.curves.times[kept]
    )
    gappy = np.where(rng.random(STUDY.curves.values.shape) < 0.1, np.nan, STUDY.curves.values)
    gappy[:20, 3] = np.nan
    for curves in (uneven, gappy):
        assert edge_f1(FuDGE(n_resamples=0).fit(curves, STUDY.labels).graph_, STUDY.changed) > 0.85


def test_shorter_recordings_in_one_group_are_not_a_difference():
    values = simulate_changes(4, 10, (200, 2), seed=1).curves.values[:200].copy()
    values[100:, :, 120:] = np.nan
    model = FuDGE().fit(values, np.repeat([0, 1], 100))
    assert model.p_value_ > 0.05
    assert "not observed in every group" in model.notes_[-1]


def test_a_false_alarm_on_collinear_curves_does_not_snowball(real_data):
    data = np.load(real_data / "eeg" / "subjects114_alpha.npz")
    shuffled = np.random.default_rng(5082).permutation(data["y"])
    assert FuDGE(level=1, n_resamples=0).fit(data["X"], shuffled).graph_.n_edges <= 2


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"] * 19 + ["b"], "only 1 sample in group 'b'"),
        (np.arange(20) + 30, "trait must be given as floats"),
        (["a"] * 20, "1 class"),
        (["a", "b"] * 9, "20 samples"),
        (["a", "b"] * 9 + ["a", None], "missing for sample 20"),
        (None, "Give each sample's group"),
    ],
)
def test_bad_labels_are_named(labels, message):
    with pytest.raises(InputError, match=message):
        DifferentialNetwork().fit(two_tables(10)[0], labels)


@pytest.mark.parametrize(("p", "seed"), [(2, 0), (30, 1), (30, 2), (30, 3)])
def test_a_single_certain_change_is_stable(p, seed):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(1000, p))
    table[:500, :2] += rng.normal(size=(500, 1))
    strongest = DifferentialNetwork().fit(table, np.arange(1000) >= 500).graph_.edges.iloc[0]
    assert (strongest.source, strongest.target) == ("x0", "x1")
    assert strongest.stability >= 0.9


@pytest.mark.parametrize("p", [2, 4])
def test_the_change_is_unbiased_when_every_edge_differs(p):
    rng = np.random.default_rng(0)
    linked = (np.eye(p) + 1) / 2
    table = rng.normal(size=(40_000, p))
    table[:20_000] = table[:20_000] @ np.linalg.cholesky(linked).T
    model = DifferentialNetwork(n_resamples=0, n_permutations=0).fit(
        table, np.arange(40_000) >= 20_000
    )
    np.testing.assert_allclose(model.graph_.edges.weight, -1 / p, atol=0.03)
    model.set_params(standardize=False).fit(table, np.arange(40_000) >= 20_000)
    np.testing.assert_allclose(model.delta_.toarray(), np.linalg.inv(linked) - np.eye(p), atol=0.06)
