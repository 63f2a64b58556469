"""GEO's series matrices: a table of probes by samples, below lines that describe the samples."""

import csv
import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from blockggm.data.names import tidy
from blockggm.errors import InputError
from blockggm.io.formats.sheet import Column, Origin, Sheet
from blockggm.io.formats.text import Text

_BEGIN, _END = (re.compile(rb"(?m)^\W?!series_matrix_table_" + end) for end in (b"begin", b"end"))


def is_series_matrix(text: Text) -> bool:
    return bool(re.match(rb"\W*!(Series|Sample)_", next(text.chunks(), b"")))


def split_series(text: Text) -> tuple[Text, list[str]]:
    """Return the table alone, still at its place in the file, and the lines above it."""
    with text.open() as stream:
        content = stream.read()
    begin, end = _BEGIN.search(content), _END.search(content)
    if not begin or not end:
        raise InputError(
            f"{text.path} is a GEO series matrix that is cut short. Download it again."
        )
    above = content[: begin.start()].decode().split("\n")
    table = content[content.index(b"\n", begin.end()) + 1 : end.start()]
    if len(table.split(None, 1)) < 2 or b"\n" not in table.strip():
        raise InputError(
            f"{text.path} describes samples but holds no values, as is usual for sequencing. "
            "Download the series' table of counts, and read that with `transpose=True`."
        )
    return replace(text, content=b"\n" * len(above) + table), above


def annotations(above: list[str], ids: list[str], source: str) -> Sheet:
    """Return a column for each field, and one for each characteristic, such as "age: 41"."""
    fields: dict[str, dict[int, str]] = defaultdict(dict, ID_REF=dict(enumerate(ids)))
    for name, *texts in csv.reader((l for l in above if "!Sample_" in l[:10]), delimiter="\t"):
        field = name.removeprefix("!Sample_")
        for sample, text in enumerate(texts):
            # Where a sample lacks a characteristic, its others move up a line.
            key, colon, value = text.partition(":")
            keyed = colon and field.startswith("characteristics")
            fields[tidy(key) if keyed else field].setdefault(sample, value if keyed else text)
    origin, rows = Origin(source, transposed=True), np.array(ids, object)
    columns = [
        Column(name, np.array([own.get(k, "") for k in range(len(ids))], object), rows, origin)
        for name, own in fields.items()
    ]
    return Sheet(columns, origin)
