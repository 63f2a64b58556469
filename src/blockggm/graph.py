"""The weighted, undirected graph that every model returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from blockggm.numerics.arrays import Floats

if TYPE_CHECKING:
    import networkx as nx


def centralities(adjacency: sparse.csr_array) -> dict[str, Any]:
    """Return each variable's number of edges, and the sums of their sizes and of their weights."""
    return {
        "degree": np.diff(adjacency.indptr),
        "strength": abs(adjacency).sum(axis=1),
        "signed_strength": adjacency.sum(axis=1),
    }


class Graph:
    """Named variables and the weighted edges between them.

    Parameters
    ----------
    names : sequence of str
        One name per variable.
    weights : array or sparse matrix of shape (p, p)
        The non-zero entries above the diagonal are the edges.
    attributes : mapping of str to array or sparse matrix of shape (p, p), optional
        Further columns for `edges`, read at each edge's position.
    node_attributes : mapping of str to array of shape (p,), optional
        Further columns for `nodes`.

    Attributes
    ----------
    names : list of str
    node_attributes : dict of str to array
    adjacency : scipy.sparse.csr_array of shape (p, p)
        The weights: symmetric, with an empty diagonal.

    Examples
    --------
    >>> Graph(["a", "b", "c"], np.array([[1, 0.2, 0], [0.2, 1, -0.5], [0, -0.5, 1]])).edges
      source target  weight
    0      b      c    -0.5
    1      a      b     0.2
    """

    def __init__(
        self,
        names: Sequence[str],
        weights: Any,
        attributes: Mapping[str, Any] | None = None,
        node_attributes: Mapping[str, Any] | None = None,
    ) -> None:
        upper = sparse.triu(sparse.coo_array(weights, dtype=float), k=1, format="csr")
        upper.eliminate_zeros()
        self.names = list(names)
        self.adjacency = sparse.csr_array(upper + upper.T)
        pairs = upper.tocoo()
        order = np.argsort(-np.abs(pairs.data), kind="stable")
        self._sources, self._targets = pairs.row[order], pairs.col[order]
        self._columns: dict[str, Floats] = {"weight": pairs.data[order]}
        for name, values in (attributes or {}).items():
            at_edges = values[self._sources, self._targets] if pairs.nnz else []
            self._columns[name] = np.asarray(
                at_edges, bool if values.dtype == bool else float
            ).ravel()
        self.node_attributes = dict(node_attributes or {})

    @property
    def n_edges(self) -> int:
        """The number of edges."""
        return len(self._sources)

    @cached_property
    def edges(self) -> pd.DataFrame:
        """One row per edge, strongest first: source, target, weight and any attributes."""
        names = pd.Index(self.names)
        return pd.DataFrame(
            {"source": names[self._sources], "target": names[self._targets], **self._columns}
        )

    @cached_property
    def nodes(self) -> pd.DataFrame:
        """One row per variable: degree, strength, signed_strength and any attributes."""
        columns = centralities(self.adjacency) | self.node_attributes
        return pd.DataFrame(columns, pd.Index(self.names, name="variable"))

    @property
    def degrees(self) -> pd.Series[Any]:
        """Each variable's number of edges, hubs first."""
        return self.nodes["degree"].rename_axis(None).sort_values(ascending=False, kind="stable")

    def to_networkx(self) -> nx.Graph[str]:
        """Return a NetworkX graph with every variable as a node."""
        import networkx as nx

        graph: nx.Graph[str] = nx.Graph()
        graph.add_nodes_from(self.names)
        for edge in self.edges.to_dict("records"):
            source, target = edge.pop("source"), edge.pop("target")
            graph.add_edge(source, target, **{str(key): value for key, value in edge.items()})
        return graph

    def __repr__(self) -> str:
        return f"Graph({len(self.names)} variables, {self.n_edges} edges)"
