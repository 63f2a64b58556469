"""`report.html`: one file that needs no network."""

from base64 import b64encode
from math import isfinite
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from blockggm.errors import counted
from blockggm.findings import Findings
from blockggm.report import changes, methods, modules, wording
from blockggm.report.gallery import Picture


def as_html(result: Findings, pictures: list[Picture]) -> bytes:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "cell": wording.cell,
        "counted": counted,
        "heading": wording.heading,
        "base64": lambda data: b64encode(data).decode(),
        # Matplotlib has escaped the text in it.
        "inline": lambda svg: Markup(svg[svg.index(b"<svg") :].decode()),
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    paragraph, references = methods.describe(result)
    page = environment.get_template("report.html").render(
        result=result,
        wording=wording,
        changes=changes,
        modules=modules,
        subnetworks=changes.subnetwork_table(result).to_dict("records"),
        amplitudes=changes.amplitude_table(result),
        pictures=pictures,
        data=_for_script(result),
        blocks=_modules(result),
        methods=paragraph,
        references=references,
        reproduction=methods.reproduction(result),
    )
    return page.encode(errors="backslashreplace")


def _modules(result: Findings) -> list[dict[Any, Any]]:
    if result.blocks is None:
        return []
    sets = modules.enriched_sets(result)
    return [
        row
        | {"sets": sets[sets["block"] == row["block"]].drop(columns=["block", "p_value"])}
        | modules.details(result, row["block"])
        for row in wording.module_table(result).to_dict("records")
    ]


def _for_script(result: Findings) -> dict[str, Any]:
    """Return the edges by column, and the members of each set. Variables appear by position."""
    sets: Any = changes.subnetwork_members(result).items()
    if result.blocks is not None:
        sets = result.blocks.groupby("block")["variable"]
    return {
        "headings": {name: wording.heading(name) for name in result.edges},
        "names": result.graph.names,
        "columns": [
            [name, result.index_of(own).tolist() if place < 2 else _short(own)]
            for place, (name, own) in enumerate(wording.edge_table(result).items())
        ],
        "setKind": "subnetwork" if result.is_difference else "block",
        "sets": [[str(number), result.index_of(own).tolist()] for number, own in sets],
        "groupColumns": result.group_columns if result.graphs else [],
    }


def _short(column: "pd.Series[Any]") -> list[Any]:
    """Return the values as JSON can hold them, with no more digits than sorting needs."""
    if column.dtype.kind != "f":
        return column.tolist()
    return [float(f"{value:.5g}") if isfinite(value) else None for value in column.tolist()]
