"""Read a long, wide or transposed table, a folder of them, or a covariance matrix."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from blockggm.data.names import matches, names_samples, positions
from blockggm.errors import InputError, quoted
from blockggm.io.formats import ARRAYS
from blockggm.io.formats.arrays import read_array_samples
from blockggm.io.formats.files import read_sheet
from blockggm.io.formats.sheet import Column, Sheet
from blockggm.io.layout import Layout, Reading
from blockggm.io.parts import Part, stacked
from blockggm.io.recordings import as_series
from blockggm.io.sheets.roles import assign_roles
from blockggm.io.sheets.samples import gather
from blockggm.io.sheets.transposing import HEADER, transposed
from blockggm.io.study import sample_files
from blockggm.progress import track


def read_samples(path: Path, reading: Reading, one_sample: bool = False) -> Part:
    """Return the samples of a long or wide table, or the one sample whose curves it holds."""
    layout, wanted = reading.layout, reading.layout.roles
    sheet = read_sheet(path, reading, rows_are_times=one_sample)
    if sheet.annotations:
        return _read_series(sheet, reading)
    if reading.labels:  # These fields may then name columns of the labels file.
        for role in ("sample", "subject", "group"):
            if role in wanted and not matches(wanted[role], sheet.names):
                del wanted[role]
    if layout.transpose:
        sheet = transposed(sheet, reading)
        wanted.pop("variable", None)
        wanted.setdefault("time" if one_sample else "sample", HEADER)
    elif one_sample:
        _guess(wanted, "time", [name for name in sheet.names if _names_time(name)], reading)
    elif wanted.keys() & {"time", "value"} and "subject" not in wanted:
        _guess(wanted, "sample", [name for name in sheet.names if names_samples(name)], reading)
    untimed = one_sample and "time" not in wanted and not layout.curves
    is_series = layout.has_recordings or untimed
    find_ids = not (one_sample or is_series or "time" in wanted)
    roles = assign_roles(sheet, reading, wanted, find_ids, keep_empty=is_series)
    part = gather(roles, str(path), reading, one_sample)
    return as_series(part) if is_series else part


def _read_series(sheet: Sheet, reading: Reading) -> Part:
    """Return the samples of a GEO series, in the order of its annotations."""
    probes, *samples = sheet.columns
    names, source = list(map(probes.text, range(len(probes.cells)))), sheet.origin.source
    values = np.array([column.numbers() for column in samples])
    part = Part(source, values, names, ids=np.array(sheet.names[1:]), annotations=sheet.annotations)
    return part.with_variables(reading.chosen(names, source))


def read_folder(folder: Path, reading: Reading) -> Part:
    """Return a recording, or one sample of curves, for each file, under its owner's ID."""
    files = sample_files(folder, reading)
    read = read_array_samples if files[0][0].path.suffix.lower() in ARRAYS else read_samples
    parts = [
        replace(read(file.path, reading, one_sample=True), ids=np.array([owner]))
        for file, owner in track(files, "Reading", len(files))
    ]
    return replace(stacked(parts), source=str(folder))


def _names_time(name: str) -> bool:
    word = name.lower().replace("_", " ").replace("(", " ").split(" ")[0]
    return name == "t" or word in ("time", "times", "timestamp", "date", "datetime", "seconds")


def _guess(wanted: dict[str, str], role: str, candidates: list[str], reading: Reading) -> None:
    if role in wanted or not candidates:
        return
    if len(candidates) > 1:
        raise InputError(f"Any of {quoted(candidates)} could be the {role}. Set `{role}` to one.")
    wanted[role] = candidates[0]
    reading.notes.append(f"Took the column {candidates[0]!r} for `{role}`.")


def read_weights(path: Path, encoding: str | None) -> pd.DataFrame:
    """Return a square table of weights, which may be infinite, with its names on both axes."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    part = read_matrix(path, Reading(Layout(encoding=encoding)), finite=False)
    return pd.DataFrame(part.values, part.names, part.names)


def read_matrix(path: Path, reading: Reading, finite: bool = True) -> Part:
    """Return a square matrix, with rows in the order of the columns and both triangles filled."""
    columns = read_sheet(path, reading).columns
    size = len(columns[0].cells)
    labels = [column for column in columns if column.is_mostly_words()]
    if not labels and len(columns) == size + 1:
        labels = columns[:1]
    numbers = [column for column in columns if column not in labels]
    if len(numbers) != size:
        raise InputError(
            f"{path} has {size} rows and {len(numbers)} columns of numbers, so it is not a square "
            "matrix. Give it a row and a column for each variable."
            + " If it holds samples, leave out `covariance`."
            * bool(reading.layout.covariance)
        )
    names = [column.name for column in numbers]
    matrix = np.column_stack([column.numbers(finite) for column in numbers])
    if labels:
        matrix = matrix[_row_order(labels[0], names)]
    return Part(str(path), np.where(np.isnan(matrix), matrix.T, matrix), names)


def _row_order(row_names: Column, names: list[str]) -> list[int]:
    texts = [row_names.text(row) for row in range(len(names))]
    if set(texts) != set(names) and all(map(str.isdigit, texts)):  # Row numbers.
        return list(range(len(names)))
    rows = positions(names, texts)
    if None in rows:
        raise InputError(
            f"{row_names.origin.source} has a column {names[rows.index(None)]!r} but no row of "
            "that name. Give the rows and the columns the same names."
        )
    return [row for row in rows if row is not None]
