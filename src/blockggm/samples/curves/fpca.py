"""Functional principal components: one basis per variable, shared by all groups."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from blockggm.errors import InputError
from blockggm.numerics.arrays import Floats, Ints
from blockggm.samples.curves.bases import Basis, BasisKind
from blockggm.samples.curves.means import MeanCurves, fit_means
from blockggm.samples.curves.smoothing import (
    Smoother,
    choose_size,
    fit_smoother,
    given_size,
    is_complete,
    mean_squares,
    suits_least_squares,
)
from blockggm.samples.curves.spectrum import Spectrum, even_grid
from blockggm.samples.preparation import Settings

_EXPLAINED = 0.95
_MOST_COMPONENTS = 10
_SAMPLES_PER_COMPONENT = 5
# By whether the curves are complete. With gaps, each has its own system of equations.
_MOST_COSINES = {True: 1024, False: 128}


@dataclass(frozen=True)
class FunctionalBasis:
    """Each variable's leading eigenfunctions.

    Attributes
    ----------
    smoother : Smoother
        Its `basis` holds the L functions on which the curves were fitted.
    components : array of shape (p, L, M)
        The eigenfunctions' coefficients on those.
    explained : float
        The share of the data's variance, net of white noise, that they carry, averaged over
        variables. Off an even grid, all that the basis misses is taken for white noise.
    means : list of MeanCurves
        One per group.
    """

    smoother: Smoother
    components: Floats
    explained: float
    means: list[MeanCurves]

    def __call__(self, times: ArrayLike) -> Floats:
        """Evaluate the eigenfunctions at T times, as an array of shape (p, T, M)."""
        return self.smoother.basis(times) @ self.components

    def scores(self, curves: Floats, times: Floats, groups: Ints) -> Floats:
        """Return the (n, p, M) scores of new curves."""
        smoother = self.smoother
        centred = curves.copy()
        _drop_outside(smoother.basis, centred, times)
        _centre(centred, times, groups, self.means)
        if smoother.priors is None and not suits_least_squares(smoother.basis, centred, times):
            _, coefficients = fit_smoother(smoother.basis, centred, times)
        else:
            coefficients = smoother.coefficients(centred, times)
        return _project(coefficients, self.components)

    def reordered(self, order: Ints) -> "FunctionalBasis":
        """Return the basis for the variables `order`."""
        priors = None if self.smoother.priors is None else self.smoother.priors[order]
        smoother = replace(self.smoother, noise=self.smoother.noise[order], priors=priors)
        means = [replace(mean, values=mean.values[order]) for mean in self.means]
        return FunctionalBasis(smoother, self.components[order], self.explained, means)


def fit_fpca(
    curves: Floats, times: Floats, groups: Ints, settings: Settings
) -> tuple[FunctionalBasis, Floats]:
    """Return the basis and the (n, p, M) scores, which are NaN for a curve with no points.

    `curves` is often the largest array of a job, so it is centred in place.
    """
    domain = _common_domain(curves, times, groups, settings.basis)
    _drop_outside(domain, curves, times)
    members = [groups == group for group in range(groups.max() + 1)]
    means = [fit_means(curves[rows], _rows_of(times, rows), domain) for rows in members]
    _centre(curves, times, groups, means)
    grid = even_grid(times)
    spectrum = None if grid is None else Spectrum.of(curves)
    if settings.n_basis == "auto":
        least = 2 if settings.n_components == "auto" else settings.n_components
        basis = choose_size(domain, curves, times, least)
        if spectrum and grid is not None:
            basis = spectrum.widened(basis, grid, least, _MOST_COSINES[is_complete(curves, times)])
    else:
        basis = given_size(domain, settings.n_basis, curves.shape[2])
    smoother, coefficients = fit_smoother(basis, curves, times)
    if spectrum and basis.kind == "cosine" and smoother.priors is None:
        # So many functions may leave no residual to measure the noise by.
        smoother = replace(smoother, noise=spectrum.noise)

    # Every sample counts equally. Favouring a small group would fit its noise, and fake a change.
    variances, directions = _principal_axes(np.nan_to_num(coefficients) / np.sqrt(len(curves)))
    if smoother.priors is None:
        design = basis(times[0, 0])
        leaked = np.trace(np.linalg.inv(design.T @ design)) / basis.size
        variances = (variances - leaked * smoother.noise[:, None]).clip(1e-12 * variances[:, :1])
    smoothed = variances.sum(axis=1)
    shares = (variances.cumsum(axis=1) / smoothed[:, None]).mean(axis=0)
    count = _count_components(settings, shares, int(np.bincount(groups).min()))
    # What the basis takes for noise may be a signal that it misses.
    signal = np.maximum(smoothed, mean_squares(curves) - spectrum.noise) if spectrum else smoothed
    explained = float(np.mean(variances[:, :count].sum(axis=1) / signal))
    fitted = FunctionalBasis(smoother, directions[..., :count], explained, means)
    return fitted, _project(coefficients, fitted.components)


def _common_domain(curves: Floats, times: Floats, groups: Ints, kind: BasisKind) -> Basis:
    """Span the times that every group covers: elsewhere a difference would be one of sampling."""
    if is_complete(curves, times):
        start, stop = times.min(), times.max()
    else:
        seen = np.where(np.isnan(curves), np.nan, times)
        spans = [seen[groups == group] for group in range(groups.max() + 1)]
        starts, stops = [np.nanmin(span) for span in spans], [np.nanmax(span) for span in spans]
        # Groups that merely sample the same interval at other points lose nothing.
        slack = 0.05 * (max(stops) - min(starts))
        start = min(starts) if np.ptp(starts) <= slack else max(starts)
        stop = max(stops) if np.ptp(stops) <= slack else min(stops)
    if not start < stop:
        raise InputError(
            "The curves have no stretch of time in common. Measure time from the start of each "
            "recording, and give each curve at least two different times."
        )
    return Basis(kind, 2, float(start), float(stop))


def _drop_outside(domain: Basis, curves: Floats, times: Floats) -> None:
    outside = (times < domain.start) | (times > domain.stop)
    if outside.any():
        np.copyto(curves, np.nan, where=outside)


def _rows_of(times: Floats, rows: ArrayLike) -> Floats:
    return times if len(times) == 1 else times[np.asarray(rows)]


def _centre(curves: Floats, times: Floats, groups: Ints, means: list[MeanCurves]) -> None:
    for group, mean in enumerate(means):
        rows = np.flatnonzero(groups == group)
        levels = mean.at(_rows_of(times, rows))
        for index, row in enumerate(rows):
            curves[row] -= levels[min(index, len(levels) - 1)]


def _principal_axes(coefficients: Floats) -> tuple[Floats, Floats]:
    """Return each variable's variances, falling, and their (p, L, ·) directions."""
    stacked = np.ascontiguousarray(coefficients.transpose(1, 0, 2))
    if stacked.shape[1] < stacked.shape[2] / 2:
        _, deviations, axes = np.linalg.svd(stacked, full_matrices=False)
        variances, directions = deviations**2, axes.mT
    else:
        variances, directions = (each[..., ::-1] for each in np.linalg.eigh(stacked.mT @ stacked))
    # Fix each eigenfunction's sign, which is otherwise at the mercy of rounding.
    leading = np.take_along_axis(directions, np.abs(directions).argmax(axis=1)[:, None], axis=1)
    return variances, directions * np.sign(leading)


def _count_components(settings: Settings, explained: Floats, smallest_group: int) -> int:
    if settings.n_components == "auto":
        affordable = min(_MOST_COMPONENTS, max(1, smallest_group // _SAMPLES_PER_COMPONENT))
        return min(int(np.argmax(explained >= _EXPLAINED)) + 1, affordable)
    most = min(len(explained), smallest_group - 1)
    if settings.n_components > most:
        raise InputError(
            f"`n_components` is {settings.n_components}, but it must be below the smallest group's "
            f"{smallest_group} samples and at most `n_basis`. Use at most {most}."
        )
    return settings.n_components


def _project(coefficients: Floats, components: Floats) -> Floats:
    return np.ascontiguousarray((coefficients.transpose(1, 0, 2) @ components).transpose(1, 0, 2))
