"""A network's edges and nodes, and their parts of the legend."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from blockggm.findings import Findings
from blockggm.numerics.arrays import Floats, Ints, Mask
from blockggm.report import changes
from blockggm.report.figures import style

_WIDEST = 4.0
_DASHES = (0, (1.5, 1))


def draw_edges(
    ax: Axes, result: Findings, edges: pd.DataFrame, ends: Floats, bend: float, scale: float
) -> list[Artist]:
    if not len(edges):
        return []
    sizes = edges["weight"].abs().to_numpy()
    shares, crowding = sizes / sizes.max(), np.clip(np.sqrt(60 / len(edges)), 0.4, 1)
    colors, keys = np.empty((len(edges), 4)), []
    for text, color, chosen in _edge_kinds(result, edges):
        colors[chosen] = to_rgba_array(color)
        keys += [Line2D([], [], color=color, lw=2, label=text)] if text and chosen.any() else []
    if (flipped := _is_reversed(edges)).any():
        colors[flipped] = to_rgba_array(style.INK)
        keys.append(Line2D([], [], color=style.INK, lw=2, ls=_DASHES, label="Reversed"))
    colors[:, 3] = 0.6 * crowding + (0.95 - 0.6 * crowding) * shares
    widths = scale * crowding * (0.8 + (_WIDEST - 0.8) * shares)
    # The strongest are drawn last, on top.
    lines = list(_arcs(ends, bend)[::-1])
    styles: Any = [_DASHES if each else "solid" for each in flipped[::-1]]
    look: Any = {"colors": colors[::-1], "linewidths": widths[::-1], "linestyles": styles}
    ax.add_collection(LineCollection(lines, zorder=1, **look))
    shown = {f"{sizes[k]:.2g}": widths[k] for k in (0, -1)}
    name = "z =" if "subnetwork" in edges else "|Weight|" if result.is_signed else "Weight"
    return [
        *keys,
        *(Line2D([], [], color=style.MUTED, lw=w, label=f"{name} {s}") for s, w in shown.items()),
    ]


def _is_reversed(edges: pd.DataFrame) -> Mask:
    return edges["reversed"].to_numpy() if "reversed" in edges else np.zeros(len(edges), bool)


def _edge_kinds(result: Findings, edges: pd.DataFrame) -> list[tuple[str, str, Any]]:
    """Return the legend's text, the colour and the mask of each kind of edge."""
    if "subnetwork" in edges:
        sets = edges.groupby("subnetwork")["p_value"].first()
        return [
            (f"Subnetwork {k:.0f} (p = {p:.3g})", style.set_color(k), edges["subnetwork"] == k)
            for k, p in sets.items()
        ]
    if result.graphs:
        present = edges[result.group_columns].to_numpy() != 0
        count, labels = present.sum(axis=1), style.shortened(result.classes)
        own = [
            (f"Only in {label}", color, (count == 1) & has)
            for label, color, has in zip(labels, style.GROUPS, present.T, strict=False)
        ]
        kinds = [("In all groups", style.OUTLINE, edges["shared"].to_numpy()), *own]
        told = np.any([_is_reversed(edges), *(kind[2] for kind in kinds)], axis=0)
        return [*kinds, ("In some groups", "#DDCC77", ~told)]
    positive = edges["weight"].to_numpy() > 0
    if not result.is_signed:
        return [("", style.MUTED, positive)]
    up, down = "Positive", "Negative"
    if result.is_difference:
        down, up = (f"More positively related\n{s}" for s in style.shortened(changes.sides(result)))
    return [(up, style.POSITIVE, positive), (down, style.NEGATIVE, ~positive)]


def _arcs(ends: Floats, bend: float) -> Floats:
    """Bow each edge, so that it does not run through the nodes of a regular grid."""
    along = np.linspace(0, 1, 17 if bend else 2)[:, None]
    start, chord = ends[:, :1], ends[:, 1:] - ends[:, :1]
    arcs: Floats = (
        start + along * chord + 4 * bend * along * (1 - along) * chord[..., ::-1] * [-1, 1]
    )
    return arcs


_MARKERS = "os^D"
_RIM: dict[str, Any] = {"lw": 0, "marker": "o", "mfc": "white", "mec": style.MUTED, "mew": 1.5}


def node_radii(degrees: Ints) -> Floats:
    largest = np.clip(55 / np.sqrt(len(degrees) or 1), 3.6, 7)
    radii: Floats = largest * (0.4 + 0.6 * np.sqrt(degrees / degrees.max(initial=1)))
    return radii


def draw_nodes(
    ax: Axes, points: Floats, variables: Ints, modules: Ints, degrees: Ints, scale: float
) -> list[Artist]:
    """Each node links to its variable's position, which the page uses to look it up."""
    keys: list[Artist] = []
    radii, (first, second) = scale * node_radii(degrees), modules.T
    for module in np.unique(first):
        own = first == module
        color, marker = _look(module)
        plain = np.where(degrees[own] > 0, style.MUTED if first.any() else style.INK, style.FAINT)
        rims = [_look(other)[0] if other else "white" for other in second[own]]
        ax.scatter(
            points[own, 0],
            points[own, 1],
            s=(2 * radii[own]) ** 2,
            c=color if module else plain,
            marker=marker,
            edgecolors=rims,
            linewidths=np.where(second[own], 0.4, 0.12) * radii[own],
            zorder=3,
            urls=[f"#variable-{variable}" for variable in variables[own]],
        )
        if 0 < module <= len(style.MODULES) * len(_MARKERS):
            keys.append(Line2D([], [], color=color, marker=marker, lw=0, label=f"Block {module}"))
    if second.any():
        keys.append(Line2D([], [], label="Rim: second block", **_RIM))
    return keys


def _look(module: int) -> tuple[str, str]:
    shape, color = divmod(max(module - 1, 0), len(style.MODULES))
    return (style.MODULES[color], _MARKERS[shape]) if shape < len(_MARKERS) else (style.MUTED, "o")
