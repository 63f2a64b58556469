"""The strongest edges' weights, with their intervals."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from blockggm.errors import InputError
from blockggm.findings import Findings, findings_of
from blockggm.report import changes, wording
from blockggm.report.figures import style

_MOST_EDGES = 25


def size_of(result: Findings, max_edges: int = _MOST_EDGES) -> tuple[float, float]:
    rows = min(result.graph.n_edges, max_edges)
    return 7.5, 1.2 + rows * (0.14 + 0.06 * max(len(result.graphs), 1))


def plot_intervals(model: Any, *, max_edges: int = _MOST_EDGES, ax: Axes | None = None) -> Axes:
    """Draw the strongest weights with their 95% intervals.

    A joint model shows each group's own, and first the edges that the groups do not share.
    """
    result = findings_of(model)
    if "lower" not in result.edges or not result.graph.n_edges:
        raise InputError(
            "There is no interval to draw. Only tested edges that are not of curves have one."
        )
    ax, edges = style.axes_or_new(ax, size_of(result, max_edges)), result.edges
    edges = (edges.sort_values("shared", kind="stable") if result.graphs else edges).head(max_edges)
    rows = np.arange(len(edges))
    if result.graphs:
        _draw_groups(ax, result, edges)
    else:
        signs = np.where(edges["weight"] > 0, style.POSITIVE, style.NEGATIVE)
        _draw(ax, edges, rows, signs if result.is_signed else style.MUTED)
    _name_rows(ax, result, edges, f"{wording.weight_name(result)}, with its 95% interval")
    return ax


def plot_groups(model: Any, *, max_edges: int = _MOST_EDGES, ax: Axes | None = None) -> Axes:
    """Draw each group's own partial correlation, for the strongest edges of a difference."""
    result = findings_of(model)
    if not (result.is_difference and result.group_columns and result.graph.n_edges):
        raise InputError(
            "There are no groups to draw. Only the tested edges of a difference have them."
        )
    ax, edges = style.axes_or_new(ax, size_of(result, max_edges)), result.edges.head(max_edges)
    own, rows = edges[result.group_columns].to_numpy(), np.arange(len(edges))
    ax.hlines(rows, own.min(axis=1), own.max(axis=1), colors=style.OUTLINE, linewidth=1)
    keys: list[Any] = [
        ax.scatter(
            own[:, k], rows, 22, style.group_color(k), marker="os^Dv"[k % 5], label=label, zorder=3
        )
        for k, label in enumerate(style.shortened(result.classes))
    ]
    style.add_legend(ax, keys)
    _name_rows(ax, result, edges, changes.own_value(result).capitalize())
    return ax


def _name_rows(ax: Axes, result: Findings, edges: pd.DataFrame, measure: str) -> None:
    names = style.shortened([*edges["source"], *edges["target"]], result.graph.names)
    pairs = [f"{source} – {target}" for source, target in np.reshape(names, (2, -1)).T]
    ax.set_yticks(range(len(edges)), pairs, fontsize=8, **style.LITERAL)
    ax.set_ylim(len(edges) - 0.5, -0.5)
    for row in range(0, len(edges), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="#F4F4F4", linewidth=0, zorder=0)
    ax.axvline(0, color=style.MUTED, linewidth=0.7, zorder=1)
    ax.set_xlabel(measure, fontsize=9)
    which = "Unshared, then strongest" if result.graphs else "The strongest"
    if len(edges) < result.graph.n_edges:
        ax.set_title(f"{which}: {len(edges)} of {result.graph.n_edges:,} edges", fontsize=9)
    ax.tick_params(labelsize=8, left=False)
    ax.spines[["top", "right", "left"]].set_visible(False)


def _draw_groups(ax: Axes, result: Findings, edges: pd.DataFrame) -> None:
    count, pairs, keys = len(result.graphs), edges[["source", "target"]], []
    for index, (label, graph) in enumerate(
        zip(style.shortened(result.classes), result.graphs.values(), strict=True)
    ):
        own, color = pairs.merge(graph.edges, how="left"), style.group_color(index)
        rows = np.arange(len(own)) + 0.8 * ((index + 0.5) / count - 0.5)
        keys.append(_draw(ax, own, rows, color, label))
        absent = rows[own["weight"].isna()]
        ax.scatter(0 * absent, absent, s=14, marker="x", color=color, linewidths=1, zorder=3)
    if not edges[result.group_columns].to_numpy().all():
        keys.append(ax.scatter([], [], s=14, marker="x", color=style.MUTED, label="No edge"))
    style.add_legend(ax, keys)


def _draw(ax: Axes, edges: pd.DataFrame, rows: Any, color: Any, label: str = "") -> Any:
    ax.hlines(rows, edges["lower"], edges["upper"], colors=color, linewidth=1.3)
    return ax.scatter(edges["weight"], rows, s=14, color=color, label=label, zorder=3)
