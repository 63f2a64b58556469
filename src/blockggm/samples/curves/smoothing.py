"""Fit each centred curve on a basis, whatever its time points and gaps.

Curves are arrays of shape (n, p, T) with NaN for gaps. Their times have shape (1, 1, T),
(n, 1, T) or (n, p, T).
"""

from dataclasses import dataclass, replace

import numpy as np

from blockggm.errors import InputError
from blockggm.numerics.arrays import Floats
from blockggm.progress import track
from blockggm.samples.curves.bases import Basis
from blockggm.samples.curves.posterior import evidence_of, normal_equations

_CURVES_FOR_TUNING = 240
_MOST_FUNCTIONS = 256
# With gaps every curve has its own system of equations.
_MOST_FUNCTIONS_WITH_GAPS = 64
_EM_STEPS = 3
# Larger gaps between points than this many basis functions' widths leave least squares unstable.
_WORST_CONDITION = 100.0


@dataclass(frozen=True)
class Smoother:
    """Turns curves into coefficients.

    Curves that share a good grid get least squares. Others get their expected coefficients under
    the variable's own covariance, `priors`: that bridges gaps with shapes the variable really
    takes, and falls back to the mean curve where there is no evidence.
    """

    basis: Basis
    noise: Floats  # each variable's measurement variance
    priors: Floats | None = None

    def coefficients(self, curves: Floats, times: Floats) -> Floats:
        """Return an array of shape (n, p, L), which is NaN for a curve with no points."""
        if self.priors is None:
            return curves @ np.linalg.pinv(self.basis(times[0, 0])).T
        coefficients = np.empty((*curves.shape[:2], self.basis.size))
        for j, prior in enumerate(self.priors):
            evidence = evidence_of(self.basis, curves[:, j], times_of(times, j))
            coefficients[:, j] = evidence.posterior(np.linalg.inv(prior), self.noise[j]).means
        coefficients[np.isnan(curves).all(axis=2)] = np.nan
        return coefficients


def times_of(times: Floats, variable: int) -> Floats:
    """Return one variable's times, of shape (1, T) or (n, T)."""
    return times[:, min(variable, times.shape[1] - 1)]


def is_complete(curves: Floats, times: Floats) -> bool:
    return times.shape[:2] == (1, 1) and not np.isnan(curves).any()


def suits_least_squares(basis: Basis, curves: Floats, times: Floats) -> bool:
    if not is_complete(curves, times) or basis.size > times.shape[2]:
        return False
    return bool(np.linalg.cond(basis(times[0, 0])) < _WORST_CONDITION)


def given_size(basis: Basis, size: int, n_times: int) -> Basis:
    most = max(n_times, _MOST_FUNCTIONS_WITH_GAPS)
    if size > most:
        raise InputError(
            f"`n_basis` is {size}, but the curves have {n_times} points. Use at most {most}."
        )
    return replace(basis, size=size)


def choose_size(basis: Basis, curves: Floats, times: Floats, least: int) -> Basis:
    """Return the smallest basis whose generalised cross-validation error is near the best."""
    n, p, _ = curves.shape
    chosen = np.unique(np.linspace(0, n * p - 1, _CURVES_FOR_TUNING).astype(int))
    variables, samples = np.divmod(chosen, n)
    scale = np.sqrt(mean_squares(curves))[variables, None]
    some = curves[samples, variables] / np.where(scale > 0, scale, 1)
    shared = times.shape[:2] == (1, 1)
    some_times = times[0] if shared else np.broadcast_to(times, curves.shape)[samples, variables]

    n_points = np.isfinite(some).sum(axis=1)
    limit = _MOST_FUNCTIONS if is_complete(curves, times) else _MOST_FUNCTIONS_WITH_GAPS
    typical = int(np.median(n_points[n_points > 0]))
    smallest = max(least, min(4, typical))
    largest = max(smallest, min(limit, int(0.8 * typical)))
    sizes = np.unique(np.geomspace(smallest, largest, 14).round().astype(int))
    bases = [replace(basis, size=int(size)) for size in sizes]
    errors = np.array([_cross_validation_error(each, some, some_times) for each in bases])
    return bases[int(np.argmax(errors <= 1.02 * errors.min() + 1e-6))]


