"""Learn networks from tables and multichannel curves."""

from typing import TYPE_CHECKING

from blockggm.exports import lazy

if TYPE_CHECKING:
    from blockggm.data import Covariance, Curves, Recordings, Table
    from blockggm.errors import BlockGGMError, ClusterError, InputError, NoSolutionError
    from blockggm.graph import Graph
    from blockggm.models.differences import DifferentialNetwork, FuDGE
    from blockggm.models.grab import GRAB
    from blockggm.models.graphical_lasso import FunctionalGraphicalLasso, GraphicalLasso
    from blockggm.models.joint import JointGraphicalLasso
    from blockggm.report.saving import load, save
    from blockggm.selection.path import Path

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
    "Recordings",
    "Table",
    "load",
    "save",
]
__getattr__ = lazy(
    {
        "data": "Covariance Curves Recordings Table",
        "errors": "BlockGGMError ClusterError InputError NoSolutionError",
        "graph": "Graph",
        "models.differences": "DifferentialNetwork FuDGE",
        "models.grab": "GRAB",
        "models.graphical_lasso": "FunctionalGraphicalLasso GraphicalLasso",
        "models.joint": "JointGraphicalLasso",
        "report.saving": "load save",
        "selection.path": "Path",
    }
)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
