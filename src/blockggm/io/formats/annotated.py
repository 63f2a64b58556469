"""AnnData's .h5ad files: X, with `obs` to describe the samples."""

from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from blockggm.data.containers import Table
from blockggm.data.names import tidy
from blockggm.errors import InputError
from blockggm.io.formats import opening
from blockggm.io.formats.sheet import Sheet
from blockggm.io.layout import Reading
from blockggm.io.parts import Part


def read_h5ad(path: Path, reading: Reading) -> Part:
    """Return the chosen variables of X, which stay sparse if it is."""
    with opening(path, "AnnData", extra="anndata"):
        cells = import_module("anndata").read_h5ad(path)
    if cells.X is None:
        raise InputError(f"{path} has no X. Copy the layer that you want to X, and save it again.")
    names = [tidy(str(name)) for name in cells.var_names]
    kept = reading.chosen(names, str(path))
    table = Table(cells.X[:, kept], np.take(names, kept))
    values: Any = table.values if table.sparse_values is None else table.sparse_values
    obs = Sheet.whole(cells.obs.reset_index(allow_duplicates=True), f"obs of {path}")
    ids = np.array(cells.obs_names, str)
    return Part(str(path), values, table.names, ids=ids, annotations=obs)
