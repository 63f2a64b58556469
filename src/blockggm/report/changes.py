"""A difference in words and short tables: between two groups, among more, or along a trait."""

import numpy as np
import pandas as pd

from blockggm.errors import counted
from blockggm.findings import Findings
from blockggm.report.text import listed


def comparison(result: Findings) -> str:
    """Return the words that follow "the networks differ"."""
    if not result.classes:
        return f"with {trait(result)}"
    labels = [f"'{label}'" for label in result.classes]
    if len(labels) > 4:
        return f"among the {len(labels)} groups"
    return f"{'between' if len(labels) == 2 else 'among'} {', '.join(labels[:-1])} and {labels[-1]}"


def trait(result: Findings) -> str:
    return f"'{result.trait}'" if result.trait else "the trait"


def finding(result: Findings) -> str:
    how, count, p_value = comparison(result), result.graph.n_edges, result.p_value
    candidates = counted(count, "change" if result.is_tested else "candidate change")
    if p_value is None:
        return f"Found {candidates} {how}; the networks as a whole were not tested."
    if p_value > result.settings["level"]:
        doubt = f"; the {candidates} listed may be chance" if count else ""
        what = "difference" if result.classes else "change"
        return f"No significant {what} {how} (p = {p_value:.3g}){doubt}."
    differ = "The networks differ" if result.classes else "The network changes"
    differ += f" {how} (p = {p_value:.3g})"
    if not count:
        sets = subnetwork_edges(result)["subnetwork"].nunique()
        within = f", in {counted(sets, 'subnetwork')}" * bool(sets)
        return f"{differ}{within}, but no single connection stands out."
    if result.is_automatic and result.settings["criterion"] == "test":
        return f"{differ}, in {counted(count, 'connection')}."
    return f"{differ}; {candidates} {'is' if count == 1 else 'are'} listed."


def sides(result: Findings) -> tuple[str, str]:
    """Say where a pair with a negative weight, and one with a positive, is more related."""
    if not result.classes:
        return f"where {trait(result)} is low", f"where {trait(result)} is high"
    return f"in '{result.classes[0]}'", f"in '{result.classes[1]}'"


def weight_name(result: Findings) -> str:
    if not result.has_scalar_edges:
        return "Change in partial coherency" if result.did("band") else "Size of the change"
    if not result.classes:
        return f"Slope of the {_measure(result)}"
    return f"{'Change in' if result.is_signed else 'Range of the'} {_measure(result)}"


def own_value(result: Findings) -> str:
    """Name what each group's column holds."""
    if result.times is not None:
        return "partial canonical correlation"
    ridge = "regularised " * result.did("connectomes")
    return f"{ridge}partial {'coherence' if result.did('band') else 'correlation'}"


def _is_gain_free(result: Findings) -> bool:
    """Only then does a change of precision measure one of partial correlation."""
    return result.did("gains") or result.did("connectomes")


def _measure(result: Findings) -> str:
    return own_value(result) if _is_gain_free(result) else "standardised precision"


def weights(result: Findings) -> str:
    """Say what a weight is."""
    if not result.has_scalar_edges:
        what = (
            "in partial coherency, of strength or phase" if result.did("band") else "over all times"
        )
        per = f", per unit of {trait(result)}" * (not result.classes)
        return f"A weight is the size of the change {what}{per}, and has no sign."
    shrunk = "" if result.is_tested else ", shrunk by the penalty"
    if len(result.classes) > 2:
        if result.is_tested:
            return f"A weight estimates the range of the pair's {_measure(result)} over groups."
        return (
            f"A weight is the largest gap in {_measure(result)} between a group and the rest"
            f"{shrunk}."
        )
    low, high = sides(result)
    if not result.classes:
        what = f"change in {_measure(result)} per unit of {trait(result)}"
        what += "" if _is_gain_free(result) else ", with its sign reversed"
    else:
        first, second = (high, low) if _is_gain_free(result) else (low, high)
        what = f"{_measure(result)} {first} minus that {second}"
    return (
        f"A weight estimates the pair's {what}{shrunk}. A positive one means that, given all other "
        f"variables, the pair is more positively related {high}."
    )


def subnetwork_edges(result: Findings) -> pd.DataFrame:
    """Return the pairs of the significant subnetworks."""
    if result.subnetworks is None:
        return pd.DataFrame(columns=["subnetwork", "source", "target", "statistic", "p_value"])
    level: float = result.settings["level"]
    return result.subnetworks[result.subnetworks["p_value"] <= level]


def subnetwork_members(result: Findings) -> dict[int, list[str]]:
    """Return each significant subnetwork's variables, those with the most pairs first."""
    ends = subnetwork_edges(result).melt("subnetwork", ["source", "target"], value_name="name")
    degrees = ends.groupby(["subnetwork", "name"], sort=False).size().rename("degree").reset_index()
    ranked = degrees.sort_values("degree", ascending=False, kind="stable")
    return dict(enumerate(ranked.groupby("subnetwork")["name"].agg(list), 1))


def subnetwork_table(result: Findings, most: int | None = None) -> pd.DataFrame:
    """Return a row for each significant subnetwork, naming at `most` so many members."""
    sets, members = subnetwork_edges(result).groupby("subnetwork"), subnetwork_members(result)
    table = sets["p_value"].agg(pairs="size", p_value="first").reset_index()
    return table.assign(
        size=[len(names) for names in members.values()],
        variables=[listed(names, most) for names in members.values()],
    )


SUBNETWORKS = (
    "A subnetwork is a connected set of pairs whose correlations change. Its p-value is "
    "family-wise, and is for the set as a whole, not for any one pair."
)


def amplitude_table(result: Findings) -> pd.DataFrame:
    """Return the variables whose amplitude differs at the false discovery rate, clearest first."""
    if result.amplitudes is None:
        return pd.DataFrame()
    fdr: float = result.settings["fdr"]
    rows = result.amplitudes[result.amplitudes["q_value"] <= fdr]
    # Per unit of a trait, such as a day of age, a ratio is very near 1.
    nearest = np.min(abs(rows["ratio"].to_numpy() - 1), initial=0.5)
    digits = 1 - int(np.floor(np.log10(max(nearest, 1e-12))))
    ratios = [f"{ratio:.{digits}f}" for ratio in rows["ratio"]]
    return rows.assign(ratio=ratios).sort_values("p_value", kind="stable")


def amplitudes(result: Findings) -> str:
    """Say what the table of amplitudes holds."""
    ratio = "its largest standard deviation in a group over its smallest"
    if not result.classes:
        ratio = f"the factor by which its standard deviation grows per unit of {trait(result)}"
    elif len(result.classes) == 2:
        ratio = "its standard deviation {1} over that {0}".format(*sides(result))
    return (
        f"These variables differ in amplitude {comparison(result)}, which is no change of "
        f"connection. A variable's ratio is {ratio}."
    )
