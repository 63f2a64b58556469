"""The network as nodes and edges."""

from bisect import bisect
from dataclasses import replace
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from blockggm.errors import InputError, counted
from blockggm.findings import Findings, findings_of
from blockggm.graph import Graph
from blockggm.numerics.arrays import Floats, Ints
from blockggm.report import changes
from blockggm.report.figures import style
from blockggm.report.figures.anatomy import Scene, scene_of
from blockggm.report.figures.labelling import label_nodes
from blockggm.report.figures.marks import draw_edges, draw_nodes, node_radii
from blockggm.report.figures.placing import lay_out
from blockggm.report.positions import Positions, coordinates

_MOST_NODES, _MOST_EDGES = 600, 1500
_MOST_PLACED_EDGES = 250  # No layout shortens these, so more would cover a brain.
_ALL_NAMED, _HUBS_NAMED = 80, 30


def size_of(result: Findings, positions: Positions | None) -> tuple[float, float]:
    is_small = len(result.graph.names) <= 12 and positions is None
    return (7.0, 4.5) if is_small else (9.0, 7.0)


def plot_network(
    model: Any,
    *,
    positions: Positions | None = None,
    max_edges: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the graph. An edge's width is its weight, and a node's colour its strongest block.

    Parameters
    ----------
    model : fitted estimator or Findings
    positions : mapping of name to (x, y) or (x, y, z), data frame, or path, optional
        Positions on a scalp get a head's outline, and others in three dimensions get three views.
    max_edges : int, optional
        Draw only so many of the strongest edges: by default 1,500, or 250 at given positions. A
        note on the figure says so.
    ax : Axes, optional
    """
    result = findings_of(model)
    ax = style.axes_or_new(ax, size_of(result, positions))
    given = None if positions is None else coordinates(positions, result.graph.names)
    if max_edges is None:
        max_edges = _MOST_EDGES if given is None else _MOST_PLACED_EDGES
    edges, nodes, ends = _visible(result, max_edges, given)
    modules = result.ranked_modules()[nodes]
    degrees = np.bincount(ends.ravel(), minlength=len(nodes))
    names = [result.graph.names[node] for node in nodes]
    if given is None:
        scene, bend = Scene([lay_out(ends, edges["weight"].abs().to_numpy(), modules[:, 0])]), 0.0
    else:
        scene, bend = scene_of(given[nodes], names), 0.1
    scene.draw_backdrop(ax)
    for points, scale in zip(scene.views, (1, 0.6, 0.6), strict=False):
        keys = draw_edges(ax, result, edges, points[ends], bend, scale)
        keys += draw_nodes(ax, points, nodes, modules, degrees, scale)
        if scale == 1:
            _frame(ax, keys)
    ax.autoscale_view()
    unplaced = 0 if given is None else int(np.isnan(given[nodes, 0]).sum())
    style.footnote(ax, _omissions(result, edges, len(nodes), unplaced))
    _name_hubs(ax, style.shortened(names, result.graph.names), scene.views, degrees)
    return ax


def plot_subnetworks(
    model: Any, *, positions: Positions | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the significant subnetworks of a difference. A pair's width is its z."""
    result = findings_of(model)
    pairs, names = changes.subnetwork_edges(result), result.graph.names
    if not len(pairs):
        raise InputError("This result has no significant subnetwork to draw.")
    places = np.sort([result.index_of(pairs[end]) for end in ("source", "target")], axis=0)
    columns = {
        name: sparse.csr_array((pairs[name].to_numpy(float), tuple(places)), (len(names),) * 2)
        for name in ("statistic", "subnetwork", "p_value")
    }
    graph = Graph(names, columns.pop("statistic"), columns)
    return plot_network(replace(result, graph=graph), positions=positions, ax=ax)


def _visible(
    result: Findings, max_edges: int, given: Floats | None
) -> tuple[pd.DataFrame, Ints, Ints]:
    """Return the edges and the variables to draw, and each edge's ends among those variables."""
    edges, count = result.edges, len(result.graph.names)
    ends: Ints = np.column_stack([result.index_of(edges[end]) for end in ("source", "target")])
    rows: Ints = np.arange(len(ends))
    if given is None and len(np.unique(ends[:max_edges])) > _MOST_NODES:
        rows = _in_largest_parts(ends, count)
    edges, ends = edges.iloc[rows[:max_edges]], ends[rows[:max_edges]]
    if given is None:
        nodes: Ints = np.arange(count) if count <= _HUBS_NAMED else np.unique(ends)
    else:
        nodes = np.union1d(ends, np.flatnonzero(~np.isnan(given[:, 0])))
    return edges, nodes, np.searchsorted(nodes, ends)


def _in_largest_parts(ends: Ints, count: int) -> Ints:
    """Choose edges among few enough nodes to tell apart. The very strongest are scattered pairs.

    So edges are added, strongest first, until one connected part would fill half the figure.
    """

    def parts(n_edges: int) -> Ints:
        links = sparse.coo_array((np.ones(n_edges), tuple(ends[:n_edges].T)), (count, count))
        return connected_components(links, directed=False)[1]

    counts = range(1, len(ends) + 1)
    n_edges = bisect(counts, _MOST_NODES // 2, key=lambda k: np.bincount(parts(k)).max())
    part_of = parts(n_edges)
    sizes = np.bincount(part_of)
    order = np.argsort(-sizes, kind="stable")
    kept = order[sizes[order].cumsum() <= _MOST_NODES]
    return np.flatnonzero(np.isin(part_of[ends[:n_edges, 0]], kept))


def _name_hubs(ax: Axes, names: list[str], views: list[Floats], degrees: Ints) -> None:
    count = len(names) if len(names) <= _HUBS_NAMED else int(np.count_nonzero(degrees))
    count = count if count <= _ALL_NAMED else _HUBS_NAMED // len(views)
    order = np.argsort(-degrees, kind="stable")
    hubs, size = [names[node] for node in order[:count]], 9 if count <= 25 else 7.5
    label_nodes(ax, hubs, views[0][order], node_radii(degrees)[order], size)


def _frame(ax: Axes, keys: list[Artist]) -> None:
    ax.set(xticks=[], yticks=[], frame_on=False)
    ax.margins(0.07)
    ax.set_aspect("equal", adjustable="datalim")
    if keys:
        style.add_legend(ax, keys)


def _omissions(result: Findings, edges: pd.DataFrame, n_nodes: int, unplaced: int) -> str:
    notes, n_edges, total = [], len(edges), result.graph.n_edges
    if n_edges and (among := edges.index[-1] + 1) > n_edges:
        parts = f"the largest connected parts of the strongest {among:,}"
        notes.append(f"{n_edges:,} of {total:,} edges: {parts}.")
    elif n_edges < total:
        notes.append(f"The strongest {n_edges:,} of {total:,} edges.")
    if hidden := len(result.graph.names) - n_nodes:
        without = "none of these" if n_edges < total else "no edge"
        notes.append(f"Not shown: {counted(hidden, 'variable')} with {without}.")
    if unplaced:
        notes.append(f"Below: {counted(unplaced, 'variable')} with no position.")
    return fill(" ".join(notes), 110)
