"""From the neighbourhoods to the reported edges, with their weights, intervals and q-values."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from blockggm.inference.fdr import q_values
from blockggm.inference.neighbourhoods import Neighbourhoods, combined_p_values
from blockggm.inference.regressions import Lists
from blockggm.numerics.arrays import Floats, Ints, Mask, adjacency_of, frobenius
from blockggm.numerics.linalg import inverse_roots

Z_95 = float(special.ndtri(0.975))
_OWN_LEVEL = 0.05


@dataclass(frozen=True)
class EdgeTable:
    """Pairs j < l, with a value for each in every column. `groups` holds each group's own table."""

    pairs: Ints
    columns: dict[str, NDArray[Any]]
    groups: list["EdgeTable"] = field(default_factory=list)

    def of(self, chosen: Mask) -> "EdgeTable":
        columns = {name: own[chosen] for name, own in self.columns.items()}
        return EdgeTable(self.pairs[chosen], columns, [own.of(chosen) for own in self.groups])

    def weights(self, n_variables: int) -> sparse.csr_array:
        entries = self.columns["weight"], tuple(self.pairs.T)
        return sparse.csr_array(entries, (n_variables, n_variables))

    def matrices(self, n_variables: int) -> dict[str, sparse.csr_array]:
        """Return each column as an upper triangle."""
        places, shape = tuple(self.pairs.T), (n_variables, n_variables)
        return {name: sparse.csr_array((own, places), shape) for name, own in self.columns.items()}


def given_neighbours(graph: sparse.csr_array, pairs: Ints) -> Lists:
    """Return the other neighbours of both ends of each pair."""
    given = sparse.csr_array(graph[pairs[:, 0]] + graph[pairs[:, 1]])
    owners = np.repeat(np.arange(len(pairs)), np.diff(given.indptr))
    given.data[(given.indices[:, None] == pairs[owners]).any(axis=1)] = 0
    given.eliminate_zeros()
    return Lists.of(given)


def whitened_blocks(covariances: Floats) -> Floats:
    """From pairs' 2M × 2M covariances, return blocks whose singular values are correlations."""
    size = covariances.shape[-1] // 2
    left, right = covariances[..., :size, :size], covariances[..., size:, size:]
    blocks: Floats = inverse_roots(left) @ covariances[..., :size, size:] @ inverse_roots(right)
    return blocks


@dataclass(frozen=True)
class PartialCorrelations:
    """Each group's estimate for each pair, given the neighbours of both its ends.

    Attributes
    ----------
    covariances : array of shape (Q, K, 2M, 2M)
        The pair's conditional covariance.
    n_regressors : array of shape (K,)
    design_effects : array of shape (Q, K)
        How many times the variance of the estimate exceeds that for Gaussian samples.
    """

    covariances: Floats
    n_regressors: Ints
    design_effects: Floats

    @classmethod
    def of(cls, around: Neighbourhoods, pairs: Ints) -> "PartialCorrelations":
        given = given_neighbours(adjacency_of(around.pairs, around.sample.n_variables), pairs)
        size = around.sample.block_size
        fitted = [own.regress(pairs, given) for own in around.regressors]
        effects = [
            group.design_effects(own.filters(), pairs)
            for group, own in zip(around.groups, fitted, strict=True)
        ]
        covariances = np.array([own.residual_covariances for own in fitted])
        return cls(covariances, size * np.diff(given.starts), np.array(effects))

    @property
    def block_size(self) -> int:
        return int(self.covariances.shape[-1]) // 2

    def fisher_z(self) -> Floats:
        """Return (Q, K, M, M): Fisher's transform of the partial canonical correlations."""
        whitened = whitened_blocks(self.covariances)
        if self.block_size == 1:
            return np.arctanh(np.clip(whitened, 1e-12 - 1, 1 - 1e-12))
        u, correlations, v = np.linalg.svd(whitened)
        transformed: Floats = u * np.arctanh(np.minimum(correlations, 1 - 1e-12))[..., None, :] @ v
        return transformed

    def freedom(self, sizes: Floats) -> Floats:
        """Return the reciprocal of the variance of each entry of `fisher_z`."""
        spare: Floats = (sizes - self.n_regressors) / self.design_effects
        return np.maximum(spare - self.block_size - 2, 0)

    def norms(self, sizes: Floats) -> Floats:
        """Return the norm of the pair's block of the precision matrix."""
        size = self.block_size
        blocks = np.linalg.inv(self.covariances)[..., :size, size:]
        # The inverse of a Wishart matrix is too large by this much on average.
        unbiased: Floats = np.maximum(sizes - self.n_regressors - 2 * size - 2, 1) / np.maximum(
            sizes, 1
        )
        return frobenius(blocks.reshape(-1, size, size)).reshape(sizes.shape) * unbiased


