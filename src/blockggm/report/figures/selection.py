"""How the penalty was chosen."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from blockggm.findings import findings_of
from blockggm.report.figures import style

SIZE = (6.5, 3.6)
_SCORES = {
    "fdr": "Share of edges expected by chance",
    "cv": "Held-out loss",
    "scv": "Held-out loss",
    "stars": "Instability",
    "test": "Candidates that passed their test",
}
_MOST_COUNTS = 8


def plot_selection(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the score of each penalty that was tried, and mark the one that was used.

    If the penalty or the number of edges was given, the score is the number of edges.
    """
    result, ax = findings_of(model), style.axes_or_new(ax, SIZE)
    trials = result.selection.sort_values("alpha")
    scored = result.is_automatic and np.isfinite(trials["score"]).any()
    scores = trials["score" if scored else "n_edges"]
    ax.plot(trials["alpha"], scores, "o-", color=style.MUTED, markersize=4, linewidth=1.2)
    used = f"Used: alpha = {result.alpha:.3g}"
    ax.axvline(result.alpha, color=style.INK, linestyle="--", linewidth=1.2, label=used)
    ax.legend(frameon=False, fontsize=9)
    if trials["alpha"].max() > 5 * trials["alpha"].min() > 0:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(NullFormatter())
    criterion = result.settings["criterion"]
    ax.set_xlabel("Penalty, alpha", fontsize=9)
    ax.set_ylabel(_SCORES.get(criterion, criterion.upper()) if scored else "Edges", fontsize=9)
    ax.tick_params(labelsize=8)
    ax.spines[["top", "right"]].set_visible(False)
    if scored:
        _count_edges(ax, trials["alpha"].to_numpy(), trials["n_edges"].to_numpy())
    else:
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def _count_edges(ax: Axes, alphas: Any, counts: Any) -> None:
    """Mark the graph's size along the top, at penalties far enough apart to read."""
    places = ax.xaxis.get_transform().transform(alphas)
    kept = [0]
    for index, place in enumerate(places):
        if place - places[kept[-1]] > np.ptp(places) / _MOST_COUNTS:
            kept.append(index)
    top = ax.secondary_xaxis("top")
    top.set_xticks(alphas[kept], [f"{count:,}" for count in counts[kept]], fontsize=8)
    top.set_xticks([], minor=True)
    top.set_xlabel("Edges", fontsize=9)
