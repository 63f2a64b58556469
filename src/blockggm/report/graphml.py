"""The graph for Cytoscape and Gephi. NetworkX's writer is too slow for 200,000 edges."""

from collections.abc import Iterator
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import pandas as pd

from blockggm.findings import Findings
from blockggm.report.text import printable

_TYPES = {"f": "double", "i": "long", "u": "long", "b": "boolean"}
_SPELLINGS: dict[str, Any] = {"f": repr, "i": repr, "b": ("false", "true").__getitem__}


def as_graphml(result: Findings) -> bytes:
    names = [printable(name) for name in result.graph.names]
    ids = [quoteattr(name) for name in names]
    nodes = result.nodes.assign(label=names)
    if result.blocks is not None:
        numbers = result.blocks["block"].astype(str)
        nodes["blocks"] = numbers.groupby(result.blocks["variable"]).agg(" ".join)
    edges = result.edges.drop(columns=["source", "target"])
    ends = (result.index_of(result.edges[end]).tolist() for end in ("source", "target"))
    lines = [
        '<?xml version="1.0" encoding="utf-8"?>',
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        *_keys("node", nodes),
        *_keys("edge", edges),
        '<graph edgedefault="undirected">',
        *(
            f"<node id={own}>{data}</node>"
            for own, data in zip(ids, _data("node", nodes), strict=True)
        ),
        *(
            f"<edge source={ids[source]} target={ids[target]}>{data}</edge>"
            for source, target, data in zip(*ends, _data("edge", edges), strict=True)
        ),
        "</graph>\n</graphml>\n",
    ]
    return "\n".join(lines).encode()


def _keys(element: str, table: pd.DataFrame) -> Iterator[str]:
    for place, (name, column) in enumerate(table.items()):
        kind = _TYPES.get(column.dtype.kind, "string")
        yield (
            f'<key id="{element[0]}{place}" for="{element}" '
            f'attr.name={quoteattr(printable(str(name)))} attr.type="{kind}"/>'
        )


def _data(element: str, table: pd.DataFrame) -> Iterator[str]:
    """Return each row's values, without those that are missing."""
    cells = [_cells(f"{element[0]}{k}", column) for k, (_, column) in enumerate(table.items())]
    return map("".join, zip(*cells, strict=True))


def _cells(key: str, column: "pd.Series[Any]") -> Iterator[str]:
    spell = _SPELLINGS.get(column.dtype.kind, lambda value: escape(printable(str(value))))
    for value, missing in zip(column.tolist(), column.isna().tolist(), strict=True):
        yield "" if missing else f'<data key="{key}">{spell(value)}</data>'
