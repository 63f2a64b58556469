"""Turn a sheet with variables in rows into one with variables in columns."""

import re
from dataclasses import replace

import numpy as np

from blockggm.data.names import names_ids
from blockggm.errors import InputError, quoted
from blockggm.io.formats.sheet import Column, Sheet
from blockggm.io.layout import Reading
from blockggm.io.sheets.keys import Key
from blockggm.io.sheets.roles import Kind, kind_of

HEADER = "(header)"

_NAMES = re.compile(r"(gene|probe|protein|feature|variable|channel|entrez|symbol|name)\D*")
# Numbers that tables of genes carry beside the samples.
_ANNOTATION = re.compile(r"chr(om(osome)?)?|start|end|strand|(gene.?)?length|entrez\D*")


def transposed(sheet: Sheet, reading: Reading) -> Sheet:
    """Return the rows as columns, after a column `HEADER` that holds the samples' names."""
    key = Key.of(_name_column(sheet, reading.layout.variable))
    samples = _sample_columns(sheet, key.column, reading)
    origin = replace(sheet.origin, transposed=True)
    ids = np.array([column.name for column in samples], dtype=object)
    rows = np.column_stack([_plain(column) for column in samples])
    named = [(HEADER, ids), *zip((key.texts[code] for code in key.codes), rows, strict=True)]
    return Sheet([Column(name, cells, ids, origin) for name, cells in named], origin)


def _name_column(sheet: Sheet, wanted: str | None) -> Column:
    if wanted:
        return sheet.column("variable", wanted)
    first = sheet.columns[0]
    if first.name and (names_ids(first.name) or _NAMES.fullmatch(first.name.lower())):
        return first
    # An unnamed first column comes last: it may only number the rows.
    unnamed = None if first.name else first
    if found := next(filter(Column.is_mostly_words, sheet.columns), unnamed):
        return found
    raise InputError(
        f"No column of {sheet.origin.source} seems to hold the variables' names. Add one, or "
        "name it with `variable`."
    )


def _sample_columns(sheet: Sheet, names: Column, reading: Reading) -> list[Column]:
    dropped = reading.dropped(sheet.names)
    rest = [c for place, c in enumerate(sheet.columns) if c is not names and place not in dropped]
    samples = dict.fromkeys(filter(_is_sample, rest))
    if others := [column.name for column in rest if column not in samples]:
        reading.notes.append(f"Left out the column(s) that hold no sample: {quoted(others)}.")
    if not samples:
        raise InputError(f"{sheet.origin.source} has no column of numbers. Check the file.")
    return list(samples)


def _is_sample(column: Column) -> bool:
    return kind_of(column) is Kind.NUMBERS and not _ANNOTATION.fullmatch(column.name.lower())


def _plain(column: Column) -> np.ndarray:
    return np.asarray(column.cells, dtype=np.float64 if column.is_numeric else object)
