"""Where the user wants the nodes of a figure."""

import re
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
    """Return (p, 2) or (p, 3) coordinates, with NaN for the variables that have none."""
    if isinstance(positions, str | PathLike):
        known, points = _read(Path(positions), names)
    else:
        known, points = _from_object(positions)
    if points.shape[1] < 2:
        raise InputError("The positions lack x or y. Give each variable's name, x and y.")
    padded = np.vstack([points, np.full(points.shape[1], np.nan)])
    found = padded[[-1 if row is None else row for row in find(list(names), known)]]
    placed = np.isfinite(found).all(axis=1)
    if not placed.any():
        raise InputError(
            f"The positions are of {quoted(known)}, and the variables are {quoted(names)}. Give "
            "positions under the variables' names."
        )
    found = np.where(placed[:, None], found, np.nan)
    is_flat = found.shape[1] == 3 and not np.ptp(found[placed, 2])
    return found[:, :2] if is_flat else found


def _from_object(positions: Mapping[str, Any] | pd.DataFrame) -> tuple[list[str], Floats]:
    frame = positions if isinstance(positions, pd.DataFrame) else pd.DataFrame(dict(positions)).T
    numbers = frame.select_dtypes("number")
    unnamed = numbers.columns.dtype.kind == "i"
    axes = _axes(list(map(str, numbers.columns))) or slice(3 if unnamed else 2)
    return list(map(str, frame.index)), numbers.to_numpy(float)[:, axes]


def _read(path: Path, variables: Sequence[str]) -> tuple[list[str], Floats]:
    sheet = read_sheet(path, Reading(Layout(), only_text=True))
    axes = [sheet.columns[place] for place in _axes(sheet.names)]
    others = [column for column in sheet.columns if column not in axes]
    wanted = set(variables)
    names = max(others or axes, key=lambda column: len(wanted.intersection(column.texts)))
    axes = axes or others[others.index(names) + 1 :][:2]
    points = np.array([column.numbers() for column in axes], ndmin=2).T
    return [names.text(row) for row in range(len(names.cells))], points


def _axes(columns: list[str]) -> list[int]:
    """Return the columns named x, y and perhaps z, as in "x" and "MNI_X", or R, A and S."""
    plain = [re.sub(r"mni|mm|coord\w*|[\W_]", "", name.lower()) for name in columns]
    for axes in ("xyz", "ras", "xy"):
        if set(axes) <= set(plain):
            return [plain.index(axis) for axis in axes]
    return []
