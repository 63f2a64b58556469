"""A result in plain words, for the terminal and for the page."""

from collections.abc import Collection

import pandas as pd

from blockggm.errors import counted
from blockggm.findings import Findings
from blockggm.report import changes
from blockggm.report.text import listed

_COLUMNS = {
    "lower": "Lower and upper bound its 95% interval.",
    "q_value": "A q-value is the lowest false discovery rate at which the edge passes its test.",
    "difference_q_value": (
        "The difference's q-value is that of the test that the groups' weights are equal. An edge "
        "is shared unless they differ and a group lacks it or has the opposite sign."
    ),
    "reversed": "A reversed edge is positive in one group and negative in another.",
    "stability": "Stability is the share of half-samples in which the edge was found again.",
}
_HEADINGS = {"p_value": "p", "q_value": "q", "difference_q_value": "difference q"}


def cell(value: object) -> str:
    """Format one value of a table."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:#.3g}".rstrip(".") if value else "0"
    return f"{value:,}" if isinstance(value, int) else str(value)


def heading(name: object) -> str:
    """Return a column's name as a narrow table shows it."""
    column = str(name)
    if column.startswith("partial correlation in "):
        return column.removeprefix("partial correlation ")
    return _HEADINGS.get(column, column)


def finding(result: Findings) -> str:
    """Say in a sentence what was found."""
    if result.is_difference:
        return changes.finding(result)
    found = (
        f"Found {counted(result.graph.n_edges, 'connection')} among "
        f"{counted(len(result.graph.names), 'variable')}"
    )
    if result.blocks is not None:
        return f"{found}, in {counted(result.blocks['block'].nunique(), 'block')}."
    if result.graphs and result.graph.n_edges:
        shared = int(result.edges["shared"].sum())
        everyone = "both" if len(result.graphs) == 2 else f"all {len(result.graphs)}"
        return f"{found}, of which {everyone} groups share {shared:,}{_reversals(result)}."
    return f"{found}."


def _reversals(result: Findings) -> str:
    count = int(result.edges["reversed"].sum()) if "reversed" in result.edges else 0
    return f"; {count:,} {'is' if count == 1 else 'are'} reversed" * bool(count)


def data(result: Findings) -> str:
    """Say what was fitted to what."""
    return " ".join([f"{result.model} was fitted to {samples(result)}.", *groups(result)])


def samples(result: Findings) -> str:
    sample, variable = "sample", "variable" if result.times is None else "curve"
    if result.did("recordings"):
        sample, variable = "recording", "channel"
    variables = counted(len(result.graph.names), variable)
    subjects = result.n_subjects or result.n_samples
    whose = f" from {counted(subjects, 'subject')}" * (subjects < result.n_samples)
    return f"{counted(result.n_samples, sample)} of {variables}{whose}"


def groups(result: Findings) -> list[str]:
    """Return the sentence that names the groups and their sizes, if there are groups."""
    sizes = [f" (n = {size:,})" for size in result.group_sizes] or [""] * len(result.classes)
    named = [f"'{label}'{size}" for label, size in zip(result.classes, sizes, strict=True)]
    return [f"The groups were {', '.join(named[:-1])} and {named[-1]}."] if named else []


def edge_table(result: Findings) -> pd.DataFrame:
    """Return the edges with the main columns first, where a narrow screen shows them."""
    own = [*result.group_columns, "shared", "reversed"]
    change = ["weight", "lower", "upper"] * result.is_difference
    edges, first = result.edges, ["source", "target", *change, *own]
    rest = sorted(edges.columns.difference(first, sort=False), key="stability".__eq__)
    return edges.filter([*first, *rest])


def group_table(result: Findings) -> pd.DataFrame:
    """Return each group's samples and edges, for a joint model."""
    present = result.edges[result.group_columns].to_numpy() != 0
    sizes = {"samples": result.group_sizes} if result.group_sizes else {}
    alone = present[present.sum(axis=1) == 1].sum(axis=0)
    counts = {"edges": present.sum(axis=0), "in this group only": alone}
    return pd.DataFrame({"group": result.classes} | sizes | counts)


def weight_name(result: Findings) -> str:
    if result.is_difference:
        return changes.weight_name(result)
    if result.did("band"):
        return "Partial coherence"
    return "Partial correlation" if result.is_signed else "Strength of the connection"


def columns(result: Findings, hidden: Collection[str] = ()) -> str:
    """Say what the columns of the edge table mean."""
    shown = set(result.edges).difference(hidden)
    meanings = [text for column, text in _COLUMNS.items() if column in shown]
    if result.graphs and not result.is_tested:
        meanings.append("An edge that one group lacks was not tested for a difference.")
    if result.is_difference and result.is_tested:
        if not result.classes:
            meanings.append(f"The {changes.own_value(result)} is that in the middle of the trait.")
        elif shown.issuperset(result.group_columns):
            meanings.append(
                f"Under each group's name is the pair's {changes.own_value(result)} there."
            )
    return " ".join([weights(result), *meanings])


def weights(result: Findings) -> str:
    if result.is_difference:
        return changes.weights(result)
    if result.times is not None:
        return "A weight is the size of the connection over all times, and has no sign."
    what = "partial coherence, unsquared," if result.did("band") else "partial correlation"
    how = "estimated without a penalty" if result.is_tested else "shrunk by the penalty"
    return f"A weight is the pair's {what} given all other variables, {how}."


def module_table(result: Findings, most: int | None = None) -> pd.DataFrame:
    """Return a row for each block, naming at `most` so many members, strongest first."""
    assert result.blocks is not None
    members = result.blocks.groupby("block")["variable"].agg(list)
    table = pd.DataFrame(
        {
            "block": members.index,
            "size": [len(names) for names in members],
            "stability": pd.array([result.block_stability[k - 1] for k in members.index], float),
            "variables": [listed(names, most) for names in members],
        }
    )
    return table.dropna(axis="columns", how="all") if len(table) else table
