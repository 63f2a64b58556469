"""How much a sample's rows tell of a pair of variables, against independent Gaussian rows."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from blockggm.numerics.arrays import Floats, Ints, Mask
from blockggm.numerics.linalg import inverse_roots

_ENTRIES = 2**18


def unit_sums(subjects: Ints) -> sparse.csr_array | None:
    """Return what adds up each subject's rows, or None if each has one."""
    codes = np.unique(subjects, return_inverse=True)[1]
    if codes.max(initial=-1) + 1 == len(codes):
        return None
    return sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))


def other_rows(sums: sparse.csr_array) -> float:
    """Return how many others share a subject with the average row."""
    sizes = sums.sum(axis=1)
    return float(sizes @ sizes / sizes.sum() - 1)


def intraclass_correlation(values: Floats, sums: sparse.csr_array) -> float:
    """Return that of the product of two typical variables."""
    squares = np.maximum((values**2).sum(axis=0), 1e-300)
    intraclass = (((sums @ values) ** 2).sum(axis=0) / squares - 1) / other_rows(sums)
    return float(np.mean(intraclass.clip(0, 1) ** 2))


def elliptical_kurtosis(values: Floats, size: int) -> float:
    """Return how much a common scale of each row inflates the variance of a typical covariance."""
    n = len(values)
    stacked = values.reshape(n, -1, size)
    unit = stacked / np.sqrt(np.einsum("nja,nja->j", stacked, stacked) + 1e-300)[:, None]
    energies, flat = np.einsum("nja,nja->nj", unit, unit), unit.reshape(n, -1).astype(np.float32)
    gram = flat @ flat.T if n < flat.shape[1] else flat.T @ flat
    p, own = energies.shape[1], unit.transpose(1, 2, 0) @ unit.transpose(1, 0, 2)
    observed = (n + 2) * ((energies.sum(axis=1) ** 2).sum() - np.vdot(energies, energies))
    gaussian = p * (p - 1) + 2 * (np.sum(gram**2, dtype=float) - np.vdot(own, own))
    return max(float(observed / gaussian), 1.0)


def jointly_observed(missing: Mask, pairs: Ints) -> Floats:
    """Return the share of the rows that have both variables of each pair."""
    bits = np.packbits(~missing.T, axis=1)
    counts: Floats = np.bitwise_count(bits[pairs[:, 0]] & bits[pairs[:, 1]]).sum(axis=1)
    return counts / len(missing)


def sandwich_ratios(
    residuals_of: Callable[[sparse.csr_array], Floats],
    n: int,
    filters: sparse.csr_array,
    size: int,
    sums: sparse.csr_array | None,
) -> Floats:
    """Return the variance over units of each pair's residual products, over the Gaussian one.

    `filters` has 2M rows for each pair. `residuals_of` applies some of them to the n samples.
    """
    height = max(_ENTRIES // (n * size**2), 1) * 2 * size
    ratios = [np.zeros(0)]
    for top in range(0, filters.shape[0], height):
        some = filters if height >= filters.shape[0] else filters[top : top + height]
        residuals = residuals_of(some).reshape(-1, 2, size, n)
        first, second = residuals[:, 0], residuals[:, 1]
        if size > 1:
            first, second = (inverse_roots(own @ own.mT) @ own for own in (first, second))
        crossed = np.einsum("kan,kbn->kab", first, second)
        squares = [np.einsum("kan,kan->kn", own, own) for own in (first, second)]
        signal = np.einsum("kab,kab->k", crossed, crossed)
        if sums is None:
            spread, n_units = np.einsum("kn,kn->k", *squares) - signal / n, n
        else:
            products = (first[:, :, None] * second[:, None] - crossed[..., None] / n).reshape(-1, n)
            spread = ((sums @ products.T) ** 2).sum(axis=0).reshape(len(first), -1).sum(axis=1)
            n_units = sums.shape[0]
        gaussian = (squares[0].sum(axis=1) * squares[1].sum(axis=1) + signal) / n
        ratios.append(spread / np.maximum(gaussian, 1e-300) * n_units / max(n_units - 1, 1))
    return np.concatenate(ratios)
