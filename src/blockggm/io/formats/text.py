"""A text file as UTF-8, read in place where it can be: pandas parses a path on every core."""

import csv
import gzip
import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from blockggm.errors import InputError
from blockggm.io.layout import Reading

_CHUNK = 1 << 18


@dataclass(frozen=True)
class Text:
    """UTF-8 text: the `content`, or if that is None the file at `path`."""

    path: Path
    content: bytes | None = None

    @classmethod
    def of(cls, path: Path, reading: Reading) -> "Text":
        """Unpack and decode a file, unless it is ASCII and needs neither."""
        plain = path.is_file() and path.suffix.lower() != ".gz"
        if plain and all(chunk.isascii() and b"\0" not in chunk for chunk in cls(path).chunks()):
            return cls(path)
        raw = path.read_bytes()
        unpacked = gzip.decompress(raw) if path.suffix.lower() == ".gz" else raw
        text = _decoded(unpacked, path, reading)
        if "\0" in text:
            raise InputError(
                f"{path} is not plain text: it holds NUL bytes. Save it as CSV, give it the "
                "extension of its format, or name its encoding with `encoding`."
            )
        content = text.encode()
        return cls(path, None if plain and content == raw else content)

    def open(self) -> BinaryIO:
        """Return a stream of the bytes."""
        return self.path.open("rb") if self.content is None else io.BytesIO(self.content)

    def chunks(self) -> Iterator[bytes]:
        """Yield the bytes in pieces that fit the processor's cache."""
        with self.open() as stream:
            yield from iter(partial(stream.read, _CHUNK), b"")

    def count(self, character: str) -> int:
        """Count an ASCII character."""
        found = (np.frombuffer(chunk, np.uint8) == ord(character) for chunk in self.chunks())
        return sum(map(np.count_nonzero, found))

    def rows(self, delimiter: str) -> Iterator[list[str]]:
        """Yield the cells of each row. A space as the delimiter stands for any white space."""
        with io.TextIOWrapper(self.open(), encoding="utf-8", newline="") as file:
            lines = (line.replace("\t", " ").strip() for line in file) if delimiter == " " else file
            yield from csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _decoded(raw: bytes, path: Path, reading: Reading) -> str:
    if encoding := reading.layout.encoding:
        return raw.decode(encoding).removeprefix("\ufeff")
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"])
    used = decoded.original_encoding or "utf"
    if decoded.contains_replacement_characters or not used.startswith(("utf", "windows-1252")):
        raise InputError(
            f"{path} is not in UTF-8, UTF-16 or Windows-1252. Name its encoding with `encoding`."
        )
    if not used.startswith("utf"):
        reading.notes.append(f"Read the text as {used}. If names look wrong, give `encoding`.")
    return decoded.unicode_markup or ""
