import numpy as np
import pytest
from scipy.stats import multivariate_normal

from blockggm import Covariance, GraphicalLasso, InputError, JointGraphicalLasso
from blockggm.evaluation import count_edges
from blockggm.solvers import latent_graphical_lasso

P = 48
CHAIN = np.eye(P, k=1, dtype=bool) | np.eye(P, k=-1, dtype=bool)


def drawn(n, n_factors, seed=0, link=0.45):
    """Return a chain that factors also move, and their loadings."""
    rng = np.random.default_rng(seed)
    x, loadings = rng.normal(size=(n, P)), rng.normal(0, 0.8, (P, n_factors))
    for j in range(1, P):
        x[:, j] += link * x[:, j - 1]
    return x + rng.normal(size=(n, n_factors)) @ loadings.T, loadings


def fitted(x, **parameters):
    return GraphicalLasso(**{"n_resamples": 0} | parameters).fit(x)


TABLE, LOADINGS = drawn(600, 2)


def test_factors_are_counted_and_give_no_edges():
    model = fitted(TABLE, n_factors="auto", n_resamples=4)
    assert model.n_factors_ == 2
    assert count_edges(model.graph_, CHAIN).f1 > 0.92
    assert model.graph_.edges.q_value.max() <= 0.1
    assert model.graph_.edges.stability.median() == 1
    assert "2 hidden factors" in " ".join(model.notes_)
    shared, true = model.loadings_ @ model.loadings_.T, LOADINGS @ LOADINGS.T
    assert np.linalg.norm(shared - true) < 0.2 * np.linalg.norm(true)


def test_without_them_a_note_says_that_they_dominate():
    model = fitted(TABLE)
    assert count_edges(model.graph_, CHAIN).f1 < 0.6
    assert "2 principal components" in model.notes_[0]
    assert "`n_factors=auto`" in model.notes_[0]
    assert (model.n_factors_, model.loadings_.shape) == (0, (P, 0))


def test_a_network_alone_is_taken_for_no_factor():
    x = drawn(600, 0, link=0.6)[0]
    plain, automatic = fitted(x), fitted(x, n_factors="auto")
    assert plain.notes_ == []
    assert automatic.n_factors_ == 0
    assert automatic.graph_.edges.equals(plain.graph_.edges)


def test_factors_alone_seldom_give_an_edge():
    alarms = [
        fitted(drawn(200, 2, s, link=0)[0], n_factors=2).graph_.n_edges > 0 for s in range(30)
    ]
    assert sum(alarms) <= 4


def test_a_given_alpha_gives_the_convex_estimate():
    model = fitted(TABLE, n_factors=2, alpha=0.05)
    [beta] = [own.values["beta"] for own in model.findings_.steps if own.name == "low_rank"]
    convex, scale = latent_graphical_lasso(np.corrcoef(TABLE.T), 0.05, beta), TABLE.std(axis=0)
    assert model.converged_
    assert model.n_factors_ == 2
    np.testing.assert_allclose(
        model.precision_ * np.outer(scale, scale), convex.estimate.sparse, atol=2e-3
    )


def test_the_strongest_edges_and_the_path_are_those_given_the_factors():
    assert count_edges(fitted(TABLE, n_factors=2, n_edges=25).graph_, CHAIN).f1 > 0.63
    graphs = GraphicalLasso(n_factors=2).path(TABLE, max_edges=20).graphs
    assert graphs[0].n_edges == 0
    assert count_edges(graphs[-1], CHAIN).f1 > 0.5


@pytest.mark.parametrize("parameters", [{}, {"alpha": 0.05}, {"criterion": "bic"}])
def test_the_score_is_the_likelihood_with_the_factors(parameters):
    model = fitted(TABLE[:400], n_factors=2, **parameters)
    whole = model.covariance_ + model.loadings_ @ model.loadings_.T
    density = multivariate_normal(TABLE[:400].mean(axis=0), whole).logpdf(TABLE[400:])
    assert model.score(TABLE[400:]) == pytest.approx(density.mean())


def test_a_covariance_or_missing_values_do_as_well():
    gappy = np.where(np.random.default_rng(0).random(TABLE.shape) < 0.03, np.nan, TABLE)
    for data in (Covariance(np.cov(TABLE.T), len(TABLE)), gappy):
        assert count_edges(fitted(data, n_factors=2).graph_, CHAIN).f1 > 0.9


def test_each_group_has_its_own_factors():
    x, labels = np.r_[TABLE, drawn(500, 1, 1)[0]], np.repeat(["b", "a"], [600, 500])
    model = JointGraphicalLasso(n_factors="auto", n_resamples=0).fit(x, labels)
    assert {label: own.shape[1] for label, own in model.loadings_.items()} == {"a": 1, "b": 2}
    assert count_edges(model.graph_, CHAIN).f1 > 0.92
    whole = model.covariances_["b"] + model.loadings_["b"] @ model.loadings_["b"].T
    density = multivariate_normal(TABLE.mean(axis=0), whole).logpdf(TABLE)
    assert model.score(TABLE, labels[:600]) == pytest.approx(density.mean())


@pytest.mark.parametrize("alpha", ["auto", 0.1])
def test_too_many_factors_are_refused(alpha):
    with pytest.raises(InputError, match=r"at most 12 hidden factors.*Lower `n_factors`"):
        fitted(TABLE, n_factors=13, alpha=alpha)


def test_curves_have_no_factors():
    curves = np.random.default_rng(0).normal(size=(40, 4, 12)).cumsum(axis=2)
    with pytest.raises(InputError, match="applies to tables"):
        JointGraphicalLasso(n_factors=1).fit(curves, np.arange(40) < 20)
