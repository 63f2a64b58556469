"""Decide which columns are variables, and which one identifies the samples."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import Enum

import numpy as np

from blockggm.data.names import names_ids, names_samples
from blockggm.errors import InputError, quoted
from blockggm.io import cells
from blockggm.io.formats.sheet import Column, Sheet
from blockggm.io.layout import Reading

# Fewer rows than this may rise, or hold each of 1 to n, by chance.
_LEAST_FOR_PATTERN = 10
_QUALTRICS = re.compile(
    r"(Start|End|Recorded)Date|Status|IPAddress|Progress|Duration \(in seconds\)|Finished"
    r"|Location(Lat|Long)itude|ExternalReference"
)


class Kind(Enum):
    """What a column holds, worded for the note that says it was left out."""

    NUMBERS = "numbers"
    IDS = "IDs"
    TEXT = "text"
    EMPTY = "no values"
    PARADATA = "the survey's own records"


@dataclass(frozen=True)
class Roles:
    """The column for each role, and the columns of a wide table that are variables."""

    named: dict[str, Column]
    variables: list[Column]
    described: dict[str, Column]
    first_row: int = 0


def assign_roles(
    sheet: Sheet, reading: Reading, wanted: dict[str, str], find_ids: bool, keep_empty: bool = False
) -> Roles:
    """Give the columns in `wanted` their roles, and sort the rest by what they hold."""
    named = {role: sheet.column(role, name) for role, name in wanted.items()}
    taken = set(named.values())
    if len(taken) < len(named) - (named.get("sample", 0) is named.get("subject")):
        raise InputError(
            f"Two of {', '.join(f'`{f}`' for f in named)} name one column. Change one."
        )
    described = sheet.described(reading)
    if "value" in named:
        return Roles(named, [], described)
    taken |= set(described.values())
    dropped = reading.dropped(sheet.names)
    rest = [c for place, c in enumerate(sheet.columns) if c not in taken and place not in dropped]
    kinds = _kinds(rest)
    if keep_empty:  # A region may lie outside one scan's field of view.
        kinds |= {c: Kind.NUMBERS for c in rest if c.name and kinds[c] is Kind.EMPTY}
    if "ResponseId" in sheet.names:
        kinds |= {column: Kind.PARADATA for column in rest if _QUALTRICS.fullmatch(column.name)}
    if reading.layout.columns:
        chosen = (
            sheet.columns[place] for place in reading.chosen(sheet.names, sheet.origin.source)
        )
        variables = [column for column in chosen if column not in taken]
    else:
        variables = [column for column in rest if kinds[column] is Kind.NUMBERS]
    _check_variables(variables, sheet)
    kept = set(variables)
    others = {column: kind for column, kind in kinds.items() if column not in kept}
    if find_ids and not {"sample", "subject"} & named.keys() and (ids := _sample_ids(others)):
        reading.notes.append(f"Took {_title(ids)} for the sample IDs.")
        named["sample"] = ids
        del others[ids]
    if not reading.layout.columns:
        compared = "group" in named or bool(reading.layout.trait or reading.layout.labels)
        _note_left_out(others, compared, reading.notes)
    return Roles(named, variables, described, sheet.first_row)


def kind_of(column: Column) -> Kind:
    """Tell what a column holds. One with any number in it is not text, and is never dropped."""
    named_as_ids = names_ids(column.name) and not column.origin.transposed
    if column.is_numeric:
        observed = column.cells[~np.isnan(column.cells)]
        if not len(observed):
            return Kind.EMPTY
        return Kind.IDS if named_as_ids and (observed == np.floor(observed)).all() else Kind.NUMBERS
    texts = [text for text in column.texts if not cells.is_missing(text)]
    if not texts:
        return Kind.EMPTY
    if named_as_ids:
        numbers = [cells.number(text, column.origin.decimal) for text in texts]
        return Kind.NUMBERS if any(value and value % 1 for value in numbers) else Kind.IDS
    if all(map(str.isdigit, texts)) and any(map(cells.is_padded, texts)):
        return Kind.IDS
    return Kind.NUMBERS if any(map(cells.is_quantity, texts)) else Kind.TEXT


def _kinds(columns: list[Column]) -> dict[Column, Kind]:
    kinds = {column: kind_of(column) for column in columns}
    numeric = [column for column in columns if kinds[column] is Kind.NUMBERS]
    if not numeric or numeric[0].origin.transposed:
        return kinds
    counters = [column for column in numeric if _counts_rows(column)]
    if 2 * len(counters) < len(numeric):  # Otherwise these are ranks.
        kinds.update(dict.fromkeys(counters, Kind.IDS))
    if numeric[0] is columns[0] and _leads_as_ids(columns[0]):
        kinds[columns[0]] = Kind.IDS
    return kinds


def _counts_rows(column: Column) -> bool:
    """Tell whether a column holds each whole number of a run once."""
    values, count = column.cells, len(column.cells)
    if not column.is_numeric or count < 3 or np.ptp(values) != count - 1 or values[0] % 1:
        return False
    ordered = np.sort(values) if count >= _LEAST_FOR_PATTERN else values
    return bool((np.diff(ordered) == 1).all())


def _leads_as_ids(column: Column) -> bool:
    """Tell whether a first column is rising whole numbers, or distinct and mostly words."""
    if not column.is_numeric:
        return column.is_mostly_words() and _repeat(column) is None
    values = column.cells
    rising = len(values) >= _LEAST_FOR_PATTERN and (values[1:] > values[:-1]).all()
    return bool(rising and not (values % 1).any())


def _repeat(column: Column) -> int | None:
    """Return the first row whose cell an earlier row has too."""
    firsts = np.unique(column.distinct[0], return_index=True)[1]
    later = np.setdiff1d(np.arange(len(column.cells)), firsts, assume_unique=True)
    return int(later[0]) if len(later) else None


def _sample_ids(others: dict[Column, Kind]) -> Column | None:
    """Return the column that best identifies the samples of a table."""
    candidates = [column for column, kind in others.items() if kind in (Kind.IDS, Kind.TEXT)]
    for column in candidates:
        if names_samples(column.name) and (row := _repeat(column)) is not None:
            raise column.error(
                row,
                f"repeats {column.text(row)!r}. For curves, give `sample` and `time`. For several "
                f"samples of one subject, give `subject={column.name!r}`. Otherwise correct the "
                f"ID, or give `drop=[{column.name!r}]`.",
            )
    distinct = [c for c in candidates if _repeat(c) is None and not c.empty().any()]
    # Row numbers come last: they change when the rows are shuffled and saved again.
    return min(distinct, key=lambda c: (not names_samples(c.name), not c.name), default=None)


def _check_variables(variables: list[Column], sheet: Sheet) -> None:
    source = sheet.origin.source
    if not variables:
        raise InputError(
            f"{source} has no column of numbers to use among {quoted(sheet.names)}. Check the "
            "file, `header`, `columns` and `drop`."
        )
    for column in variables:
        if not column.name:
            row = column.empty().argmin()
            raise column.error(row, f"holds {column.text(row)!r}, but has no name. Give it one.")
    uses = Counter(column.name for column in variables)
    if repeated := [name for name, count in uses.items() if count > 1]:
        places = [str(place + 1) for place, name in enumerate(sheet.names) if name == repeated[0]]
        raise InputError(
            f"In {source}, more than one variable is named {quoted(repeated)}: first in columns "
            f"{' and '.join(places)}. Rename or merge them, or leave them out with `drop`."
        )


def _note_left_out(others: dict[Column, Kind], grouped: bool, notes: list[str]) -> None:
    for kind in (Kind.IDS, Kind.TEXT, Kind.EMPTY, Kind.PARADATA):
        if names := [column.name or "(unnamed)" for column in others if others[column] is kind]:
            advice = " To compare groups, name one with `group`." * (
                kind is Kind.TEXT and not grouped
            )
            notes.append(f"Left out the column(s) of {kind.value}: {quoted(names)}.{advice}")


def _title(column: Column) -> str:
    return f"the column {column.name!r}" if column.name else "the unnamed column"
