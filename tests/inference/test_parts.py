"""The pieces of the edge tests, against direct calculations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import chain
from scipy import stats

from blockggm.inference import likelihood, regressions
from blockggm.inference.fdr import discoveries, q_values
from blockggm.inference.prior import Prior
from blockggm.inference.regressions import Lists, Regressor
from blockggm.inference.screening import likeliest_pairs
from blockggm.numerics import tiles
from blockggm.numerics.arrays import adjacency_of, block_norms
from blockggm.samples.design import Design
from blockggm.samples.scores import Scores


def scores_of(values, size=1):
    return Scores(values - values.mean(axis=0), size, Design.of(len(values)))


@given(st.integers(0, 10**6))
def test_q_values_are_scipys(seed):
    p_values = np.random.default_rng(seed).random(40) ** 4
    expected = stats.false_discovery_control(np.r_[p_values, np.ones(60)])[:40]
    np.testing.assert_allclose(q_values(p_values, 0.01), expected)
    np.testing.assert_array_equal(discoveries(p_values, 0.01, 0.1), expected <= 0.1)


@pytest.mark.parametrize(("size", "most_dense"), [(1, 1000), (1, 0), (3, 1000), (3, 0)])
def test_regressions_are_least_squares(size, most_dense, monkeypatch):
    monkeypatch.setattr(regressions, "_MOST_DENSE", most_dense)
    sample = scores_of(chain(np.random.default_rng(0), 20, 45 * size), size)
    blocks = sample.values.reshape(20, 45, size)

    def residuals(target, others):
        design = blocks[:, others].reshape(20, -1)
        return blocks[:, target] - design @ np.linalg.lstsq(design, blocks[:, target])[0]

    lists = (Lists.counted([2], np.array(own)) for own in ([3, 5], [5, 9]))
    fitted = Regressor(sample).regress(np.array([[4]]), *lists)
    given_both = residuals(4, [3, 5])
    np.testing.assert_allclose(sample.values @ fitted.filters().T, given_both, atol=1e-6)
    explained = fitted.effects.mT @ np.linalg.solve(fitted.spreads, fitted.effects)
    for sign, own, others in zip((1, -1), explained, ([3], [3, 5, 9]), strict=True):
        expected = residuals(4, others).T @ residuals(4, others) / 20
        np.testing.assert_allclose(fitted.residual_covariances[0] + sign * own, expected, atol=1e-6)


@pytest.mark.parametrize("n", [30, 200])
def test_screening_keeps_each_variables_largest_correlations(n, monkeypatch):
    monkeypatch.setattr(tiles, "_ENTRIES", 1)
    monkeypatch.setattr(tiles, "_LEAST_HEIGHT", 16)
    sample = scores_of(np.random.default_rng(0).normal(size=(n, 150)))
    nothing, known = np.zeros((0, 2), int), adjacency_of(np.arange(150).reshape(-1, 2), 150)
    fitted = Regressor(sample).regress(
        np.arange(150)[:, None], Lists.of(adjacency_of(nothing, 150))
    )
    found = likeliest_pairs([(sample, fitted, 1)], Lists.of(known), Prior(150), 0)
    sizes = abs(np.corrcoef(sample.values.T)) * (1 - np.eye(150) - known.toarray())
    assert set(map(tuple, found)) == {(j, l) for j in range(150) for l in sizes[j].argsort()[-6:]}


@pytest.mark.parametrize(("n", "size"), [(200, 1), (25, 1), (60, 2)])
def test_the_refit_meets_the_likelihood_equations(n, size, monkeypatch):
    monkeypatch.setattr(likelihood, "_BATCH", 8)
    rng = np.random.default_rng(0)
    sample = scores_of(chain(rng, n, 40 * size) + rng.normal(size=(n, 1)), size)
    pairs = np.argwhere(np.triu(rng.random((40, 40)) < 0.06, 1))
    solution = likelihood.refitted_precision(sample, pairs, 1e-12)
    precision, free = (
        solution.estimate.toarray(),
        adjacency_of(pairs, 40).toarray() + np.eye(40) > 0,
    )
    assert solution.converged
    np.testing.assert_array_equal(block_norms(precision, size) > 0, free)
    assert block_norms(np.linalg.inv(precision) - sample.covariance, size)[free].max() < 1e-4


def test_a_huge_component_gets_a_positive_definite_estimate_near_the_likeliest(monkeypatch):
    sample = scores_of(chain(np.random.default_rng(0), 500, 60, 0.8))
    pairs = np.arange(59)[:, None] + [0, 1]
    exact = likelihood.refitted_precision(sample, pairs, 1e-10).estimate.toarray()
    monkeypatch.setattr(likelihood, "MOST_CONNECTED", 50)
    local = likelihood.refitted_precision(sample, pairs, 1e-10).estimate.toarray()
    assert np.linalg.eigvalsh(local)[0] > 0
    assert 0 < np.linalg.norm(local - exact) < 0.05 * np.linalg.norm(exact)
