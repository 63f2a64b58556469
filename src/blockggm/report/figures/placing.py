"""Where a network's nodes go."""

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from blockggm.numerics.arrays import Floats, Ints

_SMALL = 60
_GAP = 1.2


def lay_out(ends: Ints, weights: Floats, modules: Ints) -> Floats:
    """Lay out each connected part alone, with nodes about 1 apart, and pack the parts in rows."""
    if not len(modules):
        return np.empty((0, 2))
    upper = sparse.csr_array((weights, tuple(ends.T)), (len(modules),) * 2)
    links = upper + upper.T
    count, part_of = connected_components(links, directed=False)
    parts = sorted((np.flatnonzero(part_of == k) for k in range(count)), key=len, reverse=True)
    shapes = [_lay_out_part(links[part][:, part], modules[part]) for part in parts]
    points = np.empty((len(modules), 2))
    for part, shape, corner in zip(parts, shapes, _corners(shapes), strict=True):
        points[part] = shape + corner
    return points


def with_spare_rows(points: Floats, backdrop: Floats | None = None) -> Floats:
    """Line up the nodes that have no position below the others, so that no edge is lost."""
    missing = np.isnan(points[:, 0])
    known, count = points[~missing] if backdrop is None else backdrop, int(missing.sum())
    width = max(11, int(2 * np.sqrt(count)))
    step = (np.ptp(known, axis=0).max() or 1) / (width - 1)
    rows, columns = np.divmod(np.arange(count), width)
    filled = points.copy()
    filled[missing] = known.min(axis=0) + step * np.column_stack([columns, -1 - rows])
    return filled


def _lay_out_part(links: sparse.csr_array, modules: Ints) -> Floats:
    size = len(modules)
    if size <= 2:
        return np.array([[0.0, 0.0], [1.0, 0.0]])[:size]
    graph = nx.from_scipy_sparse_array(links / links.max())
    # Distances along paths untangle a sparse graph. In a dense one only the weights tell.
    if size <= _SMALL and graph.number_of_edges() < 2 * size:
        places = nx.kamada_kawai_layout(graph, weight=None)
    else:
        # An unseen node for each block draws its members together, and edges between blocks give.
        for first, second, edge in graph.edges(data=True):
            edge["weight"] *= 1 if modules[first] == modules[second] else 0.2
        hubs = [(node, -module, 0.4) for node, module in enumerate(modules) if module]
        graph.add_weighted_edges_from(hubs)
        places = nx.spring_layout(graph, seed=0, iterations=100)
    points = np.array([places[node] for node in range(size)])
    points -= points.mean(axis=0)
    points = points @ np.linalg.svd(points, full_matrices=False).Vh.T
    points *= np.sqrt(size) / np.ptp(points, axis=0).max() * 1.3
    points = _spread(points)
    shape: Floats = points - [points[:, 0].min(), points[:, 1].max()]
    return shape


def _spread(points: Floats, least: float = 0.95) -> Floats:
    """Push apart the nodes that would hide each other."""
    points = points + np.random.default_rng(0).normal(scale=1e-3, size=points.shape)
    for _ in range(60):
        first, second = KDTree(points).query_pairs(least, output_type="ndarray").T
        apart = points[first] - points[second]
        push = apart * (least / np.linalg.norm(apart, axis=1, keepdims=True) - 1) / 3
        np.add.at(points, first, push)
        np.subtract.at(points, second, push)
    return points


def _corners(shapes: list[Floats]) -> list[tuple[float, float]]:
    sizes = np.array([np.ptp(shape, axis=0) + _GAP for shape in shapes])
    width = max(sizes[:, 0].max(), 1.25 * np.sqrt(sizes.prod(axis=1).sum()))
    corners, x, y, height = [], 0.0, 0.0, 0.0
    for across, down in sizes:
        if x + across > width:
            x, y, height = 0.0, y - height, 0.0
        corners.append((x, y))
        x, height = x + across, max(height, down)
    return corners
