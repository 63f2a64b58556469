"""Find the row that names the columns, among the first rows of a sheet."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import TypeAlias

import numpy as np

from blockggm.data.names import fold, names_ids, tidy
from blockggm.errors import InputError
from blockggm.io.cells import is_missing, is_number, is_quantity, is_word, number
from blockggm.io.layout import Layout, Reading

Row: TypeAlias = Sequence[str]

# The header is looked for among this many rows.
HEAD_ROWS = 200
_MOST_CAPTIONS = 4
_FRACTION = re.compile(r"\d[.,．]\d")


def find_header(
    head: Sequence[Row], source: str, reading: Reading, marked: bool = False
) -> tuple[list[str], int]:
    """Return the columns' names, and how many rows come before the data.

    If the first row is `marked` as text, its numbers are names.
    """
    if not any(map(filled, head)):
        raise InputError(f"{source} is empty. Export the data again.")
    given = reading.layout.header
    index = _fullest(head) if given is None else max(given - 1, 0)
    if not any(map(filled, head[index + 1 :])):
        raise InputError(f"{source} has no rows of data below row {index + 1}. Export it again.")
    if above := [row for row in head[:index] if filled(row)]:
        reading.notes.append(f"Skipped {len(above)} row(s) of text above the table.")
    below = [row for row in head[index + 1 :] if any(map(str.strip, row))]
    # R's write.table gives the column of row names no cell in the header.
    short = all(len(row) == len(head[index]) + 1 and row[-1] for row in below)
    certain = given is not None or short or (marked and index == 0)
    if given == 0 or (not certain and _is_data(head[index], below, index, source, reading.layout)):
        reading.notes.append("Found no header, so the columns are named x0, x1, ….")
        return [f"x{column}" for column in range(max(map(len, head[index:])))], index
    names = [tidy(cell) for cell in head[index]]
    if names and names[0].partition(" ")[0] == "#":  # As numpy.savetxt writes a header.
        names[0] = names[0].removeprefix("# ")
        names = names[1:] if names[0] == "#" and len(below[0]) < len(names) else names
    if all(len(row) == len(names) + 1 for row in below) and any(row[-1] for row in below):
        names.insert(0, "")
    extra = 0 if reading.layout.transpose or reading.only_text else _captions(head[index + 1 :])
    if extra:
        reading.notes.append(f"Skipped {extra} row(s) of text, such as units, below the header.")
    return names, index + 1 + extra


def _captions(below: Sequence[Row]) -> int:
    """Count the rows, of units or of questions, that have only words above columns of numbers."""
    count = 0
    for index, row in enumerate(below[:_MOST_CAPTIONS]):
        data = [other for other in below[index + 1 :][: _MOST_CAPTIONS * 2] if filled(other)]
        if not data or any(map(is_number, row)):
            break
        pairs = zip_longest(row, zip_longest(*data, fillvalue=""), fillvalue="")
        sides: tuple[list[str], list[str]] = [], []
        for cell, column in pairs:
            if is_word(cell):
                sides[any(map(is_number, column))].append(cell)
        beside, above = sides
        # A sample of which every value is "ND" has an ID, and one with "<0.1" has quantities.
        named = len(set(above)) == 1 and any("unit" not in cell.lower() for cell in beside)
        if filled(row) and (len(above) < 2 or named or all(map(is_quantity, above))):
            break
        count = index + 1 if filled(row) else count
    return count


def filled(row: Row) -> int:
    """Count the cells that hold something."""
    return sum(map(bool, map(str.strip, row)))


def _fullest(head: Sequence[Row]) -> int:
    """Return the first of the fullest rows, or a wide row above it if it holds numbers."""
    # An index column has no name, which must not count against the header.
    widths = [filled(row[1:]) + 1 if any(map(str.strip, row)) else 0 for row in head]
    best = int(np.argmax(widths))
    least = max(widths) / 2
    while any(map(is_number, head[best])) and max(widths[:best], default=0) > least:
        best = int(np.argmax(widths[:best]))
    return best


def _is_data(row: Row, below: Sequence[Row], index: int, source: str, layout: Layout) -> bool:
    """Tell a row of data from a header of numbers, such as wavelengths or gene IDs."""
    following = below[0]
    if filled(row) > 2 and len(set(row)) == 1 and is_missing(row[0]):  # A scrubbed frame.
        return True
    pairs = zip_longest(row, following, fillvalue="")
    names = [a for a, b in pairs if is_word(a) and is_number(b)]
    # Among numbers, a cell such as "<0.1" is more likely a faulty value than a name.
    if not any(map(is_number, row)) or not all(map(_FRACTION.search, names)):
        return False
    words = [tidy(cell) for cell in row if is_word(cell)]
    known = {
        fold(name)
        for name in [*layout.roles.values(), *layout.described, *layout.drop, *layout.columns]
    }
    if any(names_ids(word) or fold(word) in known for word in words):
        return False
    values = np.array([number(cell, ".") for cell in row if is_number(cell)], dtype=float)
    values = values.clip(-1e300, 1e300)  # Infinity is refused later, with its place.
    steps = np.diff(values)
    firsts = {other[0].strip() for other in below}
    numbered = len(firsts) == len(below) > 2 and all(map(str.isdigit, firsts))
    named = is_word(following[0]) or numbered
    unnamed_index = not row[0].strip() and (named or (values % 1 == 0).all())
    counts = values[0] in (0, 1) and len(steps) > 0 and (steps == 1).all()
    if unnamed_index or counts or (layout.transpose and words and not (values % 1).any()):
        return False
    if not words and (values % 1).any() and (len(steps) < 3 or not (steps > 0).all()):
        return True
    raise InputError(
        f"Row {index + 1} of {source} holds numbers, so it could be the header or data. Give "
        f"`header={index + 1}` if it names the columns, or `header=0` if nothing does."
    )
