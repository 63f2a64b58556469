"""A network's nodes, and their part of the legend."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from blockggm.numerics.arrays import Floats, Ints
from blockggm.report.figures import style

_MARKERS = "os^D"


def node_radii(degrees: Ints) -> Floats:
    largest = np.clip(55 / np.sqrt(len(degrees) or 1), 3.6, 7)
    radii: Floats = largest * (0.4 + 0.6 * np.sqrt(degrees / degrees.max(initial=1)))
    return radii


def draw_nodes(ax: Axes, points: Floats, modules: Ints, degrees: Ints) -> list[Artist]:
    keys: list[Artist] = []
    radii, (first, second) = node_radii(degrees), modules.T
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
        )
        if 0 < module <= len(style.MODULES) * len(_MARKERS):
            keys.append(Line2D([], [], color=color, marker=marker, lw=0, label=f"Block {module}"))
    if second.any():
        keys.append(
            Line2D(
                [],
                [],
                lw=0,
                marker="o",
                mfc="white",
                mec=style.MUTED,
                mew=1.5,
                label="Rim: second block",
            )
        )
    return keys


def _look(module: int) -> tuple[str, str]:
    shape, color = divmod(max(module - 1, 0), len(style.MODULES))
    return (style.MODULES[color], _MARKERS[shape]) if shape < len(_MARKERS) else (style.MUTED, "o")
