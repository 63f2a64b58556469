"""When in time two curves are connected, or their connection differs."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from blockggm.errors import InputError
from blockggm.findings import Findings, findings_of
from blockggm.report import timing, wording
from blockggm.report.figures import style
from blockggm.report.text import printable

SIZE = (5.0, 4.2)


def plot_surface(
    model: Any, edge: tuple[str, str] | None = None, *, group: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw `Findings.surface` for one edge of a model of curves, by default the strongest.

    `group` picks one group of a joint model, or of a difference among three or more.
    """
    result = findings_of(model)
    source, target = _chosen(result, edge, group if result.graphs else None)
    surface = result.surface(source, target, group)
    assert result.times is not None
    ax, span = style.axes_or_new(ax, SIZE), (result.times[0], result.times[-1])
    scale = style.color_scale(True, np.abs(surface).max() or 1)
    if not result.is_difference:  # A positive relation has a negative precision.
        scale["cmap"] = scale["cmap"].reversed()
    image = ax.imshow(
        surface.T, origin="lower", extent=(*span, *span), interpolation="bilinear", **scale
    )
    style.add_colorbar(
        ax, image, "Change in precision, Δ(s, t)" if result.is_difference else "Precision, Θ(s, t)"
    )
    ax.plot(span, span, color=style.MUTED, linewidth=0.5, linestyle=":")
    first, second = _title(ax, result, source, target)
    ax.set_xlabel(f"Time s in {first}{_unit(result)}", fontsize=9, **style.LITERAL)
    ax.set_ylabel(f"Time t in {second}{_unit(result)}", fontsize=9, **style.LITERAL)
    return ax


def plot_timing(model: Any, edge: tuple[str, str] | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the size of one edge of curves over time, by default the strongest.

    Each of its two variables has a line, whose root mean square is the edge's weight. A rhythm is
    drawn as its envelope. A window that holds two thirds of the edge is shaded.
    """
    result = findings_of(model)
    source, target = _chosen(result, edge, None)
    courses, ax = timing.courses(result, source, target), style.axes_or_new(ax, SIZE)
    for course, name, dashes in zip(
        courses, _title(ax, result, source, target), ("-", "--"), strict=True
    ):
        ax.plot(course.times, course.sizes, dashes, color=style.INK, lw=1.3, label=f"In {name}")
        if window := course.window:
            ax.axvspan(*window, color=style.FAINT, alpha=0.4, linewidth=0)
    for text in ax.legend(frameon=False, fontsize=8).get_texts():
        text.set(**style.LITERAL)
    ax.margins(x=0, y=0.3)
    ax.set_ylim(bottom=0)
    ax.set_xlabel(f"Time{_unit(result) or ', as given in the data'}", fontsize=9, **style.LITERAL)
    ax.set_ylabel(f"{wording.weight_name(result)}\n(units of the weight)", fontsize=9)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _chosen(result: Findings, edge: tuple[str, str] | None, group: Any) -> tuple[str, str]:
    edges = result.graph_of(group).edges
    if edge is None and not len(edges):
        raise InputError("The graph has no edge to draw. Ask for candidates with `n_edges`.")
    return edge or (edges["source"][0], edges["target"][0])


def _title(ax: Axes, result: Findings, *names: str) -> list[str]:
    drawn = style.shortened(names, result.graph.names)
    joint = " – " if sum(map(len, drawn)) < 40 else " –\n"
    ax.set_title(joint.join(drawn), fontsize=10, **style.LITERAL)
    ax.tick_params(labelsize=8)
    return drawn


def _unit(result: Findings) -> str:
    return f" ({printable(result.time_unit)})" if result.time_unit else ""
