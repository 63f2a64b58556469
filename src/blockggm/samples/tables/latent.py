"""The correlations of the continuous values behind items and counts.

A score is a function of a standard normal latent value, plus noise. With Hermite coefficients a
and b, two scores correlate by Σ aₖ bₖ ρᵏ when their latent values have ρ (Mehler's formula).
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy import sparse, special

from blockggm.numerics.arrays import Floats, Ints
from blockggm.samples.scores import Scores
from blockggm.steps import Step, step

MOST_VARIABLES = 1000
_TERMS = 24
_LARGEST = 0.98
_BISECTIONS = 16
_LEAST_EIGENVALUE = 0.05
# The z of a pair that counts as an edge, and the share of the edges that attenuation may add.
_CLEAR, _INDIRECT, _USUAL_FDR = 3.0, 0.02, 0.1


def uncorrected() -> list[Step]:
    """Say what follows where the latent correlations are out of reach."""
    return [step("attenuated"), step("indirect")]


def hermite_coefficients(scores: Floats) -> Floats:
    """Return (terms, p) coefficients of each standardised column, as a step function."""
    coefficients = np.empty((_TERMS, scores.shape[1]))
    for j, column in enumerate(scores.T):
        levels, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        thresholds = special.ndtri(counts.cumsum()[:-1] / counts.sum())
        jumps = np.diff(levels) * np.exp(-(thresholds**2) / 2) / np.sqrt(2 * np.pi)
        coefficients[:, j] = jumps @ np.polynomial.hermite_e.hermevander(thresholds, _TERMS - 1)
    norms = np.sqrt(special.factorial(np.arange(1, _TERMS + 1)))
    unit: Floats = coefficients / norms[:, None] / np.nanstd(scores, axis=0)
    return unit


def observed_correlations(latent: Floats, coefficients: Floats) -> Floats:
    observed = np.zeros(latent.shape)
    for own in coefficients[::-1]:
        observed += np.outer(own, own)
        observed *= latent
    np.fill_diagonal(observed, 1)
    return observed


def latent_correlations(observed: Floats, coefficients: Floats) -> Floats:
    """Invert `observed_correlations`, which rises in each entry. For items these are polychoric."""
    latent, reach = np.zeros(observed.shape), _LARGEST
    for _ in range(_BISECTIONS):
        reach /= 2
        latent += np.copysign(reach, observed - observed_correlations(latent, coefficients))
    np.fill_diagonal(latent, 1)
    return latent


@dataclass(frozen=True)
class Disattenuated(Scores):
    """Rows whose covariance is the latent one, and so is less certain than their number suggests.

    `noise` is the variance of each group's and variable's error of measurement, on this scale.
    """

    noise: Floats | None = None

    @cached_property
    def _plain(self) -> Scores:
        return Scores(**{each.name: getattr(self, each.name) for each in fields(Scores)})

    @cached_property
    def _least_inflation(self) -> float:
        assert self.noise is not None
        shares = self.noise / self.diagonal_blocks().ravel()
        return float(1 + np.quantile(shares, 0.25)) ** 2

    @cached_property
    def effective_sizes(self) -> Floats:
        return self._plain.effective_sizes / self._least_inflation

    def design_effects(self, filters: sparse.csr_array, pairs: Ints) -> Floats:
        assert self.noise is not None
        residual = (filters * (filters @ self.covariance)).sum(axis=1)
        errors = filters.power(2) @ self.noise.mean(axis=0) / np.maximum(residual, 1e-12)
        inflation: Floats = (1 + errors).reshape(-1, 2).prod(axis=1) / self._least_inflation
        return self._plain.design_effects(filters, pairs) * inflation

    def by_group(self) -> list[Scores]:
        return [self] if self.n_groups == 1 else self._noisy_groups

    @cached_property
    def _noisy_groups(self) -> list[Scores]:
        assert self.noise is not None
        groups = zip(self._plain.by_group(), self.noise, strict=True)
        return [_with_noise(group, own[None]) for group, own in groups]

    def of_variables(self, variables: Ints) -> Scores:
        assert self.noise is not None
        return _with_noise(self._plain.of_variables(variables), self.noise[:, variables])


def needed_correction(scores: Scores, coefficients: list[Floats]) -> float:
    """Return the least share of the attenuation to undo, so that it adds next to no edges.

    A noisy variable does not quite separate its neighbours. To first order they keep the product
    of their partial correlations with it, times its noise. Undoing that costs much power, so it
    is done only as far as these samples could mistake the remainder for edges.
    """
    observed, n = _correlations(scores)[0], scores.effective_sizes.sum()
    precision, p = _power(observed, -1), len(observed)
    scale = np.sqrt(precision.diagonal())
    partial = precision / np.outer(scale, scale) - np.eye(p)
    partial[np.abs(partial) * np.sqrt(max(n - p, 1)) < _CLEAR] = 0
    n_edges = max(np.count_nonzero(partial) / 2, 1)
    noise = (scale**2 * (1 - np.mean([own[0] ** 2 for own in coefficients], axis=0))).clip(0, 0.8)
    leaks = np.sqrt(n) * np.abs(partial * (noise / (1 - noise)) @ partial)[np.triu(partial == 0, 1)]
    leaks, bar = leaks[leaks > 0], -special.ndtri(min(_USUAL_FDR * n_edges / p**2, 0.25))
    for share in np.linspace(0, 1, 21):
        added = special.ndtr((1 - share) * leaks - bar) - special.ndtr(-bar)
        if added.sum() <= _INDIRECT * n_edges:
            break
    return float(share)


def disattenuated(scores: Scores, coefficients: list[Floats], share: float) -> Scores:
    """Move each group's correlations this share of the way to the latent ones."""
    maps, noise = [], []
    for group, own in zip(scores.by_group(), coefficients, strict=True):
        observed, scale = _correlations(group)
        latent = observed + share * (latent_correlations(observed, own) - observed)
        maps.append(_recolouring(observed, _definite(latent, observed), scale))
        noise.append(share * scale**2 * np.maximum(own[0] ** -2.0 - 1, 0))
    return _with_noise(mapped(scores, maps), np.array(noise))


