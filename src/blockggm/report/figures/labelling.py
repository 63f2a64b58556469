"""Name as many nodes as there is room for."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from blockggm.numerics.arrays import Floats
from blockggm.report.figures.style import INK, LITERAL

_SIDES = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)])
_ALIGN = {0: ("center", "center"), 1: ("left", "bottom"), -1: ("right", "top")}
_BACKING = {"boxstyle": "round,pad=0.1", "facecolor": "white", "linewidth": 0, "alpha": 0.75}


def label_nodes(ax: Axes, names: list[str], points: Floats, radii: Floats, size: float) -> None:
    """Put each name on its node's emptiest side, if one is free. Earlier names have priority."""
    figure = ax.figure.figure
    figure.draw_without_rendering()  # The legend takes its room, which settles the scale.
    centres = ax.transData.transform(points) * 72 / figure.dpi
    frame = np.array(ax.bbox.extents) * 72 / figure.dpi
    nodes = np.hstack([centres - radii[:, None], centres + radii[:, None]])
    taken, font = np.empty((0, 4)), FontProperties(size=size)
    for name, point, centre, radius in zip(names, points, centres, radii, strict=False):
        offsets = _SIDES / np.linalg.norm(_SIDES, axis=1, keepdims=True) * (radius + 1.5)
        width = text_to_path.get_text_width_height_descent(name, font, ismath=False)[0]
        half = np.array([width, size]) / 2
        middles, padded = centre + offsets + _SIDES * half, half * 1.04 + 1
        boxes = np.hstack([middles - padded, middles + padded])
        outside = (boxes[:, :2] < frame[:2]) | (boxes[:, 2:] > frame[2:])
        clashes = (_overlap(boxes, taken) > 0) | outside.any(axis=1)
        best = np.lexsort((_overlap(boxes, nodes), clashes))[0]
        if clashes[best]:
            continue
        taken = np.vstack([taken, boxes[best]])
        across, up = _SIDES[best]
        ax.annotate(
            name,
            tuple(point),
            tuple(offsets[best]),
            textcoords="offset points",
            ha=_ALIGN[across][0],
            va=_ALIGN[up][1],
            fontsize=size,
            color=INK,
            bbox=_BACKING,
            zorder=4,
            in_layout=False,
            **LITERAL,
        )


def _overlap(boxes: Floats, others: Floats) -> Floats:
    low = np.maximum(boxes[:, None, :2], others[:, :2])
    high = np.minimum(boxes[:, None, 2:], others[:, 2:])
    area: Floats = (high - low).clip(0).prod(axis=2).sum(axis=1)
    return area
