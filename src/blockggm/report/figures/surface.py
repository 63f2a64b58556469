"""When in time two curves are connected, or their connection differs."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from blockggm.errors import InputError
from blockggm.findings import findings_of
from blockggm.report.figures import style

SIZE = (5.0, 4.2)


def plot_surface(
    model: Any, edge: tuple[str, str] | None = None, *, group: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw `Findings.surface` for one edge of a model of curves, by default the strongest.

    `group` picks one group of a joint model.
    """
    result = findings_of(model)
    edges = result.graph_of(group).edges
    if edge is None and not len(edges):
        raise InputError("The graph has no edge to draw. Ask for candidates with `n_edges`.")
    source, target = edge or (edges["source"][0], edges["target"][0])
    surface = result.surface(source, target, group)
    assert result.times is not None
    ax, span = style.axes_or_new(ax, SIZE), (result.times[0], result.times[-1])
    scale = style.color_scale(True, np.abs(surface).max() or 1)
    image = ax.imshow(
        surface.T, origin="lower", extent=(*span, *span), interpolation="bilinear", **scale
    )
    style.add_colorbar(
        ax, image, "Change in precision, Δ(s, t)" if result.is_difference else "Precision, Θ(s, t)"
    )
    ax.plot(span, span, color=style.MUTED, linewidth=0.5, linestyle=":")
    ax.set_xlabel(f"Time s in {style.shown(source)}", fontsize=9, **style.LITERAL)
    ax.set_ylabel(f"Time t in {style.shown(target)}", fontsize=9, **style.LITERAL)
    ax.tick_params(labelsize=8)
    return ax
