"""The figures of a report, as SVG with their captions."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from blockggm.findings import Findings
from blockggm.report.figures import matrices, network, selection, surface
from blockggm.report.positions import Positions

_SURFACES = 4
# Text stays text, which editors can change and browsers can draw in any script.
_SVG: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "blockggm",
    "svg.image_inline": True,
    "text.usetex": False,
}


@dataclass(frozen=True)
class Picture:
    name: str
    title: str
    caption: str
    svg: bytes


def draw_pictures(result: Findings, positions: Positions | None) -> list[Picture]:
    with matplotlib.rc_context(_SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        return list(_pictures(result, positions))


def _pictures(result: Findings, positions: Positions | None) -> Iterator[Picture]:
    if result.graph.n_edges:
        svg = _svg(network.SIZE, partial(network.plot_network, result, positions=positions))
        caption = "Wider edges are stronger, and larger nodes have more edges."
        yield Picture("network", "Network", caption, svg)
        svg = _svg(matrices.MATRIX_SIZE, partial(matrices.plot_matrix, result))
        yield Picture("matrix", "Matrix", "The weight of each pair. White is no edge.", svg)
    if result.blocks is not None and len(result.blocks):
        svg = _svg(matrices.MEMBERSHIPS_SIZE, partial(matrices.plot_memberships, result))
        caption = "A variable may be in several blocks, or in none."
        yield Picture("memberships", "Memberships", caption, svg)
    if result.graph.n_edges and result.times is not None:
        yield _surfaces(result)
    if len(result.selection) > 1:
        svg = _svg(selection.SIZE, partial(selection.plot_selection, result))
        yield Picture(
            "selection", "Choice of the penalty", "Each dot is a fit that was tried.", svg
        )


def _surfaces(result: Findings) -> Picture:
    edges = result.edges.head(_SURFACES)
    pairs = zip(edges["source"], edges["target"], strict=True)
    svg = _svg((4.3, 3.4), *(partial(surface.plot_surface, result, pair) for pair in pairs))
    meaning = (
        "Orange: the two are negatively related at these times, given the rest. Blue: positively."
    )
    if result.is_difference:
        first, second = result.classes
        meaning = (
            f"Orange: given the rest, the two are more positively related at these times in "
            f"'{second}'. Blue: in '{first}'."
        )
    mean = ", averaged over the groups" if result.graphs else ""
    return Picture("surfaces", "When in time", f"The strongest edges{mean}. {meaning}", svg)


def _svg(size: tuple[float, float], *panels: Callable[..., object]) -> bytes:
    columns, rows = min(len(panels), 2), (len(panels) + 1) // 2
    figure = Figure((columns * size[0], rows * size[1]), layout="compressed")
    for index, draw in enumerate(panels, 1):
        draw(ax=figure.add_subplot(rows, columns, index))
    file = BytesIO()
    figure.savefig(file, format="svg", dpi=200, bbox_inches="tight", metadata={"Date": None})
    return file.getvalue()
