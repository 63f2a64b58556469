"""The containers of data, and the ways to get them from objects and from files."""

from typing import TYPE_CHECKING

from blockggm.data.containers import Covariance, Curves, Recordings, Table
from blockggm.data.objects import Data, as_data
from blockggm.exports import lazy

if TYPE_CHECKING:
    from blockggm.io import Dataset, Layout, read_dataset

__all__ = [
    "Covariance",
    "Curves",
    "Data",
    "Dataset",
    "Layout",
    "Recordings",
    "Table",
    "as_data",
    "read_dataset",
]
__getattr__ = lazy({"io": "Dataset Layout read_dataset"})
