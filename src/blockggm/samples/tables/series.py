"""Rows that depend on the rows before them: time series, drifts, and runs from one subject."""

import numpy as np
import pandas as pd
from scipy import special

from blockggm.numerics.arrays import Floats
from blockggm.samples.tables.marginals import CHECK_LEVEL

_FEWEST_ROWS = 20
# Two series with this autocorrelation inflate the variance of their correlation by 5%.
_HARMLESS = 0.15
_MOST_LAGS = 8
_ROWS_PER_LAG = 25
_VARIABLES_FOR_LAGS = 200
# A trend with this share of each variable's variance correlates them by as much.
_HARMLESS_TREND = 0.02


def is_series(centred: Floats) -> bool:
    """Say whether the rows are autocorrelated in more than the one direction that sorting gives."""
    if len(centred) < _FEWEST_ROWS or not _is_autocorrelated(centred):
        return False
    unit = _unit(centred)
    key = int(np.abs(_autocorrelations(unit)).argmax())
    # The key of a sort is one variable, or shows in many. The others follow it along smooth curves.
    smooth = [_trends(len(unit), 3), _quantiles(len(unit))]
    keys = [unit[:, key], *([_slowest_component(unit)] if unit.shape[1] > 3 else [])]
    # A guess that is nearly the key would lend its wobble to the others, so try without it too.
    for explained in (smooth, smooth + keys):
        rest = _residuals(np.delete(unit, key, axis=1), np.column_stack(explained))
        # What the key explains almost whole, such as a total, leaves only the key's own wobble.
        if not _is_autocorrelated(rest[:, np.einsum("np,np->p", rest, rest) > 1e-4], n_smooth=6):
            return False
    return True


def is_drifting(values: Floats, centred: Floats) -> bool:
    """Say whether several variables follow a line down the rows, and not because of a sort."""
    n, p = centred.shape
    if n < _FEWEST_ROWS:
        return False
    line = _trends(n, 1)[:, 1]
    slopes = line @ centred / _lengths(centred)
    chance = special.betaincinv(0.5, n / 2 - 1, 1 - CHECK_LEVEL / p)
    if np.count_nonzero(slopes**2 > max(chance, _HARMLESS_TREND)) < 2:
        return False
    unit = _unit(centred)
    keys = np.column_stack([values, np.nansum(values, axis=1), unit.sum(axis=1)])
    steps = np.diff(keys, axis=0)
    if (~(steps < 0).any(axis=0) | ~(steps > 0).any(axis=0)).any():
        return False
    # Sorting by something that is not in the table leaves a quantile curve or a step instead.
    drift = unit @ slopes
    sums, before = drift.cumsum()[:-1], np.arange(1, n)
    as_step = (sums**2 * n / (before * (n - before))).max()
    as_sort = (drift @ _quantiles(n)) ** 2
    return bool((drift @ line) ** 2 > max(as_step, as_sort))


def innovations(centred: Floats, is_serial: bool) -> Floats:
    """Return what a trend and, in a series, its own past leave unexplained of each variable.

    The first rows have no past, and are not returned.
    """
    missing = np.isnan(centred)
    if missing.any():
        centred = pd.DataFrame(centred).ffill().bfill().to_numpy()
    detrended = _residuals(centred, _trends(len(centred), 2))
    lags = _count_lags(detrended) if is_serial else 0
    left = _unexplained(detrended, lags)
    left[missing[lags:]] = np.nan
    return left


