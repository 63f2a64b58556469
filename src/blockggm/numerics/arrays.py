"""Array types, and views of a matrix as M × M blocks."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]


def as_blocks(matrix: Floats, block_size: int) -> Floats:
    """View an (rM, cM) matrix as (r, M, c, M)."""
    rows, columns = matrix.shape
    return matrix.reshape(rows // block_size, block_size, columns // block_size, block_size)


def block_norms(matrix: Floats, block_size: int) -> Floats:
    """Return the Frobenius norm of each block."""
    if block_size == 1:
        return np.abs(matrix)
    rows = matrix.reshape(-1, block_size, matrix.shape[1])
    # Summing over rows first keeps the long axis innermost, where NumPy is fast.
    squares = np.einsum("jak,jak->jk", rows, rows).reshape(-1, block_size)
    norms: Floats = np.sqrt(squares @ np.ones(block_size, matrix.dtype))
    return norms.reshape(len(rows), -1)


def sparse_block_norms(matrix: sparse.csr_array, block_size: int) -> sparse.csr_array:
    """Return the Frobenius norm of each block of a sparse matrix."""
    if block_size == 1:
        return abs(matrix)
    tiled = sparse.bsr_array(matrix, blocksize=(block_size, block_size))
    shape = matrix.shape[0] // block_size, matrix.shape[1] // block_size
    return sparse.csr_array((frobenius(tiled.data), tiled.indices, tiled.indptr), shape=shape)


def frobenius(blocks: Floats) -> Floats:
    """Return the norm of each matrix in a stack."""
    norms: Floats = np.sqrt(np.einsum("kab,kab->k", blocks, blocks))
    return norms


def diagonal_blocks(matrix: Floats, block_size: int) -> Floats:
    """Return a (p, M, M) view of the blocks on the diagonal."""
    blocks: Floats = np.einsum("jajb->jab", as_blocks(matrix, block_size))
    return blocks


def score_indices(variables: Ints, block_size: int) -> Ints:
    """Return the rows of a pM × pM matrix that belong to these variables."""
    return (variables[:, None] * block_size + np.arange(block_size)).ravel()


def adjacency_of(pairs: Ints, n_variables: int) -> sparse.csr_array:
    """Return the symmetric matrix with ones at these pairs, which may repeat."""
    keys = distinct(np.concatenate([pairs @ [n_variables, 1], pairs @ [1, n_variables]]))
    starts = np.searchsorted(keys, np.arange(n_variables + 1) * n_variables)
    shape = n_variables, n_variables
    return sparse.csr_array((np.ones(len(keys)), keys % n_variables, starts), shape)


def distinct(keys: Ints) -> Ints:
    """Return what `np.unique` does, which hashes, and is ten times slower on integers."""
    ordered = np.sort(keys)
    is_new = np.ones(len(keys), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    return ordered.compress(is_new)


def symmetric_blocks(pairs: Ints, blocks: Floats, n_variables: int) -> sparse.csr_array:
    """Return the symmetric matrix with these blocks at these pairs j ≤ l."""
    size = blocks.shape[1]
    rows, columns = (pairs.T[..., None, None] * size + np.indices((size, size))[:, None]).reshape(
        2, -1
    )
    halved = blocks / np.where(pairs[:, 0] == pairs[:, 1], 2, 1)[:, None, None]
    half = sparse.csr_array((halved.ravel(), (rows, columns)), 2 * (n_variables * size,))
    return sparse.csr_array(half + half.T)
