"""CSV, TSV and their kin."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, filterfalse, islice, zip_longest
from pathlib import Path

from blockggm.data.names import matches, names_ids
from blockggm.errors import InputError
from blockggm.io import cells
from blockggm.io.formats import geo, opening
from blockggm.io.formats.header import HEAD_ROWS, Row, filled, find_header
from blockggm.io.formats.parsing import Dialect, parse
from blockggm.io.formats.sheet import Column, Origin, Sheet
from blockggm.io.formats.text import Text
from blockggm.io.layout import Layout, Reading

# Guesses are made from about this many cells, however wide the table.
_GUESS_CELLS = 4_000
_DECIMAL = re.compile(r"-?\d+\.\d+")


def read_delimited(path: Path, reading: Reading) -> Sheet:
    """Return the cells of a text file: as numbers in a column of clean numbers, else as text."""
    with opening(path, "a text table"):
        text = Text.of(path, reading)
        if not geo.is_series_matrix(text):
            return _read(text, _delimiter(text), reading)
        table, above = geo.split_series(text)
        layout = Layout(header=len(above) + 1, decimal=".", transpose=True)
        sheet = _read(table, "\t", Reading(layout, reading.notes))
    return replace(sheet, annotations=geo.annotations(above, sheet.names[1:], str(path)))


def _read(text: Text, delimiter: str, reading: Reading) -> Sheet:
    layout, path = reading.layout, text.path
    head = list(islice(text.rows(delimiter), HEAD_ROWS + (layout.header or 0)))
    names, skipped = find_header(head, str(path), reading, _quotes_header(text, delimiter))
    width = max(len(names), *map(len, head[skipped:]))
    sample = head[skipped:][: max(_GUESS_CELLS // width, 5)]
    decimal = layout.decimal or _decimal(sample, delimiter, path)
    dialect = Dialect(delimiter, decimal, skipped, width)
    columns = parse(text, dialect, _text_lengths(names, sample, reading))
    origin = Origin(str(path), decimal, certain=layout.decimal is not None)
    sheet = Sheet.of(columns, names, origin, first_row=skipped + 1)
    _refuse_ragged_rows(text, dialect, sheet.columns[-1], names)
    return sheet


def _quotes_header(text: Text, delimiter: str) -> bool:
    """Tell whether the first row alone is all in quotes, which is how R marks names."""
    lines = next(text.chunks(), b"").splitlines()[:2]
    quoted = [all(c.endswith(b'"') for c in line.split(delimiter.encode())) for line in lines]
    return quoted == [True, False]


def _delimiter(text: Text) -> str:
    """Return the mark that splits most rows into equally many cells. Decimal commas do not."""

    def agreeing(delimiter: str) -> int:
        try:
            widths = Counter(map(len, islice(text.rows(delimiter), HEAD_ROWS)))
        except csv.Error:  # A wide row left unsplit is longer than a cell may be.
            return 0
        return max((count for width, count in widths.items() if width > 1), default=0)

    start = next(text.chunks(), b"") + b" "  # A space also stands for tabs.
    scores = {mark: agreeing(mark) if mark.encode() in start else 0 for mark in "\t;|, "}
    scores[" "] //= 2  # Spaces also stand inside names, and after the other marks.
    return max(scores, key=scores.__getitem__)


def _decimal(sample: Sequence[Row], delimiter: str, path: Path) -> str:
    texts = list(chain.from_iterable(sample))
    if delimiter != ";" and "," not in "".join(texts):
        return "."
    marked = [text for text in texts if re.search("[.,]", text) and cells.is_number(text)]
    # Where semicolons separate cells, 987 and 1.234 in one column are likely both whole.
    if delimiter == ";" and marked and all(map(cells.is_ambiguous, marked)):
        for column in zip_longest(*sample, fillvalue=""):
            if any(map(str.isdigit, column)) and any(map(cells.is_ambiguous, column)):
                raise InputError(
                    f"In {path}, the mark in {marked[0]!r} could be the decimal mark or separate "
                    "thousands. Name the decimal mark with `decimal`."
                )
    return cells.decimal_mark(marked) if any("," in text for text in marked) else "."


def _text_lengths(names: list[str], sample: Sequence[Row], reading: Reading) -> dict[int, int]:
    """Return the longest cell of each column that is kept as typed, so that 007 and NA survive."""
    layout = reading.layout
    keys = [name for role, name in layout.roles.items() if role not in ("time", "value")]
    texts = {place for name in [*keys, *layout.adjust] for place in matches(name, names)}
    columns = list(zip_longest(*sample, [""] * len(names), fillvalue=""))
    has_label_rows = layout.transpose and (layout.group or layout.subject or layout.adjust)
    if reading.only_text or (has_label_rows and not layout.labels):
        texts.update(range(len(names)))
    elif layout.transpose:
        texts.add(0)
    else:
        # Among curves and long tables, an unnamed column only numbers the rows.
        row_is_sample = not (layout.time or layout.value)
        texts.update(
            p for p, name in enumerate(names) if names_ids(name) and (name or row_is_sample)
        )
        texts.update(place for place, column in enumerate(columns) if _has_text(column))
    return {place: max(len(cell.encode()) for cell in columns[place]) for place in texts}


def _has_text(column: Sequence[str]) -> bool:
    doubtful = filterfalse(_DECIMAL.fullmatch, column)
    return any(cells.is_word(cell) or cells.is_padded(cell) for cell in doubtful)


def _refuse_ragged_rows(text: Text, dialect: Dialect, last: Column, names: list[str]) -> None:
    """Raise for a row with too few or too many cells, whose values are in the wrong columns."""
    if not last.empty().any():
        return
    rows = text.rows(dialect.delimiter)
    above = sum(len(row) - 1 for row in islice(rows, dialect.skipped) if row)
    # Counting the delimiters is far quicker than splitting every row, and settles most files.
    if text.count(dialect.delimiter) == above + len(last.rows) * (len(names) - 1):
        return
    least = max((place + 1 for place, name in enumerate(names) if name), default=0)
    for number, row in enumerate(rows, dialect.skipped + 1):
        if filled(row if len(row) < least else row[len(names) :]):
            raise InputError(
                f"Row {number} of {text.path}, which starts with {row[0]!r}, has {len(row)} "
                f"cell(s) where the header has {least}. Correct the row, or delete it."
            )
