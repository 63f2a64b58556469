"""From the user's files to containers."""

from blockggm.io.layout import Layout
from blockggm.io.reading import Dataset, read_dataset

__all__ = ["Dataset", "Layout", "read_dataset"]
