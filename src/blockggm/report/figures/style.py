"""The look that the figures share."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap

from blockggm.report.text import printable

# Okabe and Ito's, and Paul Tol's "muted", colours: readers with colour blindness tell them apart.
POSITIVE, NEGATIVE = "#D55E00", "#0072B2"
# Orange and blue stand for a sign, and for nothing else.
GROUPS = ("#009E73", "#AA4499", "#999933", "#332288", "#CC6677", "#117733")
MODULES = (
    "#332288",
    "#DDCC77",
    "#117733",
    "#BBAADD",
    "#882255",
    "#44AA99",
    "#CC6677",
    "#999933",
    "#AA4499",
)
INK, MUTED, FAINT = "#1A1A1A", "#666666", "#CCCCCC"
OUTLINE = "#AAAAAA"
SIGNED = LinearSegmentedColormap.from_list(
    "signed", ["#003A5D", NEGATIVE, "white", POSITIVE, "#7A3000"], N=255
)
UNSIGNED = LinearSegmentedColormap.from_list("unsigned", ["white", MUTED, "black"])

# Dollar signs in a user's name are not mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_LONGEST_NAME = 32


def axes_or_new(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="compressed").add_subplot()


def shortened(names: Iterable[str], among: Iterable[str] = ()) -> list[str]:
    """Return names as they are drawn. Long ones keep what tells them from the others.

    >>> shortened([f"How often in the last two weeks were you {q}, from 0 to 3" for q in "AB"])
    ['…A…', '…B…']
    """
    names = list(names)
    if max(map(len, names), default=0) <= _LONGEST_NAME:
        return list(map(printable, names))
    short = {name: _ends(name) for name in (*names, *among)}
    stems = {name: name[: _LONGEST_NAME // 2] for name in short if len(name) > _LONGEST_NAME}
    for alike in _confused(stems):
        short |= dict(zip(alike, _own_words(alike), strict=True))
    # Two batteries of questions may have the same items.
    for alike in _confused(short):
        for name, stem in zip(alike, _own_words(alike), strict=True):
            short[name] = f"{stem.rstrip('…')}…{short[name].lstrip('…')}"
    for alike in _confused(short):
        short |= {name: name for name in alike}
    return [printable(short[name]) for name in names]


def _ends(name: str) -> str:
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def _own_words(names: list[str]) -> list[str]:
    """Leave out the words with which all of these names begin and end."""
    words = [re.findall(r"[^\W_]+|.", name, re.DOTALL) for name in names]
    start = min(_count_shared(words), min(map(len, words)) - 1)
    end = min(_count_shared([own[:start:-1] for own in words]), min(map(len, words)) - start - 1)
    kept = ("".join(own[start : len(own) - end]).strip() for own in words)
    return ["…" * bool(start) + _ends(text) + "…" * bool(end) for text in kept]


def _count_shared(rows: list[list[str]]) -> int:
    return sum(1 for _ in takewhile(lambda own: len(set(own)) == 1, zip(*rows, strict=False)))


def _confused(short: dict[str, str]) -> list[list[str]]:
    alike = defaultdict(list)
    for text, drawn in short.items():
        alike[drawn].append(text)
    return [texts for texts in alike.values() if len(texts) > 1]


def group_color(index: int) -> str:
    return GROUPS[index] if index < len(GROUPS) else OUTLINE


def set_color(number: Any) -> str:
    """Return a subnetwork's colour, from those that no group has."""
    colors = ("#882255", "#DDAA33", "#8877BB")
    return colors[int(number) - 1] if number <= len(colors) else MUTED


def add_legend(ax: Axes, keys: list[Artist]) -> None:
    # Matplotlib would hide a label that starts with an underscore.
    labels = [re.sub("^_", " _", str(key.get_label())) for key in keys]
    look: Any = {"frameon": False, "fontsize": 8, "labelspacing": 0.4}
    legend = ax.legend(keys, labels, loc="center left", bbox_to_anchor=(1.02, 0.5), **look)
    for text in legend.get_texts():
        text.set(**LITERAL)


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
