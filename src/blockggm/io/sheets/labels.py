"""Join what is known of the samples: from a labels file by ID, or from a file's own annotations."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from blockggm.data.names import fold, matches, names_ids, positions
from blockggm.errors import InputError, quoted
from blockggm.io.formats.files import read_sheet
from blockggm.io.formats.sheet import Column, Sheet
from blockggm.io.layout import Layout, Reading, not_found
from blockggm.io.parts import Part
from blockggm.io.sheets.covariates import per_sample
from blockggm.io.sheets.keys import Key, numbered
from blockggm.numerics.arrays import Ints

_GROUP_NAMES = {"group", "label", "class", "condition"}


def read_labels(path: Path, reading: Reading) -> Sheet:
    own = Layout(group=reading.layout.group, encoding=reading.layout.encoding)
    return read_sheet(path, Reading(own, reading.notes, only_text=True))


def with_labels(part: Part, reading: Reading) -> Part:
    """Return the samples with what the labels file says of their IDs."""
    if part.ids is None:
        raise InputError(
            f"`labels` joins by sample ID, and {part.source} has none. Name them with `sample`."
        )
    assert reading.labels is not None
    sheet, ids = reading.labels, part.ids.tolist()
    key = id_column(reading, lambda texts: len(ids) - positions(ids, texts).count(None))
    rows = _rows_of(ids, key, reading)
    samples, firsts = numbered([Key.of(key.taken(rows))])
    places = np.array(positions(ids, [key.text(row) for row in rows[firsts]]))
    columns = _wanted(part, sheet, reading)
    if "group" not in columns and (group := _group_column(sheet, key, part, reading.layout)):
        columns["group"] = group
    if reading.layout.subject and part.subjects is None:
        columns["subject"] = sheet.column("subject", reading.layout.subject)
    return _joined(part, sheet, columns, (rows, samples, firsts, places), reading)


def with_annotations(part: Part, reading: Reading) -> Part:
    """Return the samples with what the layout names among their file's annotations."""
    if (sheet := part.annotations) is None:
        return part
    layout, each = reading.layout, np.arange(part.values.shape[0])
    if layout.has_recordings:
        raise InputError(f"{part.source} holds a table, so `recordings` does not apply. Omit it.")
    for role, name in layout.roles.items():
        if role in ("time", "variable", "value"):
            raise InputError(f"{part.source} holds a table, so `{role}` does not apply. Omit it.")
        if not layout.labels and not matches(name, sheet.names):
            raise not_found(role, name, sheet.names, sheet.origin.source)
    if layout.sample and matches(layout.sample, sheet.names):
        part = replace(part, ids=Key.of(sheet.column("sample", layout.sample)).at(each))
    return _joined(part, sheet, _wanted(part, sheet, reading), (each,) * 4, reading)


def _wanted(part: Part, sheet: Sheet, reading: Reading) -> dict[str, Column]:
    roles = {"group": reading.layout.group}
    roles |= {"subject": reading.layout.subject} if part.subjects is None else {}
    found = {role: name for role, name in roles.items() if name and matches(name, sheet.names)}
    return {role: sheet.column(role, name) for role, name in found.items()}


def _joined(
    part: Part, sheet: Sheet, columns: dict[str, Column], join: tuple[Ints, ...], reading: Reading
) -> Part:
    """`join` has the rows to use, the ID of each, each ID's first row, and each sample's ID."""
    rows, samples, firsts, places = join
    if "group" in columns:
        groups = Key.of_labels(columns["group"].taken(rows), reading.notes)
        part = replace(part, labels=groups.per_sample(samples, firsts)[places])
    if "subject" in columns:
        subjects = Key.of(columns["subject"].taken(rows))
        part = replace(part, subjects=subjects.per_sample(samples, firsts)[places])
    roles = reading.layout.described
    added = {
        name: per_sample(column.taken(rows), samples, roles[name], reading.notes)[places]
        for name, column in sheet.described(reading).items()
        if name not in part.covariates
    }
    return replace(part, covariates=part.covariates | added)


def id_column(reading: Reading, count: Callable[[list[str]], int]) -> Column:
    """Return the column that `sample` names, or else the one that holds the most of the IDs."""
    sheet, wanted = reading.labels, reading.layout.sample
    assert sheet is not None
    if wanted and matches(wanted, sheet.names):
        return sheet.column("sample", wanted)
    # R's row numbers would match the IDs 1 to n as well as the IDs themselves do.
    return max(sheet.columns, key=lambda c: (count(c.texts), bool(c.name), names_ids(c.name)))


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


def _group_column(sheet: Sheet, key: Column, part: Part, layout: Layout) -> Column | None:
    """Return the column of groups, if the file is needed for those."""
    if layout.trait or (part.labels is not None and (layout.group or layout.adjust)):
        return None
    if layout.group:
        return sheet.column("group", layout.group)
    named = [layout.subject or "", *layout.adjust]
    taken = [key, *(sheet.columns[place] for name in named for place in matches(name, sheet.names))]
    others = [column for column in sheet.columns if column.name and column not in taken]
    likely = [column for column in others if fold(column.name) in _GROUP_NAMES]
    if layout.adjust or (layout.subject and not others):
        return likely[0] if len(likely) == 1 else None
    if len(likely or others) != 1:
        raise InputError(
            f"{sheet.origin.source} has the columns {quoted(sheet.names, most=12)}. Name the one "
            "that holds the groups with `group`."
        )
    return (likely or others)[0]
