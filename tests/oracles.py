"""Independent statements of the problems, and data to try them on."""

import numpy as np


def random_covariance(n, size, seed, coupling=0.4):
    rng = np.random.default_rng(seed)
    mixing = np.eye(size) + coupling * rng.normal(size=(size, size)) * (
        rng.random((size,) * 2) < 3 / size
    )
    samples = rng.normal(size=(n, size)) @ mixing
    return np.cov(samples, rowvar=False, bias=True).reshape(size, size)


def tiles(matrix, block_size):
    p = len(matrix) // block_size
    return matrix.reshape(p, block_size, p, block_size).transpose(0, 2, 1, 3)


def group_violation(gradient, estimate, penalty, block_size=1):
    """The largest distance of a block of −gradient from the penalty's subdifferential."""
    gradient, estimate = tiles(gradient, block_size), tiles(estimate, block_size)
    norms = np.linalg.norm(estimate, axis=(2, 3))
    subgradient = (penalty / np.where(norms > 0, norms, 1))[..., None, None] * estimate
    distance = np.linalg.norm(gradient + subgradient, axis=(2, 3)) - penalty * (norms == 0)
    return max(distance.max(), 0)


def off_diagonal(alpha, p):
    return alpha * (1 - np.eye(p))


def glasso_objective(S, penalties, precision):
    return (
        -np.linalg.slogdet(precision)[1]
        + (S * precision).sum()
        + (penalties * abs(precision)).sum()
    )


def edge_set(graph):
    return {frozenset(pair) for pair in zip(graph.edges.source, graph.edges.target, strict=True)}


def chain(rng, n, p, r=0.5):
    """Draw a Markov chain. Its inner links have the partial correlation r / (1 + r²)."""
    x = rng.normal(size=(n, p))
    for j in range(1, p):
        x[:, j] = r * x[:, j - 1] + np.sqrt(1 - r * r) * x[:, j]
    return x


def on_chain(graph):
    """Count the edges that link neighbours in the variables' order, and the others."""
    true = int(np.count_nonzero(graph.adjacency.diagonal(1)))
    return true, graph.n_edges - true
