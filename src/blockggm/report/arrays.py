"""A result's numbers as `arrays.npz`. Variables appear by position, so no name is ever parsed."""

from collections.abc import Mapping
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from blockggm.findings import Findings
from blockggm.graph import Graph

_Columns = Mapping[str, Any]
_NAMED = ("source", "target", "variable")


def pack(result: Findings) -> bytes:
    """Store each table's columns under "table/column"."""
    tables: dict[str, Any] = {"graph": result.graph.edges, "selection": result.selection}
    tables |= {f"graph{k}": graph.edges for k, graph in enumerate(result.graphs.values())}
    tables |= {f"matrix{k}": _entries(matrix) for k, matrix in enumerate(result.matrices)}
    if result.blocks is not None:
        tables["blocks"] = result.blocks
    if result.times is not None:
        tables["basis"] = {"times": result.times, "eigenfunctions": result.eigenfunctions}
    arrays: dict[str, Any] = {
        f"{table}/{key}": result.index_of(values) if key in _NAMED else np.asarray(values)
        for table, columns in tables.items()
        for key, values in columns.items()
    }
    file = BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def unpack(content: bytes, names: list[str], classes: list[str]) -> dict[str, Any]:
    """Return the fields of `Findings` that `pack` stored."""
    tables: dict[str, dict[str, Any]] = {}
    with np.load(BytesIO(content), allow_pickle=False) as arrays:
        for path, values in arrays.items():
            table, key = path.split("/", 1)
            tables.setdefault(table, {})[key] = values
    blocks, basis = tables.get("blocks"), tables.get("basis", {})
    if blocks is not None:
        blocks["variable"] = pd.Index(names)[blocks["variable"]]
    return {
        "graph": _graph(tables["graph"], names),
        "graphs": {
            label: _graph(tables[f"graph{k}"], names)
            for k, label in enumerate(classes)
            if f"graph{k}" in tables
        },
        "blocks": None if blocks is None else pd.DataFrame(blocks),
        "selection": pd.DataFrame(tables["selection"]),
        "matrices": [_matrix(each) for key, each in tables.items() if key.startswith("matrix")],
        "times": basis.get("times"),
        "eigenfunctions": basis.get("eigenfunctions"),
    }


def _entries(matrix: sparse.csr_array) -> _Columns:
    entries = matrix.tocoo()
    return {"row": entries.row, "column": entries.col, "value": entries.data, "shape": matrix.shape}


def _matrix(entries: _Columns) -> sparse.csr_array:
    places = entries["row"], entries["column"]
    return sparse.csr_array((entries["value"], places), shape=tuple(entries["shape"]))


def _graph(edges: _Columns, names: list[str]) -> Graph:
    places, shape = (edges["source"], edges["target"]), (len(names), len(names))
    columns = {
        key: sparse.csr_array((values, places), shape=shape)
        for key, values in edges.items()
        if key not in _NAMED
    }
    return Graph(names, columns.pop("weight"), columns)
