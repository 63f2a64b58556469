"""Name as many nodes as there is room for."""

import numpy as np
from matplotlib.axes import Axes

from blockggm.numerics.arrays import Floats
from blockggm.report.figures.style import INK, LITERAL, shown, size_in_points

_SIDES = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)])
_ALIGN = {0: ("center", "center"), 1: ("left", "bottom"), -1: ("right", "top")}
_BACKING = {"boxstyle": "round,pad=0.1", "facecolor": "white", "linewidth": 0, "alpha": 0.75}


def label_nodes(ax: Axes, names: list[str], points: Floats, radii: Floats, size: float) -> None:
    """Put each name on its node's emptiest side. Earlier names have priority."""
    spans = np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1)
    centres = points * (size_in_points(ax) / spans).min()
    nodes = np.hstack([centres - radii[:, None], centres + radii[:, None]])
    taken = np.empty((0, 4))
    for name, point, centre, radius in zip(map(shown, names), points, centres, radii, strict=False):
        offsets = _SIDES / np.linalg.norm(_SIDES, axis=1, keepdims=True) * (radius + 1.5)
        half = np.array([0.33 * len(name), 0.55]) * size
        middles = centre + offsets + _SIDES * half
        boxes = np.hstack([middles - half, middles + half])
        clashes = _overlap(boxes, taken)
        best = np.lexsort((_overlap(boxes, nodes), clashes))[0]
        if clashes[best] > half.prod() / 2:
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
            zorder=5,
            **LITERAL,
        )


def _overlap(boxes: Floats, others: Floats) -> Floats:
    low = np.maximum(boxes[:, None, :2], others[:, :2])
    high = np.minimum(boxes[:, None, 2:], others[:, 2:])
    area: Floats = (high - low).clip(0).prod(axis=2).sum(axis=1)
    return area
