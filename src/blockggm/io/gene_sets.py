"""GMT files: a line for each set, with its name, a description and its members between tabs."""

from pathlib import Path

from blockggm.errors import InputError
from blockggm.io.formats import opening
from blockggm.io.formats.text import Text
from blockggm.io.layout import Layout, Reading


def read_gene_sets(path: Path, encoding: str | None = None) -> dict[str, list[str]]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    with opening(path, "GMT"), Text.of(path, Reading(Layout(encoding=encoding))).open() as stream:
        lines = stream.read().splitlines()
    sets: dict[str, list[str]] = {}
    for number, line in enumerate(lines, 1):
        name, *cells = (cell.strip() for cell in line.decode().split("\t"))
        if not name and not any(cells):
            continue
        if not name or not cells:
            raise InputError(
                f"Line {number} of {path} is not in the GMT format. Give a set's name, a "
                "description and the members, separated by tabs."
            )
        members = [cell for cell in cells[1:] if cell]
        if set(sets.setdefault(name, members)) != set(members):
            raise InputError(f"{path} has two different sets called {name!r}. Rename one.")
    return sets
