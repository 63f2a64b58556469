"""Replace the result in a folder: whole or not at all, and never a file that is not ours."""

import json
import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path
from typing import Any

from blockggm.errors import InputError, quoted
from blockggm.findings import TABLES

FORMAT = "blockggm result"
SUMMARY = "summary.json"
FIGURES = ("network", "matrix", "memberships", "intervals", "surfaces", "selection")
CSV_TABLES = ("edges", "nodes", *(table for table in TABLES if table != "selection"))
# The summary vouches for the other files, so it is the first to go and the last to come.
_NAMES = (
    SUMMARY,
    *(f"{table}.csv" for table in CSV_TABLES),
    *("graph.graphml", "arrays.npz", "report.html"),
    *(f"{figure}.svg" for figure in FIGURES),
)


def digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def read_summary(folder: Path) -> dict[str, Any] | None:
    """Return the folder's summary, if it has one of ours."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        return None
    ours = isinstance(summary, dict) and summary.get("format") == FORMAT
    return summary if ours and isinstance(summary.get("files"), dict) else None


def check_folder(folder: Path) -> None:
    """Raise unless a result can be written here without harm."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is not a folder. Choose another place for the results.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{nearest} is not writable. Choose another folder for the results.")
    summary = read_summary(folder)
    foreign = [path.name for path in _present(folder) if not _is_ours(path, summary)]
    if foreign:
        raise InputError(
            f"{folder} holds {quoted(foreign)}, which blockggm did not write, or which changed "
            "since. Choose another folder, or move these files away."
        )


def replace_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Put these files in place of the folder's earlier result. Any failure undoes every step."""
    check_folder(folder)
    with ExitStack() as undo:
        if not folder.exists():
            folder.mkdir(parents=True)
            undo.callback(folder.rmdir)
        with tempfile.TemporaryDirectory(prefix=".blockggm-", dir=folder) as name:
            stage = Path(name)
            for file, content in files.items():
                _write_through(stage / file, content)
            leaving = [(path, stage / f"old-{path.name}") for path in _present(folder)]
            coming = [(stage / file, folder / file) for file in sorted(files, key=SUMMARY.__eq__)]
            _move_all(leaving + coming)
        undo.pop_all()


def _present(folder: Path) -> list[Path]:
    return [folder / name for name in _NAMES if os.path.lexists(folder / name)]


def _is_ours(path: Path, summary: dict[str, Any] | None) -> bool:
    if summary is None or path.is_symlink() or not path.is_file():
        return False
    return path.name == SUMMARY or summary["files"].get(path.name) == digest(path.read_bytes())


def _write_through(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    with ExitStack() as undo:
        for source, target in moves:
            # Registered first, since Ctrl-C may fall between the two lines.
            undo.callback(_move_back, source, target)
            source.rename(target)
        undo.pop_all()


def _move_back(source: Path, target: Path) -> None:
    if not source.exists():
        target.rename(source)
