"""The weights, and the memberships, as heat maps over variables ordered by block."""

from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.patches import Rectangle
from scipy.sparse.csgraph import reverse_cuthill_mckee

from blockggm.errors import InputError
from blockggm.findings import Findings, findings_of
from blockggm.numerics.arrays import Floats, Ints
from blockggm.report import wording
from blockggm.report.figures import style

MEMBERSHIPS_SIZE = (8.5, 4.5)
_MOST_NAMED = 60
_MOST_CELLS = 250
_MOST_CLUSTERED = 5_000  # edges
_SMALLEST_FONT = 5.5


def size_of(result: Findings) -> tuple[float, float]:
    side = min(3.5 + 0.12 * len(result.graph.names), 7.5)
    return side + 1, side


def plot_matrix(model: Any, *, group: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the weights as a matrix, with each block's strongest members outlined.

    Without blocks, the variables are ordered by the graph's communities. `group` picks one group
    of a joint model.
    """
    result = findings_of(model)
    ax = style.axes_or_new(ax, size_of(result))
    order, graph = _order(result), result.graph_of(group)
    weights = graph.adjacency[order][:, order].tocoo()
    size = len(order)
    step = -(-size // _MOST_CELLS)
    cells = _strongest(
        weights.row // step, weights.col // step, weights.data, (-(-size // step),) * 2
    )
    # A few very strong edges would otherwise leave all the others white.
    graphs = result.graphs.values() or [graph]  # All groups share one scale.
    sizes = np.abs(np.concatenate([each.adjacency.data for each in graphs]))
    sizes = sizes if len(sizes) else np.ones(1)
    limit = float(np.quantile(sizes, 0.95 if size > _MOST_NAMED else 1))
    side = len(cells) * step
    scale = style.color_scale(result.is_signed, limit)
    image = ax.imshow(cells, extent=(0, side, side, 0), interpolation="none", **scale)
    clipped = "neither" if limit == sizes.max() else "both" if result.is_signed else "max"
    style.add_colorbar(ax, image, wording.weight_name(result), clipped)
    for axis in (ax.xaxis, ax.yaxis):
        _name_ticks(axis, graph.names, order)
    if result.blocks is not None:
        _outline_modules(ax, result.ranked_modules()[order, 0])
    if group is not None:
        ax.set_title(style.shortened([str(group)])[0], fontsize=10, **style.LITERAL)
    which = "variables" if size == len(graph.names) else f"of {len(graph.names):,} variables"
    pooled = f" A cell shows the strongest of {step} × {step} pairs." * (step > 1)
    style.footnote(ax, f"{size:,} {which}.{pooled}")
    return ax


def plot_memberships(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each variable's strength in each block of a GRAB model."""
    result = findings_of(model)
    if result.blocks is None or not len(result.blocks):
        raise InputError("This result has no blocks to draw. Memberships come from GRAB.")
    ax, order = style.axes_or_new(ax, MEMBERSHIPS_SIZE), _order(result)
    names = pd.Index(result.graph.names)[order]
    rows = result.blocks["block"].to_numpy() - 1
    columns = names.get_indexer(pd.Index(result.blocks["variable"]))
    step, count = -(-len(names) // (2 * _MOST_CELLS)), int(rows.max()) + 1
    strengths = result.blocks["strength"].to_numpy()
    cells = _strongest(rows, columns // step, strengths, (count, -(-len(names) // step)))
    image = ax.imshow(
        cells,
        extent=(0, cells.shape[1] * step, count + 0.5, 0.5),
        aspect="auto",
        interpolation="none",
        **style.color_scale(False, strengths.max()),
    )
    style.add_colorbar(ax, image, "Strength in the block")
    _name_ticks(ax.xaxis, result.graph.names, order)
    ax.set_yticks(range(1, count + 1, -(-count // 20)))
    ax.tick_params("y", labelsize=8, length=0)
    ax.set_ylabel("Block", fontsize=9)
    style.footnote(ax, f"{len(names):,} variables, ordered by their strongest block.")
    return ax


def _order(result: Findings) -> Ints:
    """Return the variables to draw. Where names would not fit, those with nothing to show go."""
    first, second = result.ranked_modules().T
    nearby = reverse_cuthill_mckee(result.graph.adjacency, symmetric_mode=True)
    if not first.any():
        first = _communities(result, np.argsort(nearby))
    last = np.where(first, first, first.max() + 1)
    order: Ints = nearby[np.lexsort((second[nearby], last[nearby]))]
    used = first > 0
    if result.blocks is not None and result.graph.n_edges <= _MOST_CLUSTERED:
        used |= np.diff(result.graph.adjacency.indptr) > 0
    return order[used[order]] if len(order) > _MOST_NAMED and used.any() else order


def _communities(result: Findings, ranks: Ints) -> Ints:
    """Number the Louvain communities of the strongest edges, so that linked ones stay close."""
    edges = result.edges.head(_MOST_CLUSTERED)
    graph: nx.Graph[int] = nx.Graph()
    ends = (result.index_of(edges[end]).tolist() for end in ("source", "target"))
    graph.add_weighted_edges_from(zip(*ends, edges["weight"].abs(), strict=True))
    found = [list(each) for each in nx.community.louvain_communities(graph, seed=0)]
    numbers = np.zeros(len(ranks), np.intp)
    for number, members in enumerate(sorted(found, key=lambda own: ranks[own].mean()), 1):
        numbers[members] = number
    return numbers


def _strongest(rows: Ints, columns: Ints, values: Floats, shape: tuple[int, ...]) -> Floats:
    """Return a matrix that holds, of the values that fall in each cell, the largest in size."""
    highest, lowest = np.zeros(shape), np.zeros(shape)
    np.maximum.at(highest, (rows, columns), values)
    np.minimum.at(lowest, (rows, columns), values)
    return np.where(highest >= -lowest, highest, lowest)


def _name_ticks(axis: Axis, names: list[str], order: Ints) -> None:
    is_across = axis is axis.axes.xaxis
    width, height = style.size_in_points(axis.axes)
    # Long names take a share of the room that the axes have now.
    pitch = 0.75 * (min(width, height) if axis.axes.get_aspect() == 1 else width) / len(order)
    fits = len(order) <= _MOST_NAMED and pitch >= 5
    named = style.shortened([names[j] for j in order], names) if fits else []
    axis.set_ticks(
        np.arange(len(named)) + 0.5,
        named,
        fontsize=np.clip(0.9 * pitch, _SMALLEST_FONT, 9),
        rotation=90 if is_across else 0,
        **style.LITERAL,
    )
    axis.set_tick_params(length=0)


def _outline_modules(ax: Axes, modules: Ints) -> None:
    for module, start, size in zip(
        *np.unique(modules, return_index=True, return_counts=True), strict=True
    ):
        if not module:
            continue
        ax.add_patch(Rectangle((start, start), size, size, fill=False, ec=style.INK, lw=0.7))
        if size >= len(modules) / 45:
            middle, place = start + size / 2, ax.get_xaxis_transform()
            ax.text(middle, 1.005, str(module), transform=place, ha="center", va="bottom", size=8)
    if ax.texts:
        ax.set_title("Block", fontsize=9, pad=15)
