"""Read a covariance or correlation matrix from a table."""

from pathlib import Path

import numpy as np

from blockggm.data.names import positions
from blockggm.errors import InputError
from blockggm.io.formats.files import read_sheet
from blockggm.io.formats.sheet import Column
from blockggm.io.parts import Part
from blockggm.io.state import Reading


def read_matrix(path: Path, reading: Reading) -> Part:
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
            "matrix. Leave out `covariance` if it holds samples."
        )
    names = [column.name for column in numbers]
    matrix = np.column_stack([column.numbers() for column in numbers])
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
