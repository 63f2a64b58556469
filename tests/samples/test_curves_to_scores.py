import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blockggm import InputError
from blockggm.samples.curves.bases import Basis
from blockggm.samples.curves.fpca import fit_fpca
from blockggm.samples.preparation import Settings

TIMES = np.linspace(0, 1, 80)
SHAPES = np.sqrt(2) * np.sin(2 * np.pi * np.array([1, 2, 9])[:, None] * TIMES)
GRID = TIMES[None, None]


def draw(n=100, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(n, 3, 3)) * [3, 2, 1]
    return weights, weights @ SHAPES + noise * rng.normal(size=(n, 3, 80))


def fit(curves, times=GRID, **settings):
    return fit_fpca(curves.copy(), times, np.arange(len(curves)) % 2, Settings(**settings))


def explained_share(scores, weights):
    design = np.column_stack([scores, np.arange(len(scores)) % 2, np.ones(len(scores))])
    return 1 - np.linalg.lstsq(design, weights)[1] / len(weights) / weights.var(axis=0)


@given(st.sampled_from(["bspline", "fourier"]), st.integers(2, 30))
def test_bases_are_orthonormal_and_know_their_roughness(kind, size):
    basis = Basis(kind, size, 2.0, 5.0)
    values = basis(2 + 3 * (np.arange(6000) + 0.5) / 6000)
    slopes = np.gradient(values, 1 / 6000, axis=0, edge_order=2)
    np.testing.assert_allclose(values.T @ values / 6000, np.eye(size), atol=1e-3)
    np.testing.assert_allclose(
        slopes.T @ slopes / 6000, basis.roughness, atol=2e-3 * basis.roughness.max()
    )


@pytest.mark.parametrize("basis", ["bspline", "fourier"])
def test_finds_the_components_however_fast_they_oscillate(basis):
    weights, curves = draw()
    fitted, scores = fit(curves, basis=basis)
    assert scores.shape == (100, 3, 3)
    assert fitted.smoother.basis.size >= 18
    assert explained_share(scores[:, 0], weights[:, 0]).min() > 0.99
    np.testing.assert_allclose(scores[:, 0].std(axis=0), weights[:, 0].std(axis=0), rtol=0.05)
    np.testing.assert_allclose(fitted.smoother.noise, 0.01, rtol=0.3)


def test_noise_is_not_taken_for_components():
    assert fit(draw(noise=2)[1])[1].shape[2] in (2, 3)


def test_new_curves_get_the_same_scores():
    curves = draw()[1]
    fitted, scores = fit(curves)
    np.testing.assert_allclose(fitted.scores(curves[:10], GRID, np.arange(10) % 2), scores[:10])


def test_each_curve_may_have_its_own_times():
    rng, (weights, _) = np.random.default_rng(0), draw()
    times = rng.random((100, 3, 60))
    shapes = np.sqrt(2) * np.sin(2 * np.pi * np.array([1, 2, 9]) * times[..., None])
    _, scores = fit((shapes @ weights[..., None])[..., 0] + 5 * times, times)
    assert explained_share(scores[:, 0], weights[:, 0]).min() > 0.95


def test_a_curve_that_ends_early_is_not_extrapolated_wildly():
    curves = draw()[1]
    curves[:10, :, 6:] = np.nan
    curves[10, :, 1:] = np.nan
    _, scores = fit(curves)
    assert abs(scores[:11]).max() < abs(scores[11:]).max()


def test_a_grid_with_a_hole_is_stable():
    weights, curves = draw()
    kept = (TIMES < 0.3) | (TIMES > 0.7)
    _, scores = fit(curves[..., kept], GRID[..., kept], n_components=3)
    assert explained_share(scores[:, 0], weights[:, 0]).min() > 0.97


@pytest.mark.parametrize("n_times", [2, 3, 5])
def test_very_short_curves_work(n_times):
    curves = np.random.default_rng(0).normal(size=(40, 3, n_times))
    _, scores = fit(curves, GRID[..., :n_times])
    assert 1 <= scores.shape[2] <= n_times
    assert np.isfinite(scores).all()


def test_impossible_requests_are_explained():
    curves = draw(n=10)[1]
    with pytest.raises(InputError, match="at most 4"):
        fit(curves, n_components=6)
    with pytest.raises(InputError, match="at most 80"):
        fit(curves, n_basis=500)
    with pytest.raises(InputError, match="no stretch of time in common"):
        fit(curves, GRID + 2.0 * (np.arange(10) % 2)[:, None, None])
