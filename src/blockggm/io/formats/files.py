"""Read a file of rows and columns, whatever its format."""

from pathlib import Path

from blockggm.io import formats
from blockggm.io.formats.delimited import read_delimited
from blockggm.io.formats.sheet import Sheet
from blockggm.io.formats.typed import read_parquet, read_workbook
from blockggm.io.state import Reading


def read_sheet(path: Path, reading: Reading) -> Sheet:
    """Read a file by its extension. Any that is not known is taken for text."""
    suffix = formats.stem_and_suffix(path)[1]
    if suffix in formats.WORKBOOKS:
        sheet = read_workbook(path, reading)
    elif suffix in formats.PARQUET:
        sheet = read_parquet(path, reading)
    else:
        sheet = read_delimited(path, reading)
    if sheet.n_empty_rows:
        reading.notes.append(f"Skipped {sheet.n_empty_rows} row(s) that hold no values.")
    return sheet
