"""Named columns of cells, each of which knows its place in the file."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from blockggm.data.names import matches, tidy
from blockggm.errors import InputError
from blockggm.io import cells
from blockggm.io.layout import Reading, not_found
from blockggm.numerics.arrays import Floats, Ints, Mask

_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}


@dataclass(frozen=True)
class Origin:
    """The file that cells came from, and its decimal mark: `certain` if the user gave it."""

    source: str
    decimal: str = "."
    certain: bool = False
    transposed: bool = False


@dataclass(frozen=True, eq=False)
class Column:
    """A NumPy array or a `pandas.Categorical` of cells, with the row that each stands in."""

    name: str
    cells: Any
    rows: Any
    origin: Origin

    @property
    def is_numeric(self) -> bool:
        """Whether the cells are stored as numbers."""
        return bool(self.cells.dtype.kind in "fiu")

    @cached_property
    def distinct(self) -> tuple[Ints, list[Any]]:
        """Each cell's code, and the value of each code. Empty cells have the last, -1."""
        if isinstance(self.cells, pd.Categorical):
            return self.cells.codes, [*self.cells.categories.tolist(), ""]
        codes, values = pd.factorize(self.cells)
        return codes, [*pd.Index(values, dtype=values.dtype).tolist(), ""]

    @cached_property
    def texts(self) -> list[str]:
        """The text of each code."""
        values = self.distinct[1]
        whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in values)
        return [tidy(str(value)) for value in whole]

    def empty(self) -> Mask:
        """Return which cells hold nothing."""
        if self.is_numeric:
            return np.asarray(np.isnan(self.cells))
        codes, blank = self.distinct[0], np.array([not text for text in self.texts])
        return blank[codes] if blank[:-1].any() else codes < 0

    def is_mostly_words(self) -> bool:
        """Tell whether most of the distinct cells are words, as names and IDs are."""
        texts = (
            [] if self.is_numeric else [text for text in self.texts if not cells.is_missing(text)]
        )
        return 2 * sum(not cells.is_quantity(text) for text in texts) > len(texts)

    def numbers(self, finite: bool = True) -> Floats:
        """Return the cells as numbers, NaN where missing, or raise at the first stray word."""
        if self.is_numeric:
            values = np.asarray(self.cells, dtype=np.float64)
        else:
            codes, distinct = self.distinct
            parsed = [self._number(value) for value in distinct]
            if (stray := np.array([value is None for value in parsed])[codes]).any():
                raise self._stray(int(stray.argmax()))
            values = np.array(parsed, dtype=np.float64)[codes]
        if finite and (infinite := np.isinf(values)).any():
            raise self.error(infinite.argmax(), "is infinite. Correct it, or leave the cell empty.")
        return values

    def taken(self, rows: Ints) -> Column:
        """Return these cells only."""
        kept = self.cells[rows]
        if isinstance(kept, pd.Categorical):
            kept = kept.remove_unused_categories()
        return replace(self, cells=kept, rows=self.rows[rows])

    def text(self, index: int | np.integer[Any]) -> str:
        """Return the text of one cell."""
        return self.texts[int(self.distinct[0][index])]

    def error(self, index: int | np.integer[Any], problem: str) -> InputError:
        """Return an error that points to one cell."""
        row, column = self.rows[index], self.name
        row, column = (repr(column), str(row)) if self.origin.transposed else (row, column)
        return InputError(f"In {self.origin.source}, row {row}, column {column!r} {problem}")

    def _number(self, value: Any) -> float | None:
        if isinstance(value, float):
            return value
        return cells.number(str(value), self.origin.decimal, self.origin.certain)

    def _stray(self, index: int) -> InputError:
        text = self.text(index)
        if cells.is_number(text):
            problem = "whose decimal mark is in doubt. Name the file's mark with `decimal`."
        else:
            problem = (
                "which is not a number. Correct it, or leave the cell empty if it is missing. "
                "A variable that is not needed can be left out with `drop`."
            )
        return self.error(index, f"holds {text!r}, {problem}")


@dataclass(frozen=True)
class Sheet:
    """The columns of one table."""

    columns: list[Column]
    origin: Origin
    n_empty_rows: int = 0
    first_row: int = 0
    annotations: Sheet | None = None  # Of the columns after the first, which are then samples.

    @classmethod
    def of(cls, series: list[Any], names: list[str], origin: Origin, first_row: int) -> Sheet:
        """Name pandas columns by position, without the empty rows and unnamed empty columns."""
        rows = np.arange(first_row, first_row + len(series[0]), dtype=np.uint32)
        columns = [
            Column(name or "", _cells(one), rows, origin)
            for name, one in zip_longest(names, series)
        ]
        columns = [column for column in columns if column.name or not column.empty().all()]
        used = ~_empty_rows(columns, len(rows))
        if not used.any():
            raise InputError(f"{origin.source} has no rows of data. Export it again.")
        if not used.all():
            count = np.count_nonzero(used)
            kept = slice(count) if used[:count].all() else used  # A slice copies nothing.
            rows = rows[kept]
            columns = [replace(column, cells=column.cells[kept], rows=rows) for column in columns]
        _refuse_summary_row(columns)
        return cls(columns, origin, int(rows[-1]) - first_row + 1 - len(rows), first_row)

    @classmethod
    def whole(cls, frame: pd.DataFrame, source: str) -> Sheet:
        """Take every row and column of a frame."""
        origin, rows = Origin(source), np.arange(1, len(frame) + 1)
        named = frame.items()
        return cls([Column(tidy(str(name)), _cells(c), rows, origin) for name, c in named], origin)

    @property
    def names(self) -> list[str]:
        """The columns' names, which may repeat."""
        return [column.name for column in self.columns]

    def described(self, reading: Reading) -> dict[str, Column]:
        """Return those columns of `adjust` and `trait` that are here."""
        reading.seen.update(dict.fromkeys(self.names))
        wanted = reading.layout.described.items()
        return {name: self.column(role, name) for name, role in wanted if matches(name, self.names)}

    def column(self, role: str, wanted: str) -> Column:
        """Return the one column that a role names."""
        found = matches(wanted, self.names)
        if not found:
            raise not_found(role, wanted, self.names, self.origin.source)
        if len(found) > 1:
            raise InputError(
                f"`{role}` names {wanted!r}, but {self.origin.source} has {len(found)} columns of "
                "that name. Rename all but one."
            )
        return self.columns[found[0]]


def _cells(series: pd.Series[Any]) -> Any:
    if isinstance(series.dtype, pd.CategoricalDtype):
        return series.array
    if series.dtype.kind in "fiu":
        is_masked = not isinstance(series.dtype, np.dtype) and series.hasnans
        return series.to_numpy(np.float64, na_value=np.nan) if is_masked else series.to_numpy()
    return series.to_numpy(dtype=object)


def _empty_rows(columns: list[Column], count: int) -> Mask:
    empty = np.ones(count, dtype=bool)
    for column in columns:
        empty &= column.empty()
        if not empty.any():
            break
    return empty


def _refuse_summary_row(columns: list[Column]) -> None:
    for column in columns:
        if isinstance(last := column.cells[-1], str) and last.lower().strip(" :") in _SUMMARIES:
            codes = column.distinct[0]
            if np.count_nonzero(codes == codes[-1]) == 1:
                raise column.error(-1, f"holds {last!r}, so the row is not data. Delete the row.")
