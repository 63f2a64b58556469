"""What a fit found, as plain data: the one source of every summary, figure and file."""

from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse

import blockggm
from blockggm.errors import InputError, quoted
from blockggm.graph import Graph
from blockggm.numerics.arrays import Floats, Ints
from blockggm.steps import EXPLANATION, NOTES, Step, sentences


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Summary:
    """The part of a result that `summary.json` holds. `docs/results.md` describes each field."""

    package_version: str = field(default_factory=cache(lambda: blockggm.__version__))
    command: str | None = None
    model: str
    kind: Literal["network", "joint", "difference"]
    settings: dict[str, Any]
    certificate: dict[str, Any]
    steps: list[Step]
    explanation: str
    notes: list[str]
    warnings: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    group_sizes: list[int] = field(default_factory=list)
    trait: str | None = None
    n_samples: int
    n_subjects: int | None = None
    n_missing: int
    n_components: int | None = None
    time_unit: str | None = None
    alpha: float
    alpha_coupling: float | None = None
    p_value: float | None = None
    objective: float | None = None
    block_stability: list[float | None] = field(default_factory=list)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Findings(Summary):
    """A fitted model's findings, without the model.

    Attributes
    ----------
    graph : Graph
    graphs : dict of str to Graph
        Each group's own graph, for a joint model.
    blocks : DataFrame or None
        One row per membership: block, variable, strength and sign.
    block_scores, enrichment : DataFrame or None
        Each sample's score for each block, and the sets that are over-represented in blocks.
    subnetworks, amplitudes : DataFrame or None
        For a difference: a row for each pair of a connected set, and one for each variable.
    selection : DataFrame
        The penalties that were tried: alpha, n_edges and score.
    matrices : list of sparse arrays
        In the data's units: the precision matrix, Δ, or one precision matrix per class.
    times, eigenfunctions : arrays of shape (T,) and (p, T, M), or None
    """

    graph: Graph
    graphs: dict[str, Graph] = field(default_factory=dict)
    blocks: pd.DataFrame | None = None
    block_scores: pd.DataFrame | None = None
    enrichment: pd.DataFrame | None = None
    subnetworks: pd.DataFrame | None = None
    amplitudes: pd.DataFrame | None = None
    selection: pd.DataFrame
    matrices: list[sparse.csr_array]
    times: Floats | None = None
    eigenfunctions: Floats | None = None

    @classmethod
    def of_steps(cls, steps: list[Step], **own: Any) -> Self:
        explanation = " ".join(sentences(steps, EXPLANATION))
        return cls(steps=steps, explanation=explanation, notes=sentences(steps, NOTES), **own)

    @property
    def is_difference(self) -> bool:
        return self.kind == "difference"

    @property
    def is_automatic(self) -> bool:
        return self.settings["alpha"] == "auto" and self.settings["n_edges"] is None

    @property
    def has_scalar_edges(self) -> bool:
        """Whether a connection is one number. That of curves, or in a band, is a block of them."""
        return self.n_components is None and not self.did("band")

    @property
    def is_signed(self) -> bool:
        """Whether weights have a sign. The norm of a block has none, nor a range over groups."""
        return self.has_scalar_edges and not (self.is_difference and len(self.classes) > 2)

    def did(self, name: str) -> bool:
        """Whether the step of this name was taken."""
        return any(each.name == name for each in self.steps)

    @cached_property
    def edges(self) -> pd.DataFrame:
        """The graph's edges. A joint model adds each group's weight, and who has the edge."""
        if not self.graphs:
            return self.graph.edges
        pairs = pd.MultiIndex.from_frame(self.graph.edges[["source", "target"]])
        weights = {
            column: graph.edges.set_index(["source", "target"])["weight"]
            .reindex(pairs, fill_value=0)
            .to_numpy()
            for column, graph in zip(self.group_columns, self.graphs.values(), strict=True)
        }
        shared = np.all(list(weights.values()), axis=0) & ~self.graph.edges.get(
            "reversed", np.False_
        )
        return self.graph.edges.assign(shared=shared, **weights)

    @cached_property
    def nodes(self) -> pd.DataFrame:
        """The graph's centralities, a row for each variable. A joint model adds each group's."""
        own = [
            graph.nodes.add_suffix(f" in {label}", axis=1) for label, graph in self.graphs.items()
        ]
        return pd.concat([self.graph.nodes, *own], axis=1)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Those of `TABLES` that this result has."""
        return {name: table for name in TABLES if (table := getattr(self, name)) is not None}

    @property
    def is_tested(self) -> bool:
        """Whether each edge has a test of its own."""
        return "q_value" in self.graph.edges

    @property
    def group_columns(self) -> list[str]:
        """The columns of `edges` that hold each group's own value, in the order of `classes`."""
        if self.graphs:
            return [f"weight in {label}" for label in self.graphs]
        own = (f"partial correlation in {label}" for label in self.classes)
        return [column for column in own if column in self.graph.edges]

    def graph_of(self, group: Any = None) -> Graph:
        """Return one group's graph of a joint model, or with no group the whole graph."""
        if group is not None and str(group) not in self.graphs:
            raise InputError(
                f"There is no graph for the group {group!r}. "
                + (f"Use one of {quoted(self.graphs)}." if self.graphs else "Leave out the group.")
            )
        return self.graph if group is None else self.graphs[str(group)]

    def index_of(self, names: Any) -> Ints:
        return self._names.get_indexer(names)

    @cached_property
    def _names(self) -> "pd.Index[str]":
        return pd.Index(self.graph.names)

    def ranked_modules(self) -> Ints:
        """Return each variable's strongest and second strongest module, or 0, with shape (p, 2)."""
        ranked = np.zeros((len(self.graph.names), 2), np.intp)
        if self.blocks is not None:
            rows = self.blocks.sort_values("strength", ascending=False, kind="stable")
            rank = rows.groupby("variable").cumcount().to_numpy()
            variables = self.index_of(rows["variable"])
            ranked[variables[rank < 2], rank[rank < 2]] = rows["block"][rank < 2]
        return ranked

    def surface(self, source: str, target: str, group: Any = None) -> Floats:
        """Map a pair's block of Δ, or of the precision, back to time: φ_source(s)ᵀ B φ_target(t).

        Rows are s and columns are t, both at `times`. A joint model gives the mean over its
        groups, unless `group` picks one. A difference among three or more needs a `group`, which
        is compared with the rest.
        """
        if self.eigenfunctions is None:
            raise InputError("Only curves have a surface over time. For a table, use plot_matrix.")
        if self.is_difference and len(self.matrices) > 1:
            if group is None or str(group) not in self.classes:
                raise InputError(f"Give one of {quoted(self.classes)} as the `group` to compare.")
        else:
            self.graph_of(group)
        names, size = self.graph.names, self.eigenfunctions.shape[2]
        if unknown := [name for name in (source, target) if name not in names]:
            raise InputError(f"There is no variable {quoted(unknown)}. Use one of {quoted(names)}.")
        j, l = names.index(source), names.index(target)
        chosen = self.matrices if group is None else [self.matrices[self.classes.index(str(group))]]
        place = slice(j * size, (j + 1) * size), slice(l * size, (l + 1) * size)
        block = np.mean([matrix[place].toarray() for matrix in chosen], axis=0)
        surface: Floats = self.eigenfunctions[j] @ block @ self.eigenfunctions[l].T
        return surface

    def __repr__(self) -> str:
        return f"Findings({self.model}, {self.graph})"


# The fields that are data frames, each of which is saved under its name, without its index.
TABLES = tuple(
    each.name for each in fields(Findings) if each.type in (pd.DataFrame, pd.DataFrame | None)
)


def findings_of(model: Any) -> Findings:
    """Return the findings of a fitted estimator. `Findings` are returned as they are."""
    findings = getattr(model, "findings_", model)
    if not isinstance(findings, Findings):
        raise InputError(
            f"Pass a fitted model or a loaded result, not this {type(model).__name__}."
        )
    return findings


# The manual's name for what `load` returns.
Result = Findings
