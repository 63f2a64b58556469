"""The summary on standard output."""

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from blockggm.errors import counted
from blockggm.findings import Findings
from blockggm.report import changes, modules, timing, wording
from blockggm.report.text import printable

_MOST_ROWS = 10
_MOST_MEMBERS = 8
# The columns that a table gives up, in turn, before it would break names across lines.
_SPARE = ["stability"], ["lower", "upper"]


def print_summary(result: Findings) -> None:
    say(wording.finding(result), "bold")
    say(f"{wording.data(result)} {result.explanation}")
    for note in result.notes:
        say(f"Note: {note}", "dim")
    if result.graph.n_edges:
        _print_edges(result)
        if result.times is not None:
            say(timing.when(result, result.edges["source"][0], result.edges["target"][0]))
    if result.blocks is not None and len(result.blocks):
        print_table(wording.module_table(result, _MOST_MEMBERS), "blocks")
    if result.enrichment is not None:
        say(modules.enrichment(result))
        if len(best := modules.enriched_sets(result).drop_duplicates("block")):
            print_table(best[["block", "set", "overlap", "size", "q_value"]], "sets")
    if len(subnetworks := changes.subnetwork_table(result, _MOST_MEMBERS)):
        print_table(subnetworks, "subnetworks")
        say(changes.SUBNETWORKS)
    if len(amplitudes := changes.amplitude_table(result)):
        print_table(amplitudes.drop(columns="p_value"), "variables")
        say(changes.amplitudes(result))


def _print_edges(result: Findings) -> None:
    """Leave the p-values to the files, so that the table fits a terminal."""
    edges, hidden = wording.edge_table(result), ["p_value"]
    if result.graphs:
        _print_by_group(result, edges)
        hidden += ["lower"]
    else:
        for spare in (*_SPARE, result.group_columns):
            hidden += spare * (
                _width(edges.drop(columns=hidden, errors="ignore")) > Console().width
            )
        print_table(edges.drop(columns=hidden, errors="ignore"), "edges")
    say(wording.columns(result, hidden))


def _print_by_group(result: Findings, edges: pd.DataFrame) -> None:
    print_table(wording.group_table(result), "groups")
    shared, flipped = edges["shared"], edges.get("reversed", False) & ~edges["shared"]
    for title, chosen, test in (
        ("In all groups", shared, "q_value"),
        ("In some groups only", ~shared & ~flipped, "difference_q_value"),
        *[("Reversed", flipped, "difference_q_value")] * bool(flipped.any()),
    ):
        rows = edges[chosen].filter(["source", "target", *result.group_columns, test, "stability"])
        say(f"\n{title}: {counted(len(rows), 'edge')}", "bold")
        if len(rows):
            print_table(rows, "edges")


def say(text: str, style: str = "") -> None:
    console = Console()
    console.print(_text(console, text, "\n"), style=style, soft_wrap=not console.is_terminal)


def print_table(frame: pd.DataFrame, rows_are: str) -> None:
    console, frame = Console(), frame.rename(columns=wording.heading)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name, column in frame.items():
        numeric = pd.api.types.is_numeric_dtype(column)
        table.add_column(
            _text(console, str(name)), justify="right" if numeric else "left", overflow="fold"
        )
    for row in frame.head(_MOST_ROWS).itertuples(index=False):
        table.add_row(*(_text(console, wording.cell(value)) for value in row))
    console.print("", table)
    if len(frame) > _MOST_ROWS:
        say(f"and {len(frame) - _MOST_ROWS:,} more {rows_are}", "dim")
    console.print()


def _width(frame: pd.DataFrame) -> int:
    """Return the narrowest width at which no word is broken."""
    shown = frame.head(_MOST_ROWS).rename(columns=wording.heading)
    texts = (" ".join(map(wording.cell, [name, *own])) for name, own in shown.items())
    return sum(max(map(len, text.split()), default=0) + 3 for text in texts) - 3


def _text(console: Console, text: str, keep: str = "") -> Text:
    """Keep names from acting as markup or as escape codes, in whatever encoding the output has."""
    encoded = printable(text, keep).encode(console.encoding, "backslashreplace")
    return Text(encoded.decode(console.encoding))
