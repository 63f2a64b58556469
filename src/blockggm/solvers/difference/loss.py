"""The smooth part of the D-trace problem, in the bases that make each block's Hessian diagonal.

Rows are rotated by the eigenvectors of S_X's diagonal blocks and columns by those of S_Y's, which
changes no block norm. Both are also divided by one `unit`, to keep single precision in range.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from blockggm.numerics.arrays import (
    Floats,
    Ints,
    as_blocks,
    block_norms,
    diagonal_blocks,
    score_indices,
)
from blockggm.numerics.compiled import kernel
from blockggm.numerics.lanes import padded
from blockggm.solvers.difference.blocks import Blocks
from blockggm.solvers.difference.sweeps import add_image
from blockggm.solvers.rotation import rotated


@dataclass(frozen=True)
class Gradient:
    """S_X Δ S_Y − (S_Y − S_X): the norm of every block, and any block on demand."""

    norms: Floats
    at: Callable[[Ints, Ints], Floats]


class Loss(ABC):
    """Two covariances, however they are stored."""

    def __init__(self, diagonal_x: Floats, diagonal_y: Floats) -> None:
        self.n_variables, self.block_size, _ = diagonal_x.shape
        spectra, bases = np.linalg.eigh(np.stack([diagonal_x, diagonal_y]))
        spectra[spectra <= 1e-13 * spectra[..., -1:]] = 0
        positive = spectra[spectra > 0]
        self.unit = float(np.exp(np.log(positive).mean())) if len(positive) else 1.0
        self.spectrum_x, self.spectrum_y = spectra / self.unit
        self.basis_x, self.basis_y = bases

    @abstractmethod
    def gradient(self, delta: Blocks) -> Gradient:
        """Return the gradient at Δ."""

    @abstractmethod
    def restricted(self, rows: Ints, columns: Ints, dtype: type) -> tuple[Floats, Floats]:
        """Return S_X on the variables `rows` and S_Y on `columns`, as from `padded`."""

    @abstractmethod
    def linear_term(self, rows: Ints, columns: Ints) -> Floats:
        """Return S_Y − S_X on these variables."""


class DenseLoss(Loss):
    """Covariances held as matrices."""

    def __init__(self, s_x: Floats, s_y: Floats, block_size: int) -> None:
        super().__init__(diagonal_blocks(s_x, block_size), diagonal_blocks(s_y, block_size))
        left, right = self.basis_x / np.sqrt(self.unit), self.basis_y / np.sqrt(self.unit)
        self._s_x, self._s_y = rotated(s_x, left, left), rotated(s_y, right, right)
        self._minus_linear = rotated(s_x - s_y, left, right)

    def gradient(self, delta: Blocks) -> Gradient:
        size, matrix = self.block_size, self._minus_linear
        if len(delta.rows):
            used, columns = np.unique(delta.columns, return_inverse=True)
            image = np.zeros((len(used) * size, len(matrix)))
            add_image(image, self._s_x, delta.rows, columns, delta.values)
            matrix = image.T @ self._s_y[score_indices(used, size)]
            matrix += self._minus_linear
        tiles = as_blocks(matrix, size)
        return Gradient(block_norms(matrix, size), lambda rows, columns: tiles[rows, :, columns])

    def restricted(self, rows: Ints, columns: Ints, dtype: type) -> tuple[Floats, Floats]:
        return self._gather(self._s_x, rows, dtype), self._gather(self._s_y, columns, dtype)

    def _gather(self, matrix: Floats, variables: Ints, dtype: type) -> Floats:
        indices = score_indices(variables, self.block_size)
        part = padded(len(indices), len(indices), dtype)
        _gather_into(part, matrix, indices)
        return part

    def linear_term(self, rows: Ints, columns: Ints) -> Floats:
        indices = [score_indices(variables, self.block_size) for variables in (rows, columns)]
        return -self._minus_linear[np.ix_(*indices)]


@kernel
def _gather_into(part: Floats, matrix: Floats, indices: Ints) -> None:
    for a in range(len(indices)):
        row = indices[a]
        for b in range(len(indices)):
            part[a, b] = matrix[row, np.uint64(indices[b])]
