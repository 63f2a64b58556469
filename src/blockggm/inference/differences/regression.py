"""Regress numbers that each sample has on the design: the general linear model."""

from typing import NamedTuple

import numpy as np
from scipy import special

from blockggm.inference.edges import Z_95
from blockggm.numerics.arrays import Floats
from blockggm.samples.contrasts import Contrasts
from blockggm.samples.covariates import centred_basis
from blockggm.samples.information import unit_sums


class Effects(NamedTuple):
    """The change from the first group to the second, the slope, or the range over more groups."""

    estimates: Floats
    margins: Floats

    @classmethod
    def of(cls, estimates: Floats, influence: Floats, contrasts: Contrasts) -> "Effects":
        """Combine the contrasts' (k, K) estimates, whose errors sum their (k, K, units) shares."""
        weights = np.ones(estimates.shape)
        if len(estimates) > 1:
            # A group's distance from the rest, times the rest's share, is that from the mean.
            rests, places = 1 - contrasts.targets.mean(axis=0)[:, None], np.arange(len(estimates))
            levels = rests * estimates
            highest, lowest = (
                places[:, None] == own for own in (levels.argmax(0), levels.argmin(0))
            )
            weights = rests * highest - rests * lowest
        shares = np.einsum("ck,cku->ku", weights, influence)
        return cls((weights * estimates).sum(axis=0), Z_95 * np.linalg.norm(shares, axis=1))

    @property
    def columns(self) -> dict[str, Floats]:
        weights, margins = self
        return {"weight": weights, "lower": weights - margins, "upper": weights + margins}


class LinearModel:
    """Variances are sandwich estimates over subjects."""

    def __init__(self, contrasts: Contrasts) -> None:
        self._contrasts, targets = contrasts, contrasts.residuals(contrasts.targets)
        self._sums, self._basis = unit_sums(contrasts.design.subjects), centred_basis(targets)
        self._weights = targets.T / (targets**2).sum(axis=0)[:, None]
        constant = np.full(len(targets), len(targets) ** -0.5)
        self._whole = np.column_stack([self._basis, contrasts.nuisance, constant])
        leverages = self._by_unit((self._whole**2).sum(axis=1))
        self._inflations = np.maximum(1 - leverages, 0.1) ** -0.5
        # Satterthwaite's: a small group's variance is known only as well as its size allows.
        shares = self._by_unit((self._basis**2).sum(axis=1))
        spare = max(len(leverages) - leverages.sum(), 1)
        self._freedom = max(shares.sum() ** 2 / (shares @ shares) * spare / len(shares), 1)

    def _by_unit(self, rows: Floats) -> Floats:
        return rows if self._sums is None else self._sums @ rows

    def _influence(self, weights: Floats, residuals: Floats) -> Floats:
        shares = [self._by_unit(own[:, None] * residuals).T * self._inflations for own in weights]
        return np.array(shares)

    def effects(self, values: Floats) -> Effects:
        influence = self._influence(self._weights, values - self._whole @ (self._whole.T @ values))
        return Effects.of(self._weights @ values, influence, self._contrasts)

    def f_ratios(self, values: Floats, is_skewed: bool = False) -> Floats:
        """Test each of K variables of (n, K, parts) values, with its parts together."""
        (n, width, parts), count = values.shape, self._basis.shape[1]
        flat, whole = values.reshape(n, width * parts), self._whole.astype(values.dtype)
        slopes = whole.T @ flat
        residuals = whole @ slopes
        residuals -= flat
        if self._sums is None:
            squares, shares = np.square(residuals, out=residuals), (self._basis**2).sum(axis=1)
            noise = (shares * self._inflations**2).astype(values.dtype) @ squares
        else:
            noise = (self._influence(self._basis.T, residuals) ** 2).sum(axis=(0, 2))
            squares = np.square(residuals, out=residuals)
        if is_skewed:  # A small group with a low mean then also seems to vary little.
            noise = np.maximum(noise, count * squares.sum(axis=0) / max(n - whole.shape[1], 1))
        signal = (slopes[:count] ** 2).sum(axis=0)
        signal, noise = (own.reshape(width, parts).sum(axis=1) for own in (signal, noise))
        ratios: Floats = signal / (noise + 1e-20)
        return ratios

    def freedoms(self, parts: int) -> tuple[int, float]:
        return self._basis.shape[1] * parts, self._freedom

    def p_values(self, values: Floats, is_skewed: bool = False) -> Floats:
        ratios = self.f_ratios(values, is_skewed).astype(float)
        tails: Floats = special.fdtrc(*self.freedoms(values.shape[2]), ratios)
        return tails
