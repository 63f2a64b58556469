"""The usual ways to cluster variables, each in its simple settings. All give partitions."""

import warnings

import igraph
import leidenalg
import numpy as np
from scipy import sparse, stats
from sklearn.cluster import KMeans, SpectralClustering

from blockggm import GraphicalLasso

PEERS = ["k-means", "Spectral", "Leiden"]
EDGES_PER_VARIABLE = (2, 5, 12)


def partitions(values, count):
    """Return, for each peer, each setting's labels. `count` is the number of clusters to aim at."""
    values = stats.zscore(values)
    return [k_means(values, count), spectral(values, count), leiden(values, count)]


def k_means(values, count):
    return [KMeans(count, n_init=10, random_state=0).fit_predict(values.T)]


def spectral(values, count):
    """The affinities are powers of the correlation's size, or of its positive part."""
    correlations = np.corrcoef(values.T) - np.eye(len(values.T))
    sizes, positive = np.abs(correlations), np.maximum(correlations, 0)
    model = SpectralClustering(
        count, affinity="precomputed", assign_labels="cluster_qr", random_state=0
    )
    with warnings.catch_warnings(action="ignore"):
        return [model.fit_predict(each) for each in (sizes, sizes**2, sizes**4, positive**3)]


def leiden(values, count):
    """On graphical lassos of three sizes: by modularity, and at the resolution nearest `count`."""
    sizes, labels = np.sort(np.abs(np.corrcoef(values.T)), axis=None)[::-1], []
    for density in EDGES_PER_VARIABLE:
        alpha = sizes[len(values.T) * (1 + 2 * density)]
        links = sparse.triu(abs(GraphicalLasso(alpha, tol=1e-4).fit(values).graph_.adjacency))
        graph = igraph.Graph(len(values.T), np.column_stack(links.coords).tolist())
        tried, resolution, step = [], 1.0, 2.5
        for _ in range(6):
            found = leidenalg.find_partition(
                graph,
                leidenalg.RBConfigurationVertexPartition,
                weights=links.data.tolist(),
                resolution_parameter=resolution,
                seed=0,
            )
            tried.append(_without_fragments(np.array(found.membership)))
            resolution *= step ** np.sign(count - tried[-1].max() - 1)
            step **= 0.6
        labels += [tried[0], min(tried, key=lambda own: abs(own.max() + 1 - count))]
    return labels


def _without_fragments(labels):
    """Communities come largest first. Those of fewer than three variables are none, or -1."""
    return np.where(np.bincount(labels)[labels] >= 3, labels, -1)


def as_blocks(labels, names):
    return [list(np.array(names)[labels == label]) for label in np.unique(labels[labels >= 0])]
