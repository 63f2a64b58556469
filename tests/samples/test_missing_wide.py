"""Scattered missing values in a table too wide for a dense matrix."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.signal import lfilter

from blockggm import GraphicalLasso, JointGraphicalLasso
from blockggm.samples.missing import expect_given
from blockggm.samples.missing_wide import expect_from_neighbours, expect_from_rows, is_scattered


def chain(rng, n, p, r=0.7):
    return lfilter([np.sqrt(1 - r * r)], [1, -r], rng.normal(size=(n, p)))


def with_gaps(rng, values, share=0.04):
    return np.where(rng.random(values.shape) < share, np.nan, values)


def test_the_step_agrees_with_the_dense_one():
    rng, groups = np.random.default_rng(0), np.arange(200) % 2
    values, missing = chain(rng, 200, 50), rng.random((200, 50)) < 0.03
    bands = [
        sparse.diags_array([r, 2.0, r], offsets=[-1, 0, 1], shape=(50, 50)) for r in (-0.8, 0.3)
    ]
    given = values, missing, groups, sparse.csr_array(sparse.block_diag(bands))
    exact, covariances, _ = expect_given(*given)
    expected, variances, _ = expect_from_neighbours(*given)

    np.testing.assert_allclose(expected, exact, atol=0.1)
    assert np.median(abs(expected - exact)[missing]) < 1e-12
    np.testing.assert_allclose(variances, np.einsum("qii->qi", covariances), rtol=0.2)


@pytest.mark.parametrize(("strength", "error"), [(0, 1), (2, 1 / 13)])
def test_the_first_guess_uses_common_factors_and_knows_its_own_error(strength, error):
    rng = np.random.default_rng(1)
    loadings = strength * rng.choice([-1, 1], (3, 2000))
    whole = rng.normal(size=(100, 3)) @ loadings + rng.normal(size=(100, 2000))
    gappy = with_gaps(rng, whole)
    means, missing = np.nanmean(gappy, axis=0), np.isnan(gappy)
    values, omitted = expect_from_rows(gappy - means, np.zeros(100, int))
    squares = (values + means - whole)[missing] ** 2

    assert squares.mean() < 1.2 * error * (1 + 3 * strength**2)
    assert 100 * omitted.sum() == pytest.approx(squares.sum(), rel=0.15)


def test_gaps_that_coincide_are_left_to_the_dense_algorithm():
    missing = np.random.default_rng(2).random((100, 2000)) < 0.03
    assert is_scattered(missing)
    missing[:3, :1000] = True
    assert not is_scattered(missing)


def test_a_network_keeps_its_weights_and_error_rate_without_a_dense_matrix():
    rng = np.random.default_rng(3)
    table = with_gaps(rng, np.c_[chain(rng, 150, 2100), rng.normal(size=(150, 3900))])
    tracemalloc.start()
    graph = GraphicalLasso(n_resamples=0).fit(table).graph_
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    links = graph.adjacency.diagonal(1)[:2099]

    assert peak < 8 * 6000**2
    assert links.mean() == pytest.approx(0.7 / 1.49, abs=0.015)
    assert 1 - np.count_nonzero(links) / graph.n_edges < 0.12


def test_groups_and_a_given_penalty_take_the_same_table():
    rng = np.random.default_rng(4)
    whole = np.hstack([chain(rng, 160, 20) for _ in range(80)])
    gappy = with_gaps(rng, whole, 0.01)
    joint = JointGraphicalLasso(n_resamples=1).fit(gappy, np.arange(160) % 2)
    assert np.count_nonzero(joint.graph_.adjacency.diagonal(1)) > 0.95 * 19 * 80
    first, second = (GraphicalLasso(0.4).fit(own).sparse_precision_ for own in (whole, gappy))
    assert abs(first - second).sum() < 0.03 * abs(first).sum()
