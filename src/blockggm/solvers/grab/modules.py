"""How many modules a graph has, and which variables belong to each."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse, special
from scipy.linalg import blas
from scipy.sparse import csgraph, linalg

from blockggm.numerics.arrays import Floats, Ints
from blockggm.solvers.grab.directions import align

_MOST_MODULES = 100
_DENSE_LIMIT = 1500
_ROUNDS = 10
_LEAST_SHARE = 0.28
_NEAR_BEST = 0.7
_MARGINAL_WEIGHT = 0.3


def module_evidence(links: sparse.csr_array, strengths: Floats, alpha: float) -> Floats:
    """Combine edges with the sizes of the covariances, which tell of edges too weak to be seen."""
    evidence: Floats = np.empty(strengths.shape, np.float32)
    np.subtract(strengths, 0.3 * alpha, out=evidence, casting="same_kind")
    np.maximum(evidence, 0, out=evidence)
    np.fill_diagonal(evidence, 0)
    evidence *= _MARGINAL_WEIGHT / (evidence.sum() or 1)
    edges = links.sqrt().tocoo()
    evidence[edges.coords] += (1 - _MARGINAL_WEIGHT) * edges.data / edges.data.sum()
    return evidence


def count_modules(links: sparse.csr_array, evidence: Floats) -> int:
    """Count the graph's eigenvalues that stand out from its noise, then try nearby counts.

    Noise spreads the eigenvalues about evenly around zero, while modules add only positive ones.
    So the most negative eigenvalue marks the edge of the noise.
    """
    if not links.nnz:
        return 1
    normalised = _normalised(links.sqrt())
    lowest = -_leading(-normalised, 1)[0][0]
    outliers = np.count_nonzero(_leading(normalised, _MOST_MODULES)[0] > -1.000001 * lowest)
    # Trees have symmetric spectra, so separate ones are counted directly.
    pieces = np.count_nonzero(np.bincount(csgraph.connected_components(links)[1]) >= 3)
    count = int(np.clip(max(outliers, pieces), 1, _MOST_MODULES))
    if count < 3 or count == pieces:
        return count
    # Overlap hides the last few modules in the noise, so that count tends to be low.
    axes = _leading(_normalised(evidence), count + 4)[1]
    nearby = range(count - 1, axes.shape[1] + 1)
    starts = [start for k in nearby for start in (axes[:, :k], _directions(axes[:, :k]))]
    return int(_clearest(evidence, starts).shape[1])


def module_shares(evidence: Floats, membership: Floats) -> Floats:
    """Return the share of each variable's affinity that goes to each module.

    The modules start from the directions of Z's rows. Z is only a local optimum, so the evidence's
    own leading directions compete with them.
    """
    if not evidence.any():
        return np.zeros_like(membership)
    n_modules = membership.shape[1]
    axes = _leading(_normalised(evidence), n_modules + 1)[1]
    # With one module to spare, fewer real ones are merged. The weakest is then dissolved.
    ample = _propagate_labels(evidence, align(_directions(axes))[1], axes.shape[1])
    strongest = ample[:, np.argsort(-(ample**3).sum(axis=0))[:n_modules]]
    return _clearest(evidence, [membership, _directions(axes[:, :n_modules]), strongest])


def _directions(axes: Floats) -> Floats:
    directions: Floats = axes / np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-12)
    return directions


def _clearest(evidence: Floats, starts: list[Floats]) -> Floats:
    def merit(shares: Floats) -> float:
        # Each further module also fits some noise.
        return float(_contrast(evidence, keep_memberships(shares, None)) * shares.shape[1] ** -0.15)

    candidates = (_propagate_labels(evidence, align(start)[1], start.shape[1]) for start in starts)
    return max(candidates, key=merit)


def _normalised(links: Any) -> Any:
    degrees = links.sum(axis=1)
    scale = (degrees + degrees.mean() / 2) ** -0.5
    return links * scale * scale[:, None]


def _leading(matrix: Any, count: int) -> tuple[Floats, Floats]:
    """Return the largest eigenvalues and their vectors, largest first."""
    size = matrix.shape[0]
    if size <= _DENSE_LIMIT and count > size / 8:
        values, vectors = np.linalg.eigh(
            matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
        )
    else:
        start = np.random.default_rng(0).random(size).astype(matrix.dtype)
        if isinstance(matrix, np.ndarray):
            # Reading one triangle halves the traffic from memory, which is all that this costs.
            product = partial(blas.get_blas_funcs("symv", (matrix,)), 1, matrix.T)
            matrix = linalg.LinearOperator(matrix.shape, product, dtype=matrix.dtype)
        values, vectors = linalg.eigsh(matrix, count, which="LA", v0=start, tol=1e-3)
    return values[::-1][:count], vectors[:, ::-1][:, :count].astype(float)


def _contrast(evidence: Floats, strengths: Floats) -> float:
    """The log-likelihood of one rate for the pairs that share a module, and one for the rest."""
    members = (strengths > 0).astype(np.float32)
    together = members @ members.T > 0
    np.fill_diagonal(together, False)
    size = len(evidence)
    mass = min(evidence.sum(where=together), 1)
    expected = together.sum() / (size * (size - 1))
    outside = special.rel_entr(1 - mass, max(1 - expected, 1e-9))
    return float(special.rel_entr(mass, expected) + outside)


def _propagate_labels(evidence: Floats, labels: Ints, n_modules: int) -> Floats:
    """Propagate the labels along the evidence, and return each variable's shares of affinity.

    The affinity for a module is the mean evidence for its members, less a typical module's.
    """
    members = np.eye(n_modules)[labels]
    for _ in range(_ROUNDS):
        sizes = np.maximum(members.sum(axis=0), 1e-12)
        affinities = evidence @ members.astype(evidence.dtype) / sizes
        ordered = np.sort(affinities, axis=1)
        middle = ordered[:, [(n_modules - 1) // 2, n_modules // 2]].mean(axis=1, keepdims=True)
        shares = _shares(np.maximum(affinities - middle * (n_modules > 4), 1e-9 * affinities))
        # Going only half way stops neighbours from swapping labels for ever.
        members = (members + _shares(shares**3)) / 2
    return shares


def keep_memberships(shares: Floats, overlap: float | None) -> Floats:
    """Zero all but each variable's best module and the further memberships that are kept.

    Those are the best `overlap` · p or, for None, all with a fair share.
    """
    best = np.eye(shares.shape[1], dtype=bool)[shares.argmax(axis=1)]
    extra = np.where(best, 0, shares).ravel()
    if overlap is None:
        # Among many modules all shares are small, so one that nearly equals the best also counts.
        bars = np.minimum(_LEAST_SHARE, _NEAR_BEST * shares.max(axis=1))
        extra[extra < np.repeat(bars, shares.shape[1])] = 0
    else:
        extra[np.argsort(-extra, kind="stable")[round(overlap * len(shares)) :]] = 0
    return np.where(best, shares, extra.reshape(shares.shape))


def _shares(affinities: Floats) -> Floats:
    shares: Floats = affinities / np.maximum(affinities.sum(axis=1, keepdims=True), 1e-300)
    return shares
