"""AnnData's .h5ad files: X, with `obs` to describe the samples."""

from importlib import import_module
from pathlib import Path

import numpy as np

from blockggm.data.containers import Table
from blockggm.data.names import tidy
from blockggm.errors import InputError
from blockggm.io.formats import opening
from blockggm.io.formats.sheet import Sheet
from blockggm.io.layout import Reading
from blockggm.io.parts import Part
from blockggm.numerics.memory import require_memory


def read_h5ad(path: Path, reading: Reading) -> Part:
    """Return the chosen variables of X. Only those are made dense."""
    with opening(path, "AnnData", extra="anndata"):
        cells = import_module("anndata").read_h5ad(path)
    if cells.X is None:
        raise InputError(f"{path} has no X. Copy the layer that you want to X, and save it again.")
    names = [tidy(str(name)) for name in cells.var_names]
    kept = reading.chosen(names, str(path))
    require_memory(16 * cells.n_obs * len(kept), f"Reading {path}", "Choose genes with `columns`")
    values = cells.X[:, kept]
    table = Table(values.toarray() if hasattr(values, "toarray") else values, np.take(names, kept))
    obs = Sheet.whole(cells.obs.reset_index(allow_duplicates=True), f"obs of {path}")
    ids = np.array(cells.obs_names, str)
    return Part(str(path), table.values, table.names, ids=ids, annotations=obs)
