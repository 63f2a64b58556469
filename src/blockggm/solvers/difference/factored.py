"""The D-trace loss from the samples themselves, with no pM × pM matrix stored."""

import numpy as np

from blockggm.numerics.arrays import Floats, Ints, as_blocks, block_norms, score_indices
from blockggm.numerics.lanes import padded
from blockggm.solvers.difference.blocks import Blocks
from blockggm.solvers.difference.loss import Gradient, Loss
from blockggm.solvers.difference.sweeps import add_image
from blockggm.solvers.rotation import rotated_rows

_TILE_ENTRIES = 2**20


class FactoredLoss(Loss):
    """Covariances of the form AᵀA + D, where D is block diagonal.

    The gradient then has rank n_x + n_y but for a few blocks, and costs O(n p² M²).

    Parameters
    ----------
    factor_x, factor_y : arrays of shape (n, pM)
        A, for each group.
    diagonal_x, diagonal_y : arrays of shape (p, M, M)
        The diagonal blocks of AᵀA + D. Each must share its eigenvectors with that block of AᵀA.
    """

    def __init__(
        self, factor_x: Floats, factor_y: Floats, diagonal_x: Floats, diagonal_y: Floats
    ) -> None:
        super().__init__(diagonal_x, diagonal_y)
        left, right = self.basis_x / np.sqrt(self.unit), self.basis_y / np.sqrt(self.unit)
        # Each is Aᵀ, in its own group's basis or in the other's.
        self._x, self._x_crossed = rotated_rows(factor_x.T, left), rotated_rows(factor_x.T, right)
        self._y, self._y_crossed = rotated_rows(factor_y.T, right), rotated_rows(factor_y.T, left)
        self._extra_x = self.spectrum_x - (self._x**2).sum(axis=1).reshape(self.spectrum_x.shape)
        self._extra_y = self.spectrum_y - (self._y**2).sum(axis=1).reshape(self.spectrum_y.shape)
        self._extra_linear = (self.basis_x.mT @ self.basis_y) * (
            self._extra_y[:, None, :] - self._extra_x[:, :, None]
        )

    def gradient(self, delta: Blocks) -> Gradient:
        rows, columns, values = delta
        x_delta, delta_y = np.zeros_like(self._x), np.zeros_like(self._y)
        add_image(x_delta, self._x, rows, columns, values)
        add_image(delta_y, self._y, columns, rows, np.ascontiguousarray(values.mT))
        smeared = self._y @ (self._y.T @ x_delta) + self._extra_y.reshape(-1, 1) * x_delta
        left = np.hstack([self._x, self._extra_x.reshape(-1, 1) * delta_y - self._y_crossed])
        right = np.hstack([smeared + self._x_crossed, self._y])
        own = self._extra_x[rows, :, None] * values * self._extra_y[columns, None, :]
        size = self.n_variables
        positions = rows * size + columns

        def at(j: Ints, l: Ints) -> Floats:
            stacked = (factor.reshape(size, self.block_size, -1) for factor in (left, right))
            blocks: Floats = next(stacked)[j] @ next(stacked)[l].mT
            _, asked, held = np.intersect1d(j * size + l, positions, True, return_indices=True)
            blocks[asked] += own[held]
            blocks[j == l] -= self._extra_linear[j[j == l]]
            return blocks

        norms = self._low_rank_norms(left, right)
        for j, l in ((rows, columns), (np.arange(size), np.arange(size))):
            norms[j, l] = np.linalg.norm(at(j, l), axis=(1, 2))
        return Gradient(norms, at)

    def _low_rank_norms(self, left: Floats, right: Floats) -> Floats:
        size = self.block_size
        height = max(1, _TILE_ENTRIES // (len(right) * size)) * size
        tiles = (left[top : top + height] @ right.T for top in range(0, len(left), height))
        return np.concatenate([block_norms(tile, size) for tile in tiles])

    def restricted(self, rows: Ints, columns: Ints, dtype: type) -> tuple[Floats, Floats]:
        return (
            self._covariance(self._x, self.spectrum_x, rows, dtype),
            self._covariance(self._y, self.spectrum_y, columns, dtype),
        )

    def _covariance(self, factor: Floats, spectrum: Floats, variables: Ints, dtype: type) -> Floats:
        chosen: Floats = factor[score_indices(variables, self.block_size)].astype(dtype)
        part = padded(len(chosen), len(chosen), dtype)
        np.matmul(chosen, chosen.T.copy(), out=part[:, : len(chosen)])
        np.fill_diagonal(part, spectrum[variables].ravel())
        return part

    def linear_term(self, rows: Ints, columns: Ints) -> Floats:
        left, right = (score_indices(variables, self.block_size) for variables in (rows, columns))
        linear = self._y_crossed[left] @ self._y[right].T - self._x[left] @ self._x_crossed[right].T
        shared, j, l = np.intersect1d(rows, columns, True, return_indices=True)
        as_blocks(linear, self.block_size)[j, :, l] += self._extra_linear[shared]
        return linear
