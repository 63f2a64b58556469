"""The figures of a report, as SVG with their captions."""

import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from blockggm.findings import Findings
from blockggm.report import changes, timing
from blockggm.report.figures import intervals, matrices, network, selection, surface
from blockggm.report.positions import Positions

_MOST_PANELS = 4
# Text stays text, which editors can change and browsers can draw in any script.
_SVG: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "blockggm",
    "svg.image_inline": True,
    "text.usetex": False,
}


@dataclass(frozen=True)
class Picture:
    """In `svg`, a network's nodes are links for the page. `file` has none."""

    name: str
    title: str
    caption: str
    svg: bytes

    @property
    def file(self) -> bytes:
        return re.sub(rb"</?a\b[^>]*>", b"", self.svg)


def draw_pictures(result: Findings, positions: Positions | None) -> list[Picture]:
    with matplotlib.rc_context(_SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        return list(_pictures(result, positions))


def _pictures(result: Findings, positions: Positions | None) -> Iterator[Picture]:
    if result.graph.n_edges:
        draw = partial(network.plot_network, result, positions=positions)
        figure = _figure(network.size_of(result, positions), draw)
        caption = "Wider edges are stronger, and larger nodes have more edges."
        yield Picture("network", "Network", caption, _svg(figure))
        if result.times is not None:
            yield from _over_time(result)
        if "lower" in result.edges:
            figure = _figure(intervals.size_of(result), partial(intervals.plot_intervals, result))
            caption = "The intervals do not allow for the choice of these edges among all pairs."
            yield Picture("intervals", "Intervals", caption, _svg(figure))
        if result.is_difference and result.group_columns:
            figure = _figure(intervals.size_of(result), partial(intervals.plot_groups, result))
            caption = "How each changed pair is related in each group."
            yield Picture("groups", "Groups", caption, _svg(figure))
        yield _matrix(result)
    if len(changes.subnetwork_edges(result)):
        draw = partial(network.plot_subnetworks, result, positions=positions)
        figure = _figure(network.size_of(result, positions), draw)
        yield Picture("subnetworks", "Subnetworks", changes.SUBNETWORKS, _svg(figure))
    if result.blocks is not None and len(result.blocks):
        figure = _figure(matrices.MEMBERSHIPS_SIZE, partial(matrices.plot_memberships, result))
        caption = "A variable may be in several blocks, or in none."
        yield Picture("memberships", "Memberships", caption, _svg(figure))
    if len(result.selection) > 1 and result.graph.n_edges:
        svg = _svg(_figure(selection.SIZE, partial(selection.plot_selection, result)))
        caption = "Each dot is a fit that was tried."
        yield Picture("selection", "Choice of the penalty", caption, svg)


def _matrix(result: Findings) -> Picture:
    groups = list(result.graphs)[:_MOST_PANELS]
    panels = [partial(matrices.plot_matrix, result, group=group) for group in groups or (None,)]
    figure = _figure((4.8, 4.4) if groups else matrices.size_of(result), *panels)
    order = "community (Louvain's method)" if result.blocks is None else "block"
    caption = f"The weight of each pair, with the variables ordered by {order}. White is no edge."
    caption += f" These are the first {len(groups)} groups." * (len(groups) < len(result.graphs))
    return Picture("matrix", "Matrix", caption, _svg(figure))


def _over_time(result: Findings) -> Iterator[Picture]:
    edges = result.edges.head(_MOST_PANELS)
    pairs = list(zip(edges["source"], edges["target"], strict=True))
    figure = _figure((4.3, 2.9), *(partial(surface.plot_timing, result, pair) for pair in pairs))
    top = max(ax.get_ylim()[1] for ax in figure.axes)
    for ax in figure.axes:
        ax.set_ylim(0, top)
    caption = " ".join(timing.when(result, *pair) for pair in pairs)
    if any(course.is_rhythm for pair in pairs for course in timing.courses(result, *pair)):
        caption += " Rhythms are drawn as their envelopes."
    yield Picture("timing", "When in time", caption, _svg(figure))

    # The surface of a rhythm, or of an edge without a window, is a chequerboard that says nothing.
    pairs = [
        p for p in pairs if any(c.window and not c.is_rhythm for c in timing.courses(result, *p))
    ]
    if not pairs or (result.is_difference and len(result.classes) > 2):
        return
    figure = _figure((4.3, 3.4), *(partial(surface.plot_surface, result, pair) for pair in pairs))
    images = [image for ax in figure.axes for image in ax.images]
    top = max(image.get_clim()[1] for image in images)
    for image in images:
        image.set_clim(-top, top)
    meaning = (
        "Orange: given the rest, the two are positively related at these times. Blue: negatively."
    )
    if result.is_difference:
        low, high = changes.sides(result)
        meaning = (
            f"Orange: given the rest, the two are more positively related at these times {high}. "
            f"Blue: {low}."
        )
    mean = ", averaged over the groups" if result.graphs else ""
    caption = f"Those of the edges above that have a window{mean}. {meaning}"
    yield Picture("surfaces", "Pairs of times", caption, _svg(figure))


def _figure(size: tuple[float, float], *panels: Callable[..., object]) -> Figure:
    columns, rows = min(len(panels), 2), (len(panels) + 1) // 2
    figure = Figure((columns * size[0], rows * size[1]))
    figure.set_layout_engine("compressed", h_pad=0.12, w_pad=0.1)
    for index, draw in enumerate(panels, 1):
        draw(ax=figure.add_subplot(rows, columns, index))
    return figure


def _svg(figure: Figure) -> bytes:
    file = BytesIO()
    figure.savefig(file, format="svg", dpi=200, bbox_inches="tight", metadata={"Date": None})
    return file.getvalue()
