"""The amplitudes that curves must lose before they can share a basis."""

from typing import NamedTuple

import numpy as np

from blockggm.numerics.arrays import Floats, Ints
from blockggm.samples.covariates import adjusted
from blockggm.samples.design import Design
from blockggm.samples.information import elliptical_kurtosis

_MOST_TIMES = 24
_STEPS = 8
# Gains that spread by about 15% give this kurtosis.
_CLEAR_KURTOSIS = 1.1


class Gains(NamedTuple):
    """Of shapes (n_groups, p) and (n,), each with a geometric mean of 1."""

    of_groups: Floats
    of_samples: Floats | None

    def of_curves(self, groups: Ints) -> Floats:
        own = 1 if self.of_samples is None else self.of_samples[:, None]
        return self.of_groups[groups] * own


def fitted_gains(curves: Floats, design: Design, shares_times: bool) -> Gains:
    """Samples get gains of their own only if all their variables clearly swell together."""
    some = curves[..., :: -(-curves.shape[2] // _MOST_TIMES)]
    members = [np.flatnonzero(design.groups == group) for group in range(design.n_groups)]
    own, deviations = np.empty(len(curves)), np.empty(some.shape)
    for rows in members:
        own[rows], deviations[rows] = _sample_gains(some[rows], design.take(rows), shares_times)
    flat = deviations.reshape(len(curves), -1)
    is_clear = elliptical_kurtosis(flat, some.shape[2]) > _CLEAR_KURTOSIS
    own = own if is_clear else np.ones(len(curves))
    logs = np.log([_spread(curves[rows] / own[rows, None, None], shares_times) for rows in members])
    return Gains(np.exp(logs - logs.mean(axis=0)), own if is_clear else None)


def _means(values: Floats, observed: Floats, shares_times: bool) -> Floats:
    axes = (0,) if shares_times else (0, 2)
    means: Floats = values.sum(axes, keepdims=True) / observed.sum(axes, keepdims=True).clip(1)
    return means


def _spread(curves: Floats, shares_times: bool) -> Floats:
    """Return each variable's standard deviation. This overwrites the curves."""
    observed = ~np.isnan(curves)
    curves[~observed] = 0
    curves -= _means(curves, observed, shares_times)
    curves *= observed
    spread: Floats = np.sqrt(np.einsum("npt,npt->p", curves, curves) / observed.sum(axis=(0, 2)))
    return np.maximum(spread, 1e-150)


def _sample_gains(curves: Floats, design: Design, shares_times: bool) -> tuple[Floats, Floats]:
    """Maximise the likelihood of gain × (mean + white noise). Also return gain × noise."""
    observed, values = ~np.isnan(curves), np.nan_to_num(curves)
    squares, counts = np.einsum("npt,npt->np", values, values), observed.sum(axis=2)
    gains = np.ones(len(curves))
    for _ in range(_STEPS):
        scaled = values / gains[:, None, None]
        means = _means(scaled, observed, shares_times)
        noise = (scaled - means) * observed
        if design.covariates:
            flat = adjusted(noise.reshape(len(noise), -1), design.covariates, 0 * design.groups)
            noise[:] = flat.reshape(noise.shape) * observed
            means = scaled - noise
        variances = np.einsum("npt,npt->p", noise, noise) / counts.sum(axis=0).clip(1)
        precisions = 1 / (variances + 1e-12 * squares.mean(axis=0) + 1e-300)
        energy, along = squares @ precisions, (values * means).sum(axis=2) @ precisions
        root = np.sqrt(along**2 + 4 * energy * counts.sum(axis=1))
        gains = np.divide(2 * energy, along + root, out=np.ones(len(gains)), where=energy > 0)
        gains /= np.exp(np.log(gains).mean())
    return gains, noise * gains[:, None, None] * np.sqrt(precisions)[:, None]
