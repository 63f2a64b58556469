"""Read a file of rows and columns, whatever its format."""

from pathlib import Path

import pandas as pd

from blockggm.data.names import matches, tidy
from blockggm.errors import InputError, quoted
from blockggm.io import formats
from blockggm.io.cells import decimal_mark, is_number
from blockggm.io.formats import opening
from blockggm.io.formats.delimited import read_delimited
from blockggm.io.formats.header import HEAD_ROWS, find_header
from blockggm.io.formats.sheet import Origin, Sheet
from blockggm.io.layout import Reading, not_found


def read_sheet(path: Path, reading: Reading, rows_are_times: bool = False) -> Sheet:
    """Read a file by its extension. Any that is not known is taken for text."""
    suffix = formats.stem_and_suffix(path)[1]
    if suffix in formats.R_OBJECTS:
        raise InputError(
            f"{path} holds R objects, which only R reads. Save the table there, with "
            'write.csv(x, "data.csv").'
        )
    if suffix in formats.WORKBOOKS:
        sheet = read_workbook(path, reading)
    elif suffix in formats.PARQUET:
        sheet = read_parquet(path, reading)
    else:
        sheet = read_delimited(path, reading)
    if sheet.n_empty_rows and rows_are_times:
        reading.notes.append("Took the rows that hold no values for times that are missing.")
    elif sheet.n_empty_rows:
        reading.notes.append(f"Skipped {sheet.n_empty_rows} row(s) that hold no values.")
    return sheet


def read_workbook(path: Path, reading: Reading) -> Sheet:
    """Return the cells of the chosen sheet, or of the only one that holds numbers."""
    layout = reading.layout
    with opening(path, "a workbook", extra="excel"), pd.ExcelFile(path, engine="calamine") as book:
        title = _title(book, reading, path)
        frame = pd.read_excel(book, title, header=None, dtype=object, na_filter=False).fillna("")
    head = frame.head(HEAD_ROWS + (layout.header or 0)).to_numpy().tolist()
    names, skipped = find_header([list(map(str, row)) for row in head], str(path), reading)
    texts = (cell for row in head[skipped:] for cell in row if isinstance(cell, str))
    origin = Origin(str(path), layout.decimal or decimal_mark(texts), layout.decimal is not None)
    return Sheet.of(
        [column.iloc[skipped:] for _, column in frame.items()], names, origin, first_row=skipped + 1
    )


def read_parquet(path: Path, reading: Reading) -> Sheet:
    """Return the columns of a Parquet file, with a stored index as the first."""
    with opening(path, "Parquet", extra="parquet"):
        frame = pd.read_parquet(path)
    names = [tidy(str(name)) for name in frame.columns]
    if any(frame.index.names) or not isinstance(frame.index, pd.RangeIndex):
        names = [str(name or "") for name in frame.index.names] + names
        frame = frame.reset_index(allow_duplicates=True)
    # Categories that no row has would become samples and variables without values.
    columns = [
        c.cat.remove_unused_categories() if c.dtype == "category" else c for _, c in frame.items()
    ]
    decimal = reading.layout.decimal
    origin = Origin(str(path), decimal or ".", certain=decimal is not None)
    return Sheet.of(columns, names, origin, first_row=1)


def _title(book: pd.ExcelFile, reading: Reading, path: Path) -> str:
    titles = [str(title) for title in book.sheet_names]
    if (wanted := reading.layout.sheet) is not None:
        if not (found := matches(wanted, titles)):
            raise not_found("sheet", wanted, titles, str(path))
        return titles[found[0]]
    if len(titles) == 1:
        return titles[0]
    filled = [] if reading.only_text else [title for title in titles if _has_numbers(book, title)]
    if len(filled) > 1:
        raise InputError(f"{path} has data in the sheets {quoted(filled)}. Choose with `sheet`.")
    title = (filled or titles)[0]
    reading.notes.append(f"Read only the sheet {title!r}.")
    return title


def _has_numbers(book: pd.ExcelFile, title: str) -> bool:
    head = pd.read_excel(book, title, header=None, dtype=str, na_filter=False, nrows=HEAD_ROWS)
    return any(map(is_number, head.to_numpy(str).flat))