def _cross_validation_error(basis: Basis, curves: Floats, times: Floats) -> float:
    n_points = np.isfinite(curves).sum()
    if len(times) == 1 and n_points == curves.size:
        design = basis(times[0])
        _, _, rank, _ = solution = np.linalg.lstsq(design, curves.T, rcond=1e-6)
        squares, spare = (
            ((curves.T - design @ solution[0]) ** 2).sum(),
            n_points - rank * len(curves),
        )
    else:
        squares, spare = _residuals(curves, *normal_equations(basis, curves, times))
    return float(squares * n_points / spare**2) if spare > 0.05 * n_points else np.inf


def _residuals(curves: Floats, grams: Floats, moments: Floats) -> tuple[float, float]:
    """Return the residual sum of squares of least squares, and its degrees of freedom."""
    size, ridge = moments.shape[1], 1e-6
    inverses = np.linalg.inv(grams + ridge * np.eye(size))
    explained = np.einsum("na,nab,nb->", moments, inverses, moments)
    used = size * len(grams) - ridge * np.einsum("naa->", inverses)
    return max(np.nansum(curves**2) - explained, 0.0), np.isfinite(curves).sum() - used


def fit_smoother(basis: Basis, curves: Floats, times: Floats) -> tuple[Smoother, Floats]:
    """Return the smoother that suits these curves, and their coefficients."""
    n, p, n_times = curves.shape
    if suits_least_squares(basis, curves, times):
        coefficients = Smoother(basis, np.zeros(p)).coefficients(curves, times)
        design = basis(times[0, 0])
        explained = np.einsum("npa,npa->p", coefficients @ (design.T @ design), coefficients)
        left = np.einsum("npt,npt->p", curves, curves) - explained
        return Smoother(basis, left.clip(0) / (n * max(n_times - basis.size, 1))), coefficients
    priors, noise = np.empty((p, basis.size, basis.size)), np.empty(p)
    coefficients = np.empty((n, p, basis.size))
    for j in track(range(p), "Smoothing", p):
        priors[j], noise[j], coefficients[:, j] = _learn_prior(
            basis, curves[:, j], times_of(times, j)
        )
    coefficients[np.isnan(curves).all(axis=2)] = np.nan
    return Smoother(basis, noise, priors), coefficients


def _learn_prior(basis: Basis, curves: Floats, times: Floats) -> tuple[Floats, float, Floats]:
    """Estimate one variable's covariance and noise by EM, starting from a roughness penalty."""
    evidence = evidence_of(basis, curves, times)
    n_points, total = np.isfinite(curves).sum(), np.nansum(curves**2)
    variance = total / n_points
    # A process whose values stay correlated over about a tenth of the interval.
    prior = np.linalg.inv(np.eye(basis.size) + 0.01 * basis.roughness)
    prior *= variance / prior.trace()
    noise = 0.1 * variance
    for _ in range(_EM_STEPS):
        precision = np.linalg.inv(prior)
        means, spread, squares = evidence.posterior(precision, noise)
        used = means.size - np.vdot(precision, spread)
        noise = max(squares / max(n_points - used, 1.0), 1e-6 * variance)
        prior = (means.T @ means + (spread + spread.T) / 2) / len(curves)
    return prior, noise, evidence.posterior(np.linalg.inv(prior), noise).means


def mean_squares(curves: Floats) -> Floats:
    squares: Floats = np.einsum("npt,npt->p", curves, curves) / curves[:, 0].size
    return np.nanmean(curves**2, axis=(0, 2)) if np.isnan(squares).any() else squares
