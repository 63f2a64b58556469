import numpy as np
import pandas as pd
import pytest
from oracles import edge_set, group_violation, off_diagonal
from scipy import stats
from sklearn import covariance

from blockggm import Covariance, GraphicalLasso, InputError, NoSolutionError
from blockggm.evaluation import auc, edge_f1, simulate_modules
from blockggm.solvers import graphical_lasso

STUDY = simulate_modules("chain", n_blocks=6, n_variables=60, n_samples=300, density=0.25, seed=7)
TABLE = STUDY.table.values * np.geomspace(0.01, 100, 60) + 5


def test_matches_scikit_learn_without_standardising():
    table = STUDY.table.values[:, :20]
    peer = covariance.GraphicalLasso(alpha=0.1, tol=1e-10, enet_tol=1e-10, max_iter=1000).fit(table)
    model = GraphicalLasso(0.1, standardize=False, tol=1e-12).fit(table)
    np.testing.assert_allclose(model.precision_, peer.precision_, atol=1e-5)
    np.testing.assert_allclose(model.covariance_, peer.covariance_, atol=1e-5)
    assert model.score(table[:50]) == pytest.approx(peer.score(table[:50]), rel=1e-6)


@pytest.mark.parametrize("penalize_diagonal", [False, True])
def test_solves_on_correlations_and_answers_in_the_datas_units(penalize_diagonal):
    model = GraphicalLasso(0.2, penalize_diagonal=penalize_diagonal, tol=1e-12).fit(TABLE)
    scale = np.outer(TABLE.std(axis=0), TABLE.std(axis=0))
    gradient = np.corrcoef(TABLE, rowvar=False) - model.covariance_ / scale
    penalties = np.full((60, 60), 0.2) if penalize_diagonal else off_diagonal(0.2, 60)
    assert group_violation(gradient, model.precision_ * scale, penalties) < 1e-5
    roots = np.sqrt(model.precision_.diagonal())
    partial = np.eye(60) - model.precision_ / np.outer(roots, roots)
    np.testing.assert_allclose(model.graph_.adjacency.toarray(), partial, atol=1e-12)
    normal = stats.multivariate_normal(np.zeros(60), model.covariance_ / scale)
    expected = normal.logpdf(stats.zscore(TABLE)).mean() - np.log(TABLE.std(axis=0)).sum()
    assert model.score(TABLE) == pytest.approx(expected)


def test_a_covariance_gives_the_graph_of_its_samples():
    frame = pd.DataFrame(TABLE).add_prefix("gene ")
    summary = Covariance(frame.cov(), n_samples=300)
    assert edge_set(GraphicalLasso(0.2).fit(summary).graph_) == edge_set(
        GraphicalLasso(0.2).fit(frame).graph_
    )
    assert edge_f1(GraphicalLasso().fit(summary).graph_, STUDY.edges) > 0.75
    with pytest.raises(InputError, match="needs the samples"):
        GraphicalLasso(criterion="cv").fit(summary)


@pytest.mark.parametrize("n_edges", [0, 1, 17, 200])
def test_n_edges_is_met_exactly(n_edges):
    model = GraphicalLasso(n_edges=n_edges).fit(TABLE)
    assert model.graph_.n_edges == n_edges
    assert edge_set(GraphicalLasso(model.alpha_).fit(TABLE).graph_) == edge_set(model.graph_)


def test_more_edges_than_pairs_gives_the_complete_graph():
    assert GraphicalLasso(n_edges=100).fit(TABLE[:, :4]).graph_.n_edges == 6


def test_the_path_ranks_every_pair():
    path = GraphicalLasso().path(TABLE, max_edges=150)
    sizes = [graph.n_edges for graph in path.graphs]
    assert (sizes[0], path.ended) == (0, None)
    assert 100 < sizes[-1] <= 150
    assert np.all(np.diff(path.alphas) < 0)
    ranks = path.ranking[np.triu_indices(60, 1)]
    assert len(np.unique(ranks)) == len(ranks)
    for alpha, graph in zip(path.alphas, path.graphs, strict=True):
        assert np.all(path.ranking[graph.adjacency.nonzero()] >= alpha)
    assert auc(path.ranking, STUDY.edges) > 0.98


