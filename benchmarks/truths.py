"""Precision matrices with a known graph: five simulated families, and three from real data."""

from functools import cache

import networkx as nx
import numpy as np
import study

from blockggm.solvers import graphical_lasso

SIMULATED = ("band", "hub", "random", "clustered", "scale-free")
REAL = ("AML", "p53", "fMRI")


def truth(family, p, rng):
    """Return a precision matrix. The fMRI data has only 116 regions, so p is at most that."""
    if family in REAL:
        return _refitted(family, p, rng)
    links = np.triu(_graph(family, p, rng), 1) * rng.uniform(0.6, 1, (p, p))
    links *= -1 if family in ("band", "clustered") else rng.choice([-1, 1], (p, p))
    links = 0.3 * (links + links.T)
    return links + (0.2 - np.linalg.eigvalsh(links)[0]) * np.eye(p)


def _graph(family, p, rng):
    index = np.arange(p)
    if family == "band":
        return abs(index[:, None] - index) <= 2
    if family == "hub":
        return index[:, None] == index // 12 * 12
    if family == "random":
        return rng.random((p, p)) < 3 / p
    if family == "clustered":
        return (index[:, None] // 12 == index // 12) & (rng.random((p, p)) < 0.3)
    return nx.to_numpy_array(nx.barabasi_albert_graph(p, 1, int(rng.integers(2**31))))


@cache
def _correlations(family):
    if family == "fMRI":
        data = np.load(study.REAL_DATA / "fmri" / "adhd200.npz")
        scans = np.split(data["series"].astype(float), data["lengths"].cumsum()[:-1])
        return np.corrcoef(np.vstack([(x - x.mean(0)) / (x.std(0) + 1e-9) for x in scans]).T)
    file = "aml/train.npz" if family == "AML" else "breast_p53.npz"
    return np.corrcoef(np.load(study.REAL_DATA / file)["X"].astype(float).T)


def _refitted(family, p, rng):
    """Refit, without a penalty, the 2p strongest edges of a graphical lasso on p real variables."""
    whole = _correlations(family)
    chosen = rng.permutation(len(whole))[:p]
    S, p = whole[np.ix_(chosen, chosen)], len(chosen)
    theta = graphical_lasso(S, 0.1).estimate
    sizes = np.triu(abs(theta) / np.sqrt(np.outer(theta.diagonal(), theta.diagonal())), 1)
    kept = sizes > np.sort(sizes, axis=None)[-2 * p - 1]
    kept = kept | kept.T | np.eye(p, dtype=bool)
    return graphical_lasso(S, np.where(kept, 0, 1e3)).estimate
