import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from blockggm import Curves, InputError
from blockggm.samples.curves.bases import Basis
from blockggm.samples.curves.fpca import fit_fpca
from blockggm.samples.curves.ongoing import is_ongoing, second_moments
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


@given(st.sampled_from(["bspline", "fourier", "cosine"]), st.integers(2, 30))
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


def rhythms(n_slow=0):
    """Waves of 24 to 26 Hz sampled at 64 Hz, and maybe slower and larger ones."""
    rng, times = np.random.default_rng(0), np.arange(64) / 64
    hertz = np.array([24, 25, 26, *range(1, n_slow + 1)])[:, None]
    waves = np.vstack([f(2 * np.pi * hertz * times) for f in (np.sin, np.cos)])
    weights = rng.normal(size=(120, 3, len(waves))) * np.tile(np.where(hertz > 9, 1, 1.5).T, 2)
    return weights, weights @ waves + rng.normal(0, 0.5, (120, 3, 64)), times[None, None]


@pytest.mark.parametrize(("n_slow", "gaps"), [(0, 0), (1, 0), (0, 0.05)])
def test_a_rhythm_near_the_highest_frequency_is_held(n_slow, gaps):
    weights, curves, times = rhythms(n_slow)
    curves[np.random.default_rng(1).random(curves.shape) < gaps] = np.nan
    fitted, scores = fit(curves, times)
    assert scores.shape[2] == weights.shape[2]
    assert explained_share(scores[:, 0], weights[:, 0]).min() > 0.95
    assert fitted.explained > 0.93


def test_the_stated_share_counts_what_the_basis_misses_but_not_white_noise():
    _, curves, times = rhythms(n_slow=1)
    assert fit(curves, times, n_basis=10)[0].explained == pytest.approx(4.5 / 10.5, abs=0.05)
    assert fit(draw(noise=3)[1], n_components=1)[0].explained == pytest.approx(9 / 14, abs=0.06)


def test_series_are_ongoing_and_time_locked_curves_are_not():
    rng = np.random.default_rng(0)
    white = rng.normal(size=(30, 5, 200))
    series, baselines = lfilter([1], [1, -0.7], white), 50 * rng.normal(size=(30, 5, 1))
    padded = np.where(np.arange(200) < rng.integers(120, 201, (30, 1, 1)), series, np.nan)
    evoked = 3 * np.exp(-((np.arange(200) - 60) ** 2) / 100)
    for values in (white, series, series[:4], series + baselines, 1e-12 * series, padded):
        assert is_ongoing(Curves(values))
    few = draw(noise=5)[1], draw(n=6)[1], rhythms(1)[1], white + baselines, white.cumsum(axis=2)
    for values in (*few, series + evoked, series[..., :30]):
        assert not is_ongoing(Curves(values))
    assert not is_ongoing(Curves(series, times=np.sort(rng.random(200))))


def test_the_effective_rank_is_that_of_the_truth_whatever_the_noise():
    rng = np.random.default_rng(0)
    shapes = np.sqrt(2) * np.cos(np.pi * np.arange(1, 13)[:, None] * (np.arange(100) + 0.5) / 100)
    for noise in (0, 4):
        values = rng.normal(size=(20, 40, 12)) @ shapes + noise * rng.normal(size=(20, 40, 100))
        moments = second_moments(values)
        assert moments.trace**2 / moments.square == pytest.approx(12, rel=0.1)


def test_resting_scans_are_ongoing_and_evoked_eeg_is_not(real_data):
    scans = np.load(real_data / "fmri" / "adhd200.npz")
    series = np.split(scans["series"], scans["lengths"].cumsum()[:-1])
    assert is_ongoing(Curves([own[:70].T for own in series[::5]]))
    for name in ("subjects114", "subjects114_alpha", "subjects20_256hz"):
        assert not is_ongoing(Curves(np.load(real_data / "eeg" / f"{name}.npz")["X"]))
