"""Join group labels from a second file, by sample ID."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from blockggm.data.names import fold, matches, positions
from blockggm.errors import InputError, quoted
from blockggm.io.formats.files import read_sheet
from blockggm.io.formats.sheet import Column, Sheet
from blockggm.io.layout import Layout, Reading
from blockggm.io.parts import Part
from blockggm.io.sheets.keys import Key, numbered
from blockggm.numerics.arrays import Ints

_GROUP_NAMES = {"group", "label", "class", "condition"}


def with_labels(part: Part, path: Path, reading: Reading) -> Part:
    """Return the samples with the groups, and subjects, that the file gives their IDs."""
    if part.ids is None:
        raise InputError(
            f"`labels` joins by sample ID, and {part.source} has none. Name them with `sample`."
        )
    layout, ids = reading.layout, part.ids.tolist()
    own = Layout(group=layout.group, encoding=layout.encoding)
    sheet = read_sheet(path, Reading(own, reading.notes, only_text=True))
    key = _id_column(sheet, ids, layout.sample)
    rows = _rows_of(ids, key, reading)
    samples, firsts = numbered([Key.of(key.taken(rows))])
    places = np.array(positions(ids, [key.text(row) for row in rows[firsts]]))
    groups = Key.of_labels(_group_column(sheet, key, layout).taken(rows), reading.notes)
    part = replace(part, labels=groups.per_sample(samples, firsts)[places])
    if layout.subject and part.subjects is None:
        subjects = Key.of(sheet.column("subject", layout.subject).taken(rows))
        part = replace(part, subjects=subjects.per_sample(samples, firsts)[places])
    return part


def _id_column(sheet: Sheet, ids: list[str], wanted: str | None) -> Column:
    """Return the column that `sample` names, or else the one that holds the most of the IDs."""
    if wanted and matches(wanted, sheet.names):
        return sheet.column("sample", wanted)
    unmatched = {column: positions(ids, column.texts).count(None) for column in sheet.columns}
    # R's row numbers would match the IDs 1 to n as well as the IDs themselves do.
    return min(unmatched, key=lambda column: (unmatched[column], not column.name))


def _rows_of(ids: list[str], key: Column, reading: Reading) -> Ints:
    """Return the rows that describe the samples. The rest may be incomplete."""
    codes = positions(ids, key.texts)
    if absent := [name for name, code in zip(ids, codes, strict=True) if code is None]:
        raise InputError(
            f"{key.origin.source} has no label for the sample(s) {quoted(absent)}. Add their rows, "
            "spelling each ID as in the data, below a header such as 'sample,group'."
        )
    used = np.isin(key.texts, [key.texts[code] for code in codes if code is not None])
    rows = np.flatnonzero(used[key.distinct[0]])
    if unused := len(key.cells) - len(rows):
        reading.notes.append(f"{unused} row(s) of the labels file match no sample.")
    return rows


def _group_column(sheet: Sheet, key: Column, layout: Layout) -> Column:
    if layout.group:
        return sheet.column("group", layout.group)
    subject = [sheet.columns[place] for place in matches(layout.subject or "", sheet.names)]
    others = [column for column in sheet.columns if column.name and column not in [key, *subject]]
    others = [column for column in others if fold(column.name) in _GROUP_NAMES] or others
    if len(others) != 1:
        raise InputError(
            f"{sheet.origin.source} has the columns {quoted(sheet.names, most=12)}. Name the one "
            "that holds the groups with `group`."
        )
    return others[0]
