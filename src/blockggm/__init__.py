"""Learn networks from tables and multichannel curves."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from blockggm.data import Covariance, Curves, Table
    from blockggm.errors import BlockGGMError, ClusterError, InputError, NoSolutionError
    from blockggm.graph import Graph
    from blockggm.models.differences import DifferentialNetwork, FuDGE
    from blockggm.models.grab import GRAB
    from blockggm.models.graphical_lasso import FunctionalGraphicalLasso, GraphicalLasso
    from blockggm.models.joint import JointGraphicalLasso
    from blockggm.report.saving import load, save
    from blockggm.selection.path import Path

# Names load on first use, so that `blockggm --help` imports no numeric library.
_HOMES = {
    "BlockGGMError": "errors",
    "Covariance": "data",
    "Curves": "data",
    "Graph": "graph",
    "InputError": "errors",
    "ClusterError": "errors",
    "NoSolutionError": "errors",
    "Table": "data",
    "GRAB": "models.grab",
    "DifferentialNetwork": "models.differences",
    "FuDGE": "models.differences",
    "FunctionalGraphicalLasso": "models.graphical_lasso",
    "GraphicalLasso": "models.graphical_lasso",
    "JointGraphicalLasso": "models.joint",
    "Path": "selection.path",
    "load": "report.saving",
    "save": "report.saving",
}

__all__ = [
    "GRAB",
    "BlockGGMError",
    "ClusterError",
    "Covariance",
    "Curves",
    "DifferentialNetwork",
    "FuDGE",
    "FunctionalGraphicalLasso",
    "Graph",
    "GraphicalLasso",
    "InputError",
    "JointGraphicalLasso",
    "NoSolutionError",
    "Path",
    "Table",
    "load",
    "save",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
