"""A result's numbers as `arrays.npz`. Variables appear by position, so no name is ever parsed."""

from collections.abc import Mapping
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from blockggm.findings import TABLES, Findings
from blockggm.graph import Graph

_Columns = Mapping[str, Any]
_NAMED = ("source", "target", "variable")


def pack(result: Findings) -> bytes:
    """Store each table's columns under "table/column"."""
    tables: dict[str, Any] = dict(result.tables)
    suffixes = ["", *range(len(result.graphs))]
    for suffix, graph in zip(suffixes, [result.graph, *result.graphs.values()], strict=True):
        tables |= {f"graph{suffix}": graph.edges, f"nodes{suffix}": graph.node_attributes}
    tables |= {f"matrix{k}": _entries(matrix) for k, matrix in enumerate(result.matrices)}
    if result.times is not None:
        tables["basis"] = {"times": result.times, "eigenfunctions": result.eigenfunctions}
    arrays: dict[str, Any] = {
        f"{table}/{key}": result.index_of(values) if key in _NAMED else _plain(values)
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
    basis = tables.get("basis", {})
    return {
        "graph": _graph(tables, "", names),
        "graphs": {
            label: _graph(tables, str(k), names)
            for k, label in enumerate(classes)
            if f"graph{k}" in tables
        },
        **{name: _frame(tables[name], names) for name in TABLES if name in tables},
        "matrices": [_matrix(each) for key, each in tables.items() if key.startswith("matrix")],
        "times": basis.get("times"),
        "eigenfunctions": basis.get("eigenfunctions"),
    }


def _plain(values: Any) -> NDArray[Any]:
    array = np.asarray(values)
    return array.astype(str) if array.dtype == object else array


def _frame(columns: _Columns, names: list[str]) -> pd.DataFrame:
    known = pd.Index(names)
    return pd.DataFrame({k: known[own] if k in _NAMED else own for k, own in columns.items()})


def _entries(matrix: sparse.csr_array) -> _Columns:
    entries = matrix.tocoo()
    return {"row": entries.row, "column": entries.col, "value": entries.data, "shape": matrix.shape}


def _matrix(entries: _Columns) -> sparse.csr_array:
    places = entries["row"], entries["column"]
    return sparse.csr_array((entries["value"], places), shape=tuple(entries["shape"]))


def _graph(tables: Mapping[str, _Columns], suffix: str, names: list[str]) -> Graph:
    edges = tables[f"graph{suffix}"]
    places, shape = (edges["source"], edges["target"]), (len(names), len(names))
    columns = {
        key: sparse.csr_array((values, places), shape=shape)
        for key, values in edges.items()
        if key not in _NAMED
    }
    return Graph(names, columns.pop("weight"), columns, tables.get(f"nodes{suffix}"))
