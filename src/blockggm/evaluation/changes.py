"""Two groups of curves whose networks differ: Models 1 to 4 of the FuDGE paper, as described."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from blockggm.data import Curves
from blockggm.errors import InputError
from blockggm.numerics.arrays import Floats, Ints, Mask, as_blocks

_M = 5
_TIMES = np.arange(1, 201) / 200
_NOISE = 0.5


@dataclass(frozen=True)
class TwoGroups:
    """Curves with labels 0 and 1, and a p × p mask of the pairs whose connection differs."""

    curves: Curves
    labels: Ints
    changed: Mask


def simulate_changes(
    model: int, n_variables: int = 30, n_samples: int | tuple[int, int] = 100, seed: int = 0
) -> TwoGroups:
    """Draw a model's two precision matrices, then `n_samples` sets of curves from each.

    >>> simulate_changes(model=2, n_variables=10, n_samples=20).curves
    Curves(40 samples, 10 variables, 200 times)
    """
    rng = np.random.default_rng(seed)
    precision_x, precision_y, changed = model_precisions(model, n_variables, rng)
    curves, labels = draw_curves(precision_x, precision_y, n_samples, rng, fourier=model == 4)
    return TwoGroups(curves, labels, changed)


def model_precisions(
    model: int, n_variables: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Mask]:
    """Return Ω_X, Ω_Y and the mask of changed pairs."""
    builders = {1: _hubs, 2: _band, 3: _dense, 4: _band_of_waves}
    if model not in builders or n_variables < 8:
        raise InputError("Choose model 1, 2, 3 or 4, with at least 8 variables.")
    # The paper has 1/2, 1/3, 1/4 and 1/5 for 30, 60, 90 and 120 variables.
    strength = 1 / (1 + max(n_variables, 30) / 30)
    weights, changes = builders[model](n_variables, strength, rng)
    precision_x = np.kron(weights + weights.T + np.eye(n_variables), np.eye(_M))
    precision_y = precision_x.copy()
    changed = np.zeros((n_variables, n_variables), bool)
    for (j, l), block in changes.items():
        as_blocks(precision_y, _M)[j, :, l] += block
        as_blocks(precision_y, _M)[l, :, j] += block.T
        changed[j, l] = changed[l, j] = True
    lowest = min(np.linalg.eigvalsh(precision)[0] for precision in (precision_x, precision_y))
    shift = (0.05 - lowest if lowest <= 0 else 0) * np.eye(len(precision_x))
    return precision_x + shift, precision_y + shift, changed


def draw_curves(
    precision_x: Floats,
    precision_y: Floats,
    n_samples: int | tuple[int, int],
    rng: np.random.Generator,
    fourier: bool = False,
) -> tuple[Curves, Ints]:
    """Draw noisy curves at 200 times from five coefficients per variable."""
    sizes = (n_samples, n_samples) if isinstance(n_samples, int) else n_samples
    groups = zip((precision_x, precision_y), sizes, strict=True)
    coefficients = np.vstack([draw_gaussian(precision, n, rng) for precision, n in groups])
    values = coefficients.reshape(sum(sizes), -1, _M) @ (_waves() if fourier else _bumps())
    values += _NOISE * rng.standard_normal(values.shape, np.float32)
    return Curves(values, times=_TIMES), np.repeat([0, 1], sizes)


def draw_gaussian(precision: Floats, n_samples: int, rng: np.random.Generator) -> Floats:
    """Draw rows from N(0, precision⁻¹)."""
    white = rng.standard_normal((len(precision), n_samples))
    columns: Floats = linalg.solve_triangular(linalg.cholesky(precision), white)
    return columns.T


def _bumps() -> Floats:
    offsets = _TIMES - (np.arange(_M)[:, None] + 0.5) / _M
    return np.where(np.abs(offsets) < 0.1, 1 + np.cos(10 * np.pi * offsets), 0)


def _waves() -> Floats:
    angles = 2 * np.pi * _TIMES
    waves = [np.sin(angles), np.cos(angles), np.sin(2 * angles), np.cos(2 * angles)]
    return np.vstack([np.ones_like(_TIMES), np.sqrt(2) * np.array(waves)])


_Changes = dict[tuple[int, int], Floats]


def _corners(value: float, gap: int) -> Floats:
    corners: Floats = value * (np.abs(np.subtract.outer(np.arange(_M), np.arange(_M))) > gap)
    return corners


def _either_sign(rng: np.random.Generator, count: int) -> Floats:
    values: Floats = rng.uniform(0.2, 0.5, count) * rng.choice([-1.0, 1.0], count)
    return values


def _hubs(p: int, strength: float, rng: np.random.Generator) -> tuple[Floats, _Changes]:
    # Expected degrees proportional to 1 / rank follow a power law with exponent 2.
    popularity = 1 / rng.permutation(np.arange(1, p + 1))
    rows, columns = np.triu_indices(p, 1)
    odds = popularity[rows] * popularity[columns]
    edges = rng.choice(len(rows), p * (p - 1) // 10, replace=False, p=odds / odds.sum())
    weights = np.zeros((p, p))
    weights[rows[edges], columns[edges]] = strength * _either_sign(rng, len(edges))
    magnitudes = np.abs(weights + weights.T)
    degrees = (magnitudes > 0).sum(axis=1)
    pairs = {
        (int(min(hub, other)), int(max(hub, other)))
        for hub in np.argsort(-degrees)[:2]
        for other in np.argsort(-magnitudes[hub])[: max(1, round(0.2 * degrees[hub]))]
    }
    sizes = strength * _either_sign(rng, len(pairs))
    return weights, {
        pair: _corners(size, 2) for pair, size in zip(sorted(pairs), sizes, strict=True)
    }


def _band(p: int, strength: float, rng: np.random.Generator) -> tuple[Floats, _Changes]:
    weights = 0.6 * np.eye(p, k=1) + 0.4 * np.eye(p, k=2)
    return weights, {(j, j + 3): _corners(0.2 * strength, 1) for j in range(4)}


def _dense(p: int, strength: float, rng: np.random.Generator) -> tuple[Floats, _Changes]:
    weights = 0.1 * np.triu(rng.random((p, p)) < 0.8, 1)
    absent = rng.permutation(np.argwhere(np.triu(weights == 0, 1)))
    count = 2 + max(1, p // 30)
    return weights, {(j, l): _corners(0.8 * strength, 1) for j, l in absent[:count]}


def _band_of_waves(p: int, strength: float, rng: np.random.Generator) -> tuple[Floats, _Changes]:
    weights = 0.4 * np.eye(p, k=1) + 0.2 * np.eye(p, k=2)
    return weights, {(j, j + 3): rng.uniform(0.6, 1) * strength * np.eye(_M) for j in range(4)}