def equally_attenuated(scores: Scores, coefficients: list[Floats]) -> Scores:
    """Map each group's rows so that equal latent correlations give them equal covariances.

    Unlike those of `disattenuated`, these rows vary as independent ones do, and can be permuted.
    """
    observed, scales = zip(*map(_correlations, scores.by_group()), strict=True)
    shares = scores.group_sizes / scores.n_samples
    latents = [latent_correlations(*each) for each in zip(observed, coefficients, strict=True)]
    information = [
        share * np.outer(own[0], own[0]) ** 2
        for share, own in zip(shares, coefficients, strict=True)
    ]
    common = np.average(latents, axis=0, weights=np.array(information))
    pooled = np.average(observed, axis=0, weights=shares)
    common = _definite(common, pooled)
    expected = [observed_correlations(common, own) for own in coefficients]
    return mapped(
        scores, [_recolouring(a, common, b) for a, b in zip(expected, scales, strict=True)]
    )


def mapped(scores: Scores, maps: list[Floats]) -> Scores:
    """Multiply each group's rows by its matrix."""
    values, omitted = scores.values.copy(), scores.imputation_covariance
    for group, own in enumerate(maps):
        rows = scores.design.groups == group
        values[rows] = values[rows] @ own
    if omitted is not None:
        omitted = np.array(maps).mT @ omitted @ np.array(maps)
    return replace(scores, values=values, imputation_covariance=omitted)


def _with_noise(scores: Scores, noise: Floats) -> Scores:
    return Disattenuated(
        **{each.name: getattr(scores, each.name) for each in fields(Scores)}, noise=noise
    )


def _correlations(group: Scores) -> tuple[Floats, Floats]:
    scale = np.sqrt(group.covariance.diagonal())
    return group.covariance / np.outer(scale, scale), scale


def _definite(latent: Floats, observed: Floats) -> Floats:
    """Raise the eigenvalues that sampling error has taken near zero, or below it."""
    spectrum, axes = np.linalg.eigh(latent)
    floor = _LEAST_EIGENVALUE * np.einsum("ja,ja->a", axes, observed @ axes).clip(1e-6)
    raised: Floats = axes * np.maximum(spectrum, floor) @ axes.T
    scale = np.sqrt(raised.diagonal())
    raised /= np.outer(scale, scale)
    return raised


def _recolouring(source: Floats, target: Floats, scale: Floats) -> Floats:
    """Return the map that takes rows from one correlation matrix to another, in their units."""
    recolouring: Floats = _power(source, -0.5) @ _power(target, 0.5) * scale / scale[:, None]
    return recolouring


def _power(matrix: Floats, exponent: float) -> Floats:
    spectrum, axes = np.linalg.eigh(matrix)
    power: Floats = axes * spectrum.clip(1e-8) ** exponent @ axes.T
    return power
