"""A result in plain words, for the terminal and for the page."""

import pandas as pd

from blockggm.errors import counted
from blockggm.findings import Findings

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


def cell(value: object) -> str:
    """Format one value of a table."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:#.3g}".rstrip(".") if value else "0"
    return f"{value:,}" if isinstance(value, int) else str(value)


def finding(result: Findings) -> str:
    """Say in a sentence what was found."""
    if result.is_difference:
        return _changes(result)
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


def _changes(result: Findings) -> str:
    between = "between '{}' and '{}'".format(*result.classes)
    count, p_value = result.graph.n_edges, result.p_value
    candidates = counted(count, "candidate change")
    if p_value is None:
        return f"Found {candidates} {between}; the groups were not tested for a difference."
    if p_value > result.settings["level"]:
        listed = f"; the {candidates} listed may be chance" if count else ""
        return f"No significant difference {between} (p = {p_value:.3g}){listed}."
    differ = f"The networks differ {between} (p = {p_value:.3g})"
    if not count:
        return f"{differ}, but no single connection stands out."
    tested = result.is_automatic and result.settings["criterion"] == "test"
    return (
        f"{differ}, in {counted(count, 'connection')}."
        if tested
        else f"{differ}; {candidates} {'is' if count == 1 else 'are'} listed."
    )


def data(result: Findings) -> str:
    """Say what was fitted to what."""
    return " ".join([f"{result.model} was fitted to {samples(result)}.", *groups(result)])


def samples(result: Findings) -> str:
    variables = counted(len(result.graph.names), "variable" if result.times is None else "curve")
    subjects = result.n_subjects or result.n_samples
    whose = f" from {counted(subjects, 'subject')}" * (subjects < result.n_samples)
    return f"{counted(result.n_samples, 'sample')} of {variables}{whose}"


def groups(result: Findings) -> list[str]:
    """Return the sentence that names the groups and their sizes, if there are groups."""
    sizes = [f" (n = {size:,})" for size in result.group_sizes] or [""] * len(result.classes)
    named = [f"'{label}'{size}" for label, size in zip(result.classes, sizes, strict=True)]
    return [f"The groups were {', '.join(named[:-1])} and {named[-1]}."] if named else []


def edge_table(result: Findings) -> pd.DataFrame:
    """Return the edges with the main columns first, where a narrow screen shows them."""
    edges, first = result.edges, ["source", "target", *result.group_columns, "shared", "reversed"]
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
        return "Change in precision" if result.is_signed else "Size of the change"
    return "Partial correlation" if result.is_signed else "Strength of the connection"


def columns(result: Findings) -> str:
    """Say what the columns of the edge table mean."""
    meanings = [text for column, text in _COLUMNS.items() if column in result.edges]
    if result.graphs and not result.is_tested:
        meanings.append("An edge that one group lacks was not tested for a difference.")
    return " ".join([weights(result), *meanings])


def weights(result: Findings) -> str:
    if not result.is_signed:
        what = "change" if result.is_difference else "connection"
        return f"A weight is the size of the {what} over all times, and has no sign."
    if not result.is_difference:
        how = "estimated without a penalty" if result.is_tested else "shrunk by the penalty"
        return f"A weight is the pair's partial correlation given all other variables, {how}."
    first, second = result.classes
    return (
        f"A weight is the pair's precision in '{first}' minus that in '{second}'. A positive one "
        f"means that, given all other variables, the pair is more positively related in '{second}'."
    )


def module_table(result: Findings, most: int | None = None) -> pd.DataFrame:
    """Return a row for each block, naming at `most` so many members, strongest first."""
    assert result.blocks is not None
    members = result.blocks.groupby("block")["variable"].agg(list)
    table = pd.DataFrame(
        {
            "block": members.index,
            "size": [len(names) for names in members],
            "stability": pd.array([result.block_stability[k - 1] for k in members.index], float),
            "variables": [_listed(names, most or len(names)) for names in members],
        }
    )
    return table.dropna(axis="columns", how="all") if len(table) else table


def _listed(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" * (len(names) > most))
