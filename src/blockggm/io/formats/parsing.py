"""Parse the rows below a header with pandas, keeping chosen columns exactly as typed."""

import re
import warnings
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from blockggm.io.cells import MISSING_SPELLINGS
from blockggm.io.formats.text import Text
from blockggm.io.grids import run_starts
from blockggm.numerics.arrays import Ints

# From pandas 3.1, dtype="category" turns 007 into 7 and dtype=str takes three times as long as
# bytes of a fixed width: a multiple of _WORD, up to _MOST_BYTES. Before it, bytes are the slowest.
_USE_BYTES = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
_WORD, _MOST_BYTES = 8, 40
_OTHER_TEXT = "object" if _USE_BYTES else "category"
_PROBE, _FEW_CHUNKS = 4096, 8


@dataclass(frozen=True)
class Dialect:
    """How a table is written, how many rows come before its data, and how wide it is."""

    delimiter: str
    decimal: str
    skipped: int
    width: int


def parse(text: Text, dialect: Dialect, lengths: dict[int, int]) -> list[Any]:
    """Return each column's cells. `lengths` has the usual length of each column kept as text."""
    types = {place: _text_type(length) for place, length in lengths.items()}
    frame = _frame(text, dialect, types)
    columns = [series for _, series in frame.items()]
    for place in filter(types.get, types):
        coded = _coded(np.ascontiguousarray(columns[place], dtype=types[place]))
        if coded is None:
            return parse(text, dialect, dict.fromkeys(lengths, _MOST_BYTES))
        columns[place] = pd.Series(coded, copy=False)
    return columns


def _text_type(length: int) -> str | None:
    size = (length // _WORD + 1) * _WORD
    return f"S{size}" if _USE_BYTES and size <= _MOST_BYTES else None


def _frame(text: Text, dialect: Dialect, types: dict[int, str | None]) -> pd.DataFrame:
    # Skipping spaces slows the parser by a third, so it is done only for files that have them.
    spaced = re.search(f"(^|[\r\n{dialect.delimiter}]) ".encode(), next(text.chunks()))
    exact: Any = {"float_precision": "round_trip"} if _loses_digits(text, dialect) else {}
    with warnings.catch_warnings():
        # A column of numbers and words is sorted out, cell by cell, when it is used.
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)  # It warns of cells that are lost.
        frame: pd.DataFrame = pd.read_csv(
            text.path.absolute() if text.content is None else text.open(),
            sep=r"\s+" if dialect.delimiter == " " else dialect.delimiter,
            decimal=dialect.decimal,
            skiprows=dialect.skipped,
            names=range(dialect.width),
            index_col=False,
            dtype={place: kind or _OTHER_TEXT for place, kind in types.items()} or None,
            na_values=_missing(text, types, dialect.width),
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=bool(spaced),
            compression=None,
            **exact,
        )
    return frame


def _loses_digits(text: Text, dialect: Dialect) -> bool:
    """pandas 2 reads 17 digits, leading zeros included. Its exact parser is much slower."""
    small = re.compile(rb"%b00000\d{11}" % re.escape(dialect.decimal).encode())
    return not _USE_BYTES and any(map(small.search, text.chunks()))


def _missing(text: Text, types: dict[int, str | None], width: int) -> Any:
    """Return the spellings of "missing": one list if possible, as one per column is slow."""
    if all(types.values()):  # Bytes are never taken for missing.
        return list(MISSING_SPELLINGS)
    used, start = list(MISSING_SPELLINGS), list(islice(text.chunks(), _FEW_CHUNKS))
    if len(start) < _FEW_CHUNKS:  # In a small file, most of the time would go to these lists.
        content = b"".join(start)
        present = set(np.flatnonzero(np.bincount(np.frombuffer(content, np.uint8))).tolist())
        used = [each for each in used if present.issuperset(each.encode())]
    return {place: [] if place in types else used for place in range(width)}


def _coded(cells: NDArray[np.bytes_]) -> Any:
    """Return the cells as a `Categorical`, or None if one fills the width and may be cut short."""
    words = cells.view(np.uint64).reshape(len(cells), -1).T
    # Where equal cells come in runs, only the first of each is looked at.
    in_runs = 4 * len(run_starts(*words[:, :_PROBE])) < _PROBE < len(cells)
    starts = run_starts(*words) if in_runs else slice(None)
    codes, distinct = _factorized(words[:, starts])
    texts = np.ascontiguousarray(distinct.T).view(cells.dtype).ravel().tolist()
    if max(map(len, texts)) == cells.itemsize:
        return None
    categories = pd.Index([text.decode() for text in texts], dtype=object)
    coded: Any = pd.Categorical.from_codes(codes, categories, validate=False)
    return coded if isinstance(starts, slice) else coded.repeat(np.diff(starts, append=len(cells)))


def _factorized(words: NDArray[np.uint64]) -> tuple[Ints, NDArray[np.uint64]]:
    """Return a code for each column of words, and the words of each code."""
    codes, first = pd.factorize(words[0], size_hint=1024)
    distinct = first[None]
    for row in words[1:]:
        more, added = pd.factorize(row, size_hint=1024)
        codes, pairs = pd.factorize(codes * len(added) + more, size_hint=1024)
        distinct = np.vstack([distinct[:, pairs // len(added)], added[pairs % len(added)]])
    return codes, distinct
