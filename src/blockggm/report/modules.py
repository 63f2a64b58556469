"""What the report says of each module beyond its members: its samples and its enriched sets."""

import pandas as pd

from blockggm.errors import counted
from blockggm.findings import Findings
from blockggm.report.text import listed

_EXTREMES = 3
_MOST_MEMBERS = 6


def enriched_sets(result: Findings) -> pd.DataFrame:
    """Return the rows of the enrichment that pass the false discovery rate, naming few members."""
    if (table := result.enrichment) is None:
        return pd.DataFrame(columns=["block", "p_value"])
    passing: pd.DataFrame = table[table["q_value"] <= result.settings["fdr"]]
    return passing.assign(
        members=[listed(own.split(", "), _MOST_MEMBERS) for own in passing["members"]]
    )


def enrichment(result: Findings) -> str:
    table, rate = enriched_sets(result), f"at a false discovery rate of {result.settings['fdr']:g}"
    if table.empty:
        return f"No set is over-represented in any block {rate}."
    sets, blocks = (
        counted(table["set"].nunique(), "set"),
        counted(table["block"].nunique(), "block"),
    )
    return f"Found {sets} over-represented in {blocks}, {rate}."


def details(result: Findings, block: int) -> dict[str, str]:
    """Name the members that run against the rest, and the samples at both ends of the score."""
    assert result.blocks is not None
    own = result.blocks[result.blocks["block"] == block]
    opposed = own["variable"][own["sign"] < 0].tolist() if "sign" in own else []
    samples = []
    if result.block_scores is not None:
        scores = result.block_scores.set_index("sample")[f"block_{block}"]
        ends = scores.nlargest(_EXTREMES), scores.nsmallest(_EXTREMES)
        samples = [
            ", ".join(f"{name} ({score:+.1f})" for name, score in end.items()) for end in ends
        ]
    highest, lowest = samples or ("", "")
    return {"opposed": ", ".join(opposed), "highest": highest, "lowest": lowest}
