"""What a fit found, as plain data: the one source of every summary, figure and file."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

import blockggm
from blockggm.errors import InputError, quoted
from blockggm.graph import Graph
from blockggm.numerics.arrays import Floats, Ints

_FEWEST_TIMES = 101
_FITTED = (
    "n_samples",
    "n_missing",
    "n_components",
    "alpha",
    "alpha_coupling",
    "p_value",
    "objective",
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Summary:
    """The part of a result that `summary.json` holds. `docs/results.md` describes each field."""

    package_version: str
    command: str | None
    model: str
    settings: dict[str, Any]
    certificate: dict[str, Any]
    explanation: str
    notes: list[str]
    warnings: list[str]
    classes: list[str]
    n_samples: int
    n_missing: int
    n_components: int | None
    alpha: float
    alpha_coupling: float | None
    p_value: float | None
    objective: float | None
    block_stability: list[float | None]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Summary):
    """A fitted model's findings, without the model.

    Attributes
    ----------
    graph : Graph
    graphs : dict of str to Graph
        Each group's own graph, for a joint model.
    blocks : DataFrame or None
        One row per membership: block, variable and strength.
    selection : DataFrame
        The penalties that were tried: alpha, n_edges and score.
    matrices : list of sparse arrays
        In the data's units: the precision matrix, Δ, or one precision matrix per class.
    times, eigenfunctions : arrays of shape (T,) and (p, T, M), or None
    """

    graph: Graph
    graphs: dict[str, Graph]
    blocks: pd.DataFrame | None
    selection: pd.DataFrame
    matrices: list[sparse.csr_array]
    times: Floats | None
    eigenfunctions: Floats | None

    @property
    def is_difference(self) -> bool:
        return bool(self.classes) and not self.graphs

    @property
    def is_automatic(self) -> bool:
        return self.settings["alpha"] == "auto" and self.settings["n_edges"] is None

    @property
    def is_signed(self) -> bool:
        """Whether weights have a sign. Those of curves are norms."""
        return self.n_components is None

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
        return self.graph.edges.assign(shared=np.all(list(weights.values()), axis=0), **weights)

    @property
    def group_columns(self) -> list[str]:
        return [f"weight in {label}" for label in self.graphs]

    def graph_of(self, group: Any = None) -> Graph:
        """Return one group's graph of a joint model, or with no group the whole graph."""
        if group is not None and str(group) not in self.graphs:
            raise InputError(
                f"There is no graph for the group {group!r}. "
                + (f"Use one of {quoted(self.graphs)}." if self.graphs else "Leave out the group.")
            )
        return self.graph if group is None else self.graphs[str(group)]

    def index_of(self, names: Any) -> Ints:
        return pd.Index(self.graph.names).get_indexer(names)

    def ranked_blocks(self) -> Ints:
        """Return each variable's strongest and second strongest block, or 0, with shape (p, 2)."""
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
        groups, unless `group` picks one.
        """
        if self.eigenfunctions is None:
            raise InputError("Only curves have a surface over time. For a table, use plot_matrix.")
        names, size = self.graph_of(group).names, self.eigenfunctions.shape[2]
        if unknown := [name for name in (source, target) if name not in names]:
            raise InputError(f"There is no variable {quoted(unknown)}. Use one of {quoted(names)}.")
        j, l = names.index(source), names.index(target)
        chosen = self.matrices if group is None else [self.matrices[self.classes.index(str(group))]]
        place = slice(j * size, (j + 1) * size), slice(l * size, (l + 1) * size)
        block = np.mean([matrix[place].toarray() for matrix in chosen], axis=0)
        surface: Floats = self.eigenfunctions[j] @ block @ self.eigenfunctions[l].T
        return surface

    def __repr__(self) -> str:
        return f"Result({self.model}, {self.graph})"


def as_result(model: Any) -> Result:
    """Return the findings of a fitted estimator. A `Result` is returned as it is."""
    if isinstance(model, Result):
        return model
    if not hasattr(model, "graph_"):
        raise InputError(
            f"Pass a fitted model or a loaded result, not this {type(model).__name__}."
        )
    classes = list(getattr(model, "classes_", []))
    graphs = {str(label): model.graphs_[label] for label in classes if hasattr(model, "graphs_")}
    times = _times(model)
    return Result(
        package_version=blockggm.__version__,
        command=None,
        model=type(model).__name__,
        settings={name: _plain(value) for name, value in model.get_params().items()},
        certificate={
            name: _plain(getattr(model, f"{name}_")) for name in ("converged", "residual", "n_iter")
        },
        explanation=model.explanation_,
        notes=list(model.notes_),
        warnings=[],
        classes=[str(label) for label in classes],
        **{name: _plain(getattr(model, f"{name}_", None)) for name in _FITTED},
        block_stability=[_plain(value) for value in getattr(model, "block_stability_", [])],
        graph=model.graph_,
        graphs=graphs,
        blocks=getattr(model, "block_strengths_", None),
        selection=model.selection_,
        matrices=[sparse.csr_array(matrix) for matrix in _matrices(model)],
        times=times,
        eigenfunctions=None if times is None else model.basis_(times),
    )


def _matrices(model: Any) -> list[Any]:
    if hasattr(model, "precisions_"):
        return [model.precisions_[label] for label in model.classes_]
    return [model.delta_ if hasattr(model, "delta_") else model.precision_]


def _times(model: Any) -> Floats | None:
    if not hasattr(model, "basis_"):
        return None
    basis = model.basis_.smoother.basis
    return np.linspace(basis.start, basis.stop, max(_FEWEST_TIMES, 3 * basis.size))


def _plain(value: Any) -> Any:
    """Return a value that strict JSON can hold."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not np.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else type(value).__name__
