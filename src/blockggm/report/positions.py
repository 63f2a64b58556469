"""Where the user wants the nodes of a figure."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from blockggm.data.names import positions as find
from blockggm.errors import InputError, quoted
from blockggm.io import Layout
from blockggm.io.formats.files import read_sheet
from blockggm.io.layout import Reading
from blockggm.numerics.arrays import Floats

Positions: TypeAlias = Mapping[str, Any] | pd.DataFrame | str | PathLike[str]


def coordinates(positions: Positions, names: Sequence[str]) -> Floats:
    """Return (p, 2) coordinates, with NaN for the variables that have none."""
    if isinstance(positions, str | PathLike):
        known, points = _read(Path(positions))
    else:
        frame = (
            positions if isinstance(positions, pd.DataFrame) else pd.DataFrame(dict(positions)).T
        )
        known, points = list(map(str, frame.index)), frame.select_dtypes("number").to_numpy(float)
    if points.shape[1] < 2:
        raise InputError("The positions lack x or y. Give each variable's name, x and y.")
    padded = np.vstack([points[:, :2], [np.nan, np.nan]])
    found = padded[[-1 if row is None else row for row in find(list(names), known)]]
    placed = np.isfinite(found).all(axis=1)
    if not placed.any():
        raise InputError(
            f"The positions are of {quoted(known)}, and the variables are {quoted(names)}. Give "
            "positions under the variables' names."
        )
    return np.where(placed[:, None], found, np.nan)


def _read(path: Path) -> tuple[list[str], Floats]:
    names, *columns = read_sheet(path, Reading(Layout(), only_text=True)).columns
    points = np.array([column.numbers() for column in columns[:2]], ndmin=2).T
    return [names.text(row) for row in range(len(names.cells))], points