@pytest.mark.parametrize(
    ("criterion", "least"),
    [("fdr", 0.8), ("ebic", 0.7), ("bic", 0.6), ("stars", 0.5), ("cv", 0.3), ("aic", 0.2)],
)
def test_each_criterion_finds_the_graph(criterion, least):
    model = GraphicalLasso(criterion=criterion, n_resamples=0).fit(TABLE)
    assert edge_f1(model.graph_, STUDY.edges) > least
    assert model.selection_.alpha.is_monotonic_decreasing
    assert model.alpha_ in set(model.selection_.alpha)
    assert model.converged_


def test_ebic_finds_the_minimum_of_a_fine_grid():
    def ebic(model):
        return -600 * model.score(TABLE) + model.graph_.n_edges * (np.log(300) + 2 * np.log(60))

    chosen = ebic(GraphicalLasso(criterion="ebic", n_resamples=0).fit(TABLE))
    grid = min(ebic(GraphicalLasso(alpha).fit(TABLE)) for alpha in np.geomspace(0.1, 0.5, 40))
    assert chosen <= grid + 15


@pytest.mark.parametrize("draw", ["normal", "standard_cauchy", "lognormal"])
def test_independent_variables_rarely_give_an_edge(draw):
    tables = (getattr(np.random.default_rng(seed), draw)(size=(60, 30)) for seed in range(60))
    assert sum(GraphicalLasso(n_resamples=0).fit(table).graph_.n_edges > 0 for table in tables) <= 7


def test_repeated_samples_of_a_subject_are_not_taken_for_evidence():
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(25), 20)
    table = rng.normal(size=(25, 20))[subjects] + 0.3 * rng.normal(size=(500, 20))
    assert GraphicalLasso(n_resamples=0, repair=False).fit(table).graph_.n_edges > 30
    assert GraphicalLasso().fit(table, groups=subjects).graph_.n_edges == 0


def test_one_subject_is_refused():
    with pytest.raises(InputError, match="only 1 subject"):
        GraphicalLasso().fit(TABLE, groups=["s1"] * 300)


def test_the_default_stays_right_as_samples_grow():
    walk = np.random.default_rng(0).normal(size=(5000, 30)).cumsum(axis=1)
    assert (
        edge_f1(
            GraphicalLasso(n_resamples=0).fit(walk).graph_,
            abs(np.subtract.outer(range(30), range(30))) == 1,
        )
        > 0.9
    )


def test_real_edges_are_more_stable_than_false_ones():
    edges = GraphicalLasso().fit(STUDY.table).graph_.edges
    real = STUDY.edges[edges.source.str[1:].astype(int), edges.target.str[1:].astype(int)]
    assert edges.stability.between(0, 1).all()
    assert edges.stability[real].mean() > edges.stability[~real].mean() + 0.25


def test_degenerate_resamples_are_counted():
    table = TABLE.copy()
    table[:, 0] = np.arange(300) == 0
    model = GraphicalLasso(0.2, n_resamples=20).fit(table)
    assert 3 <= model.n_degenerate_ <= 17
    assert f"{model.n_degenerate_} of 20" in model.notes_[-1]
    assert model.graph_.edges.stability.max() == 1


def test_ranks_undo_skew():
    skewed = np.exp(3 * STUDY.table.values)
    ranked = GraphicalLasso(nonparanormal=True, n_resamples=0).fit(skewed)
    plain = GraphicalLasso(n_resamples=0, nonparanormal=False).fit(skewed)
    assert edge_f1(ranked.graph_, STUDY.edges) > max(0.8, edge_f1(plain.graph_, STUDY.edges) + 0.3)


