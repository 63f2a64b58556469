"""Bases of functions on an interval, orthonormal in L² once the interval is scaled to [0, 1]."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from blockggm.numerics.arrays import Floats

BasisKind: TypeAlias = Literal["bspline", "fourier"]


@dataclass(frozen=True)
class Basis:
    """`size` cubic B-splines on even knots, or the first `size` Fourier functions or cosines.

    Only the cosines stay well conditioned on an even grid up to its highest frequency.
    """

    kind: BasisKind | Literal["cosine"]
    size: int
    start: float
    stop: float

    def __call__(self, times: ArrayLike) -> Floats:
        """Evaluate every function, along a new last axis. Times outside the interval give 0."""
        position = (np.asarray(times, dtype=float) - self.start) / (self.stop - self.start)
        inside = (position >= 0) & (position <= 1)
        position = np.where(inside, position, 0)
        if self.kind == "bspline":
            values = self._splines(position, self._orthonormaliser)
        else:
            values = self._waves(position)
        values[~inside] = 0
        return values

    @cached_property
    def roughness(self) -> Floats:
        """The matrix of ∫ f′ g′ over pairs of basis functions."""
        if self.kind != "bspline":
            return np.diag((2 * np.pi * self._frequencies) ** 2)
        return self._spline_products(self._orthonormaliser, derivative=1)

    @property
    def _frequencies(self) -> Floats:
        halves = np.arange(self.size) / 2
        return np.ceil(halves) if self.kind == "fourier" else halves

    def _waves(self, position: Floats) -> Floats:
        angles = 2 * np.pi * position[..., None] * self._frequencies
        sines = np.arange(self.size) % 2 * (self.kind == "fourier")
        waves: Floats = np.sqrt(2) * np.cos(angles - sines * np.pi / 2)
        waves[..., 0] = 1
        return waves

    @property
    def _degree(self) -> int:
        return min(3, self.size - 1)

    @property
    def _breaks(self) -> Floats:
        return np.linspace(0, 1, self.size - self._degree + 1)

    def _splines(self, position: Floats, mixing: Floats, derivative: int = 0) -> Floats:
        from scipy.interpolate import BSpline

        knots = np.pad(self._breaks, self._degree, mode="edge")
        values: Floats = BSpline(knots, mixing, self._degree)(position, nu=derivative)
        return values

    def _spline_products(self, mixing: Floats, derivative: int) -> Floats:
        # Four Gauss points between knots integrate a product of cubics exactly.
        nodes, weights = np.polynomial.legendre.leggauss(4)
        width = self._breaks[1]
        points = self._breaks[:-1, None] + width * (nodes + 1) / 2
        values = self._splines(points, mixing, derivative) * np.sqrt(weights * width / 2)[:, None]
        flat = values.reshape(-1, self.size)
        products: Floats = flat.T @ flat
        return products

    @cached_property
    def _orthonormaliser(self) -> Floats:
        gram = self._spline_products(np.eye(self.size), derivative=0)
        return np.linalg.inv(np.linalg.cholesky(gram)).T
