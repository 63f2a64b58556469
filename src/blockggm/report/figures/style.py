"""The look that the figures share."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap

from blockggm.report.text import printable

# Okabe and Ito's, and Paul Tol's "muted", colours: readers with colour blindness tell them apart.
POSITIVE, NEGATIVE = "#D55E00", "#0072B2"
GROUPS = (POSITIVE, NEGATIVE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MODULES = (
    "#332288",
    "#DDCC77",
    "#117733",
    "#88CCEE",
    "#882255",
    "#44AA99",
    "#CC6677",
    "#999933",
    "#AA4499",
)
INK, MUTED, FAINT = "#1A1A1A", "#666666", "#CCCCCC"
SIGNED = LinearSegmentedColormap.from_list(
    "signed", ["#003A5D", NEGATIVE, "white", POSITIVE, "#7A3000"], N=255
)
UNSIGNED = LinearSegmentedColormap.from_list("unsigned", ["white", NEGATIVE, "#002238"])

# Dollar signs in a user's name are not mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_LONGEST_NAME = 32


def axes_or_new(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="compressed").add_subplot()


def shown(name: str) -> str:
    """Return a name as it is drawn. A long one keeps both ends, where names usually differ."""
    text, half = printable(name), _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"


def size_in_points(ax: Axes) -> tuple[float, float]:
    box, scale = ax.bbox, 72 / ax.figure.dpi
    return box.width * scale, box.height * scale


def footnote(ax: Axes, text: str) -> None:
    ax.set_xlabel(text, fontsize=8, color=MUTED, **LITERAL)


def add_colorbar(ax: Axes, image: ScalarMappable, label: str, extend: str = "neither") -> None:
    bar = ax.figure.colorbar(image, ax=ax, extend=extend, shrink=0.7, pad=0.03, aspect=25)
    bar.set_label(label, fontsize=9)
    bar.ax.tick_params(labelsize=8)
    bar.ax.yaxis.get_offset_text().set_fontsize(8)


def color_scale(signed: bool, limit: float) -> dict[str, Any]:
    """Return the arguments of `imshow` that make zero white."""
    return {"cmap": SIGNED if signed else UNSIGNED, "vmin": -limit * signed, "vmax": limit}