def test_missing_values_cost_little_and_are_reported():
    gappy = np.where(np.random.default_rng(0).random(TABLE.shape) < 0.1, np.nan, TABLE)
    model, complete = (GraphicalLasso(n_resamples=0).fit(table) for table in (gappy, TABLE))
    assert edge_f1(model.graph_, STUDY.edges) > edge_f1(complete.graph_, STUDY.edges) - 0.1
    assert model.n_missing_ == np.isnan(gappy).sum()
    assert f"{model.n_missing_:,} values" in model.notes_[0]


def test_missing_values_do_not_bias_the_estimate():
    rng = np.random.default_rng(0)
    walk = rng.normal(size=(20_000, 5)).cumsum(axis=1)
    gappy = np.where(rng.random(walk.shape) < 0.15, np.nan, walk)
    truth = np.linalg.inv(np.minimum.outer(np.arange(1, 6), np.arange(1, 6)))
    np.testing.assert_allclose(GraphicalLasso(0).fit(gappy).precision_, truth, atol=0.06)


def test_no_penalty_on_too_few_samples_has_no_solution():
    with pytest.raises(NoSolutionError, match="singular"):
        GraphicalLasso(0).fit(TABLE[:10, :20])


def test_covariance_follows_each_fit():
    model = GraphicalLasso(0.2)
    assert not hasattr(model, "covariance_")
    for table in (TABLE, np.asarray(TABLE)[:, :7]):
        product = model.fit(table).covariance_ @ model.precision_
        np.testing.assert_allclose(product, np.eye(len(product)), atol=1e-8)


def test_aic_stops_where_too_few_samples_leave_it_no_minimum():
    rng = np.random.default_rng(0)
    table = 0.3 * rng.normal(size=(30, 150)) + rng.normal(size=(30, 5)) @ rng.normal(size=(5, 150))
    with pytest.warns(UserWarning, match="AIC has no minimum"):
        model = GraphicalLasso(criterion="aic", n_resamples=0).fit(table)
    assert 30 < 2 * model.graph_.n_edges / 150 < 50


def test_bic_finds_the_minimum_beyond_a_rise():
    rng = np.random.default_rng(1)
    table = rng.normal(size=(40, 1)) + 0.3 * rng.normal(size=(40, 120))
    S = np.corrcoef(table, rowvar=False)

    def bic(alpha):
        theta = graphical_lasso(S, alpha).estimate
        loss = np.vdot(S, theta) - np.linalg.slogdet(theta)[1]
        return 40 * loss + np.log(40) * np.count_nonzero(np.triu(theta, 1))

    scanned = [bic(alpha) for alpha in np.geomspace(1, 0.02, 30)]
    assert scanned[1] > scanned[0] > min(scanned)
    model = GraphicalLasso(criterion="bic", n_resamples=0).fit(table)
    assert bic(model.alpha_) < min(scanned) + 0.01 * (scanned[0] - min(scanned))


@pytest.mark.parametrize("criterion", ["fdr", "bic", "cv"])
@pytest.mark.parametrize("p", [2, 5])
def test_a_complete_graph_has_weights_near_its_partial_correlations(p, criterion):
    rng = np.random.default_rng(p)
    table = rng.normal(size=(4000, 1)) + rng.normal(size=(4000, p))
    edges = GraphicalLasso(criterion=criterion).fit(table).graph_.edges
    assert len(edges) == p * (p - 1) // 2
    np.testing.assert_allclose(edges.weight, 1 / p, atol=0.06)


def test_stars_answers_when_the_samples_are_too_few_for_any_graph_to_be_unstable():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(10, 3)) @ rng.normal(size=(3, 750)) + rng.normal(size=(10, 750))
    fitted = GraphicalLasso(criterion="stars", n_resamples=0).fit(table)
    assert fitted.converged_
    assert fitted.selection_.score.max() <= 0.05
    assert fitted.alpha_ == pytest.approx(1.645 / np.sqrt(10), rel=0.1)
    assert any("no graph that StARS finds unstable" in note for note in fitted.notes_)