def tested_edges(around: Neighbourhoods) -> EdgeTable:
    """Return the pairs of the neighbourhoods that are significant once their own null is known."""
    sample, prior, fdr, evidence = around.sample, around.prior, around.fdr, around.significant()
    area = sample.edge_freedom
    pairs = evidence.pairs
    partial = PartialCorrelations.of(around, pairs)
    roots, freedom = replace(evidence, design_effects=partial.design_effects).roots()
    # A sandwich variance from few units is itself uncertain, as in Student's t.
    n_units = np.array([[group.n_units or group.n_samples] for group in around.groups])
    doubt = np.maximum(
        1 / np.maximum(n_units - 1, 1) - 1 / (sample.effective_sizes[:, None] - 1), 1e-12
    )
    roots = np.sign(roots) * np.sqrt(np.log1p(roots**2 * doubt / area) * area / doubt)
    p_values = combined_p_values(roots, freedom, area)
    adjusted = np.where(prior.is_kept(pairs), np.nan, q_values(p_values, prior.shares(pairs)))
    tests, reported = {"p_value": p_values, "q_value": adjusted}, ~(adjusted > fdr)

    z, freedom = partial.fisher_z(), partial.freedom(evidence.sizes)
    shares = (freedom + 1e-9) / (freedom + 1e-9).sum(axis=0)
    pooled = np.einsum("qk,qkab->kab", shares, z)
    if sample.is_signed:
        own = np.where(freedom > 0, z[..., 0, 0], pooled[:, 0, 0])
        weights = [_interval(*each) for each in zip(own, freedom, strict=True)]
        common = _interval(pooled[:, 0, 0], freedom.sum(axis=0))
    elif sample.is_coherency:
        common = {"weight": np.tanh(frobenius(pooled) / np.sqrt(2))}
        weights = [{"weight": np.tanh(frobenius(own) / np.sqrt(2))} for own in z]
    else:
        norms = partial.norms(evidence.sizes)
        common = {"weight": (shares * norms).sum(axis=0)}
        weights = [{"weight": own} for own in np.where(freedom > 0, norms, common["weight"])]
    if sample.n_groups == 1:
        return EdgeTable(pairs, common | tests).of(reported)

    cochran = np.einsum("qk,qkab->k", freedom, (z - pooled) ** 2)
    n_contrasts = np.maximum(np.count_nonzero(freedom, axis=0) - 1, 1)
    differences = special.chdtrc(n_contrasts * area, cochran)[reported]
    groups = [EdgeTable(pairs, own | tests).of(reported) for own in weights]
    union = EdgeTable(pairs, common | tests).of(reported)
    return _compared(union, groups, roots[:, reported], differences, area, fdr)


def _interval(z: Floats, freedom: Floats) -> dict[str, Floats]:
    margin = Z_95 / np.sqrt(np.maximum(freedom, 1e-9))
    return {"weight": np.tanh(z), "lower": np.tanh(z - margin), "upper": np.tanh(z + margin)}


def _compared(
    union: EdgeTable,
    groups: list[EdgeTable],
    roots: Floats,
    p_values: Floats,
    area: int,
    fdr: float,
) -> EdgeTable:
    """Every group has every edge, unless the groups differ in it and its own data lacks it."""
    adjusted = q_values(p_values, 1 / max(len(p_values), 1))
    differs, clearest = adjusted <= fdr, np.abs(roots).argmax(axis=0)
    has = special.chdtrc(area, roots**2) <= _OWN_LEVEL
    everywhere = np.arange(len(clearest))
    has[clearest, everywhere] = True
    signs = np.sign([own.columns["weight"] for own in groups]) * has
    columns = {
        name: np.where(
            differs, np.array([own.columns[name] for own in groups])[clearest, everywhere], common
        )
        for name, common in union.columns.items()
    }
    columns["difference_q_value"] = adjusted
    if "lower" in columns:
        columns["reversed"] = differs & (signs > 0).any(axis=0) & (signs < 0).any(axis=0)
    own_tables = [own.of(present | ~differs) for own, present in zip(groups, has, strict=True)]
    return EdgeTable(union.pairs, columns, own_tables)
