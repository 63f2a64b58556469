"""The unpenalised, symmetric D-trace estimate on a few blocks, with a test for each block."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from blockggm.numerics.arrays import (
    Floats,
    Ints,
    diagonal_blocks,
    score_indices,
    sparse_block_norms,
)
from blockggm.samples.sample import Sample

# A refit is a dense system in this many unknowns at most.
MOST_UNKNOWNS = 5000
# Keeps a refit solvable where the user has asked for no shrinkage.
_LEAST_SHRINKAGE = 1e-6


class Group(NamedTuple):
    """A covariance, and rows a such that it varies from sample to sample as aᵀa does."""

    covariance: Floats
    rows: Floats
    subjects: Ints


def shrunk_covariance(group: Sample, shrinkage: float) -> Floats:
    """Return (1 − ρ) S + ρ blockdiag(S)."""
    covariance = (1 - shrinkage) * group.covariance
    diagonal_blocks(covariance, group.block_size)[:] = group.full_rank_blocks(shrinkage)
    return covariance


def dtrace_loss(delta: sparse.csr_array, sample: Sample) -> float:
    """Return ½ tr(Δᵀ S_X Δ S_Y) − tr(Δᵀ (S_Y − S_X)) without forming a covariance."""
    x, y = (group.rows.values / np.sqrt(group.n_samples) for group in sample.by_group())
    x_delta = x @ delta
    return float(((x_delta @ y.T) ** 2).sum() / 2 - np.vdot(y @ delta, y) + np.vdot(x_delta, x))


def support_of(delta: sparse.csr_array, block_size: int) -> Ints:
    """Return the pairs j ≤ l with a non-zero block on either side, strongest first."""
    norms = sparse_block_norms(delta, block_size)
    upper = sparse.triu(norms + norms.T)
    return np.column_stack(upper.coords)[np.argsort(-upper.data, kind="stable")]


class Candidates:
    """A refit on some pairs j ≤ l. Only their own variables enter it."""

    def __init__(self, sample: Sample, pairs: Ints, shrinkage: float) -> None:
        size, shrinkage = sample.block_size, max(shrinkage, _LEAST_SHRINKAGE)
        variables, local = np.unique(pairs, return_inverse=True)
        self._indices, self._size = score_indices(variables, size), sample.n_variables * size
        x, y = (
            Group(
                shrunk_covariance(own, shrinkage),
                own.values * np.sqrt((1 - shrinkage) / own.n_samples),
                own.design.subjects,
            )
            for own in sample.rows.of_variables(variables).by_group()
        )
        self.refit = Refit(x, y, local.reshape(pairs.shape), size)

    def delta(self, chosen: list[int]) -> sparse.csr_array:
        small = sparse.coo_array(self.refit.estimate(chosen))
        positions = self._indices[small.row], self._indices[small.col]
        return sparse.csr_array((small.data, positions), shape=(self._size, self._size))


class Refit:
    """Δ = D + Dᵀ, where D may be non-zero on some of the candidate blocks `pairs`, j ≤ l."""

    def __init__(self, x: Group, y: Group, pairs: Ints, block_size: int) -> None:
        self._x, self._y, self._area = x, y, block_size**2
        down, across = np.divmod(np.arange(self._area), block_size)
        # The row and the column of each candidate's entries, as (candidates, M²) arrays.
        self._rows, self._columns = (
            pairs[:, :1] * block_size + down,
            pairs[:, 1:] * block_size + across,
        )
        # A diagonal block's antisymmetric part does not reach Δ. This holds it at zero.
        unit = np.eye(self._area)
        self._pin = (unit - unit[across * block_size + down]) * x.covariance.diagonal().mean() ** 2
        self._on_diagonal = pairs[:, 0] == pairs[:, 1]
        self._linear = 2 * (y.covariance - x.covariance)[self._rows, self._columns]
        self._hessian_columns: dict[int, Floats] = {}

    def estimate(self, chosen: list[int]) -> Floats:
        """Return the Δ that minimises the loss on these candidates."""
        hessian = self._cross(chosen)[chosen].reshape(2 * [len(chosen) * self._area])
        return self._assemble(chosen, np.linalg.solve(hessian, self._linear[chosen].ravel()))

    def test(self, chosen: list[int]) -> tuple[Floats, Floats]:
        """Return each candidate's p-value and drop in loss, given the other chosen ones.

        Variances are sandwich estimates over subjects, so they do not assume Gaussian data.
        """
        count, area = len(chosen), self._area
        cross = self._cross(chosen)
        inverse = np.linalg.inv(cross[chosen].reshape(count * area, count * area))
        values = inverse @ self._linear[chosen].ravel()
        influence = self._influence(self._assemble(chosen, values))
        own = influence[chosen].reshape(count * area, influence.shape[2])
        # A candidate outside is judged by its gradient, with the chosen ones projected out.
        flat = cross.reshape(self._linear.size, -1)
        slopes = flat @ inverse
        effects = self._linear - cross @ values
        influence -= (slopes @ own).reshape(influence.shape)
        metric = self._own_hessians - slopes.reshape(cross.shape) @ cross.mT
        # One inside is judged by its coefficients.
        effects[chosen] = values.reshape(count, area)
        influence[chosen] = (inverse @ own).reshape(count, *influence.shape[1:])
        metric[chosen] = np.einsum("kakb->kab", inverse.reshape(count, area, count, area))
        fewest = min(len(np.unique(group.subjects)) for group in (self._x, self._y))
        influence /= 1 - self._leverage(chosen)
        return _wald_tests(effects, influence, metric, spare=2 * max(fewest - 1, 1))

    def _leverage(self, chosen: list[int]) -> float:
        """Return the share of a sample's noise that the fit absorbs: unknowns per score, over n.

        Left uncorrected, each block that is chosen makes all the others look more significant.
        """
        n_scores = len(np.union1d(self._rows[chosen], self._columns[chosen]))
        n_samples = min(len(self._x.rows), len(self._y.rows))
        return min(2 * len(chosen) * self._area / max(n_scores, 1) / n_samples, 0.9)

    def _assemble(self, chosen: list[int], values: Floats) -> Floats:
        half = np.zeros_like(self._x.covariance)
        half[self._rows[chosen].ravel(), self._columns[chosen].ravel()] = values
        return half + half.T

    def _hessian(self, rows: Ints, columns: Ints) -> Floats:
        """Second derivatives between every candidate's entries and these, of shape (K, M², ·)."""
        s_x, s_y = self._x.covariance, self._y.covariance
        r, c = self._rows[..., None], self._columns[..., None]
        pairings = ((r, rows), (c, columns)), ((r, columns), (c, rows))
        straight, crossed = (s_x[a] * s_y[b] + s_y[a] * s_x[b] for a, b in pairings)
        total: Floats = straight + crossed
        return total

    @cached_property
    def _own_hessians(self) -> Floats:
        blocks = self._hessian(self._rows[:, None], self._columns[:, None])
        blocks[self._on_diagonal] += self._pin
        return blocks

    def _cross(self, chosen: list[int]) -> Floats:
        for k in set(chosen) - set(self._hessian_columns):
            self._hessian_columns[k] = self._hessian(self._rows[k], self._columns[k])
            self._hessian_columns[k][k] = self._own_hessians[k]
        nothing = np.zeros((*self._linear.shape, 0))
        return np.concatenate([nothing, *(self._hessian_columns[k] for k in chosen)], axis=2)

    def _influence(self, delta: Floats) -> Floats:
        """Each subject's share in the gradient's sampling error, of shape (K, M², subjects)."""
        x, y = self._x, self._y
        used = np.flatnonzero(delta.any(axis=0))
        small = delta[np.ix_(used, used)]
        shares = []
        for group, other, sign in ((x, y, 1), (y, x, -1)):
            own = np.ascontiguousarray(group.rows.T)
            partner = other.covariance[:, used] @ (small @ own[used]) + sign * own
            share = (
                own[self._rows] * partner[self._columns] + own[self._columns] * partner[self._rows]
            )
            shares.append(share - share.mean(axis=2, keepdims=True))
        influence, subjects = (
            np.concatenate(shares, axis=2),
            np.concatenate([x.subjects, y.subjects]),
        )
        if subjects.max() + 1 == len(subjects):
            return influence
        sums = sparse.csr_array((np.ones(len(subjects)), (np.arange(len(subjects)), subjects)))
        return np.reshape(influence.reshape(-1, len(subjects)) @ sums, (*self._linear.shape, -1))


def _wald_tests(
    effects: Floats, influence: Floats, metric: Floats, spare: int
) -> tuple[Floats, Floats]:
    """Compare each block's squared size with its expectation, on Satterthwaite's degrees."""
    area = influence.shape[1]
    sizes, axes = np.linalg.eigh(metric)
    whiten = (
        axes
        / np.sqrt(np.maximum(sizes, 1e-10 * abs(sizes).max(1, keepdims=True) + 1e-300))[:, None]
    ).mT
    gains = ((whiten @ effects[..., None]) ** 2).sum(axis=(1, 2))
    noise = whiten @ influence
    each = np.einsum("kan,kan->kn", noise, noise)
    expected = np.maximum(each.sum(axis=1), 1e-300)
    # Leaving out each subject's product with itself makes tr(V²) unbiased.
    squares = ((noise @ noise.mT) ** 2).sum(axis=(1, 2)) - (each**2).sum(axis=1)
    freedom = np.clip(expected**2 / np.maximum(squares, expected**2 / area + 1e-300), 1, area)
    return special.fdtrc(freedom, freedom * spare, gains / expected), gains
