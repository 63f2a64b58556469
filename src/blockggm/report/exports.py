"""The files that other programs read."""

import csv
from io import BytesIO

import pandas as pd

from blockggm.findings import Findings
from blockggm.report.text import not_a_formula, printable


def as_csv(frame: pd.DataFrame) -> bytes:
    texts = frame.select_dtypes(exclude=["number", "bool"])
    safe = frame.assign(**{str(name): texts[name].map(not_a_formula) for name in texts})
    text = safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    # Without a byte-order mark, Excel takes UTF-8 for the local code page.
    return text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace")


def as_graphml(result: Findings) -> bytes:
    import networkx as nx

    ids = {name: printable(name) for name in result.graph.names}
    graph: nx.Graph[str] = nx.Graph()
    graph.add_nodes_from((node, {"label": node}) for node in ids.values())
    if result.blocks is not None:
        for name, blocks in result.blocks.groupby("variable")["block"].agg(list).items():
            graph.nodes[ids[str(name)]]["blocks"] = " ".join(map(str, blocks))
    for edge in result.edges.rename(columns=printable).to_dict("records"):
        ends = ids[edge.pop("source")], ids[edge.pop("target")]
        graph.add_edges_from([(*ends, {str(key): value for key, value in edge.items()})])
    file = BytesIO()
    nx.write_graphml(graph, file)
    return file.getvalue()
