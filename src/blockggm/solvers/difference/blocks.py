"""A block-sparse matrix, as a sorted list of its blocks."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from blockggm.numerics.arrays import Floats, Ints, frobenius


class Blocks(NamedTuple):
    """Blocks of shape (count, M, M) at (rows, columns), in row-major order."""

    rows: Ints
    columns: Ints
    values: Floats

    @classmethod
    def none(cls, block_size: int) -> "Blocks":
        return cls(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros((0, *[block_size] * 2)))

    @classmethod
    def of(cls, matrix: sparse.csr_array, block_size: int) -> "Blocks":
        tiled = sparse.bsr_array(matrix, blocksize=(block_size, block_size))
        tiled.sum_duplicates()
        rows = np.repeat(np.arange(len(tiled.indptr) - 1), np.diff(tiled.indptr))
        return cls(rows, tiled.indices.astype(np.intp), tiled.data).without_zeros()

    def norms(self) -> Floats:
        return frobenius(self.values)

    def without_zeros(self) -> "Blocks":
        kept = self.norms() > 0
        return Blocks(self.rows[kept], self.columns[kept], self.values[kept])

    def transformed(self, left: Floats, right: Floats) -> "Blocks":
        """Multiply block (j, l) by left[j] and the transpose of right[l]."""
        return self._replace(values=left[self.rows] @ self.values @ right[self.columns].mT)

    def to_sparse(self, n_rows: int, n_columns: int) -> sparse.csr_array:
        """Return the matrix with this many rows and columns of blocks."""
        block_size = self.values.shape[1]
        starts = np.searchsorted(self.rows, np.arange(n_rows + 1))
        shape = n_rows * block_size, n_columns * block_size
        return sparse.bsr_array((self.values, self.columns, starts), shape=shape).tocsr()