def remaining_design_effect(left: Floats) -> float:
    """Return how much the likeness of nearby rows inflates the variance of a correlation.

    One filter cannot whiten rows whose dependence varies, as it does where a subject's run ends.
    The inflation is the sum of the squared correlations between a row and all others.
    """
    unit, n = _unit(np.nan_to_num(left)) * np.sqrt(len(left) / left.shape[1]), len(left)
    n_near = int(np.clip(n // _ROWS_PER_LAG, 1, 2 * _MOST_LAGS))
    near, far = (
        np.array([np.einsum("np,np->n", unit, np.roll(unit, lag, axis=0)) for lag in lags]) ** 2
        for lags in (range(1, n_near + 1), range(n // 2 - n_near, n // 2))
    )
    excess, error = 2 * n_near * (near.mean() - far.mean()), 2 * far.std() * np.sqrt(2 * n_near / n)
    return 1 + float(excess) if excess > max(2 * error, 2 * _HARMLESS**2) else 1.0


def _count_lags(detrended: Floats) -> int:
    """Return the order of autoregression with the least AIC, summed over the variables."""
    (n, p), most = detrended.shape, np.clip(len(detrended) // _ROWS_PER_LAG, 1, _MOST_LAGS)
    some = detrended[
        :, np.argsort(_autocorrelations(detrended))[:: -(p // _VARIABLES_FOR_LAGS + 1)]
    ]
    criteria = [
        2 * n * np.log(_lengths(_unexplained(some[most - lags :], lags))).mean() + 2 * lags
        for lags in range(1, most + 1)
    ]
    return 1 + int(np.argmin(criteria))


def _unexplained(series: Floats, lags: int) -> Floats:
    """Return the residuals of each variable's regression on its own last values."""
    windows = np.lib.stride_tricks.sliding_window_view(series, lags + 1, axis=0)
    moments = np.einsum("npa,npb->pab", windows, windows)
    slopes = np.linalg.pinv(moments[:, :-1, :-1], 1e-10, hermitian=True) @ moments[:, :-1, -1:]
    left: Floats = windows[..., -1] - np.einsum("npa,pa->np", windows[..., :-1], slopes[..., 0])
    return left


def _is_autocorrelated(centred: Floats, n_smooth: int = 1) -> bool:
    """Test the largest autocorrelation, and their mean. `n_smooth` curves were regressed out."""
    n, p = centred.shape
    if not p:
        return False
    correlations = _autocorrelations(centred) + n_smooth / n
    largest = -special.ndtri(CHECK_LEVEL / (2 * p)) / np.sqrt(n)
    if np.abs(correlations).max() > max(largest, _HARMLESS):
        return True
    if abs(correlations.mean()) < _HARMLESS:
        return False
    # Correlated variables count as fewer, as their products over distant rows show.
    unit = _unit(centred)
    distant = [np.einsum("np,np->n", unit, np.roll(unit, n // k, axis=0)) for k in (2, 3, 5)]
    error = np.sqrt(n * np.var(distant)) / p
    return bool(abs(correlations.mean()) > -special.ndtri(CHECK_LEVEL / 10) * error)


def _autocorrelations(centred: Floats) -> Floats:
    products: Floats = np.einsum("np,np->p", centred[1:], centred[:-1])
    return products / _lengths(centred) ** 2


def _slowest_component(unit: Floats) -> Floats:
    """Return the combination of the variables with the largest covariance with its own past."""
    scores: Floats = unit[:, np.abs(_autocorrelations(unit)).argmax()]
    for _ in range(10):
        scores = unit @ (np.convolve(scores, [1, 0, 1], "same") @ unit)
        scores /= np.linalg.norm(scores) + 1e-300
    return scores


def _trends(n: int, degree: int) -> Floats:
    """Return orthonormal polynomials in the row number."""
    return np.linalg.qr(np.vander(np.linspace(-1, 1, n), degree + 1, increasing=True))[0]


def _quantiles(n: int) -> Floats:
    quantiles: Floats = special.ndtri(np.arange(1, n + 1) / (n + 1))
    return quantiles / np.linalg.norm(quantiles)


def _residuals(values: Floats, regressors: Floats) -> Floats:
    return values - regressors @ (np.linalg.pinv(regressors, 1e-10) @ values)


def _lengths(values: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("np,np->p", values, values)) + 1e-150
    return lengths


def _unit(values: Floats) -> Floats:
    return values / _lengths(values)
