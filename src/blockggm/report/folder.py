"""Replace the result in a folder: whole or not at all, and never a file that is not ours.

A new result is written whole to a hidden stage inside the folder before anything is moved. So if
the process is killed, either the folder has a summary and its result is whole, or the stage has one
and each new file is in the stage or in the folder.
"""

import json
import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import uuid4

from blockggm.errors import InputError, quoted
from blockggm.findings import TABLES

FORMAT = "blockggm result"
SUMMARY = "summary.json"
FIGURES = (
    *("network", "subnetworks", "matrix", "memberships", "intervals", "groups"),
    *("timing", "surfaces", "selection"),
)
CSV_TABLES = ("edges", "nodes", *(table for table in TABLES if table != "selection"))
# The summary vouches for the other files, so it is the first to go and the last to come.
_NAMES = (
    SUMMARY,
    *(f"{table}.csv" for table in CSV_TABLES),
    *("graph.graphml", "arrays.npz", "report.html"),
    *(f"{figure}.svg" for figure in FIGURES),
)
_STAGE, _OLD = ".blockggm-", "old-"


def digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def locate(folder: Path, name: str) -> Path:
    """Return where this file of the folder's result is. A killed run may have left it staged."""
    stage = _unfinished(folder)
    return stage / name if stage and (stage / name).exists() else folder / name


def read_summary(path: Path) -> dict[str, Any] | None:
    """Return the summary in this file, if it is one of ours."""
    try:
        summary = json.loads(path.read_bytes())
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
    stage = _unfinished(folder)
    places = [stage / SUMMARY, _aside(stage, SUMMARY)] if stage else [folder / SUMMARY]
    summaries = [summary for summary in map(read_summary, places) if summary]
    foreign = [
        path.name for path in _present(folder) if not any(_is_ours(path, s) for s in summaries)
    ]
    if foreign:
        raise InputError(
            f"{folder} holds {quoted(foreign)}, which blockggm did not write, or which changed "
            "since. Choose another folder, or move these files away."
        )


def replace_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Put these files in place of the folder's earlier result. Any failure undoes every step."""
    check_folder(folder)
    if unfinished := _unfinished(folder):
        _move_in(unfinished, folder)
    for leftover in _stages(folder):
        _discard(leftover)
    # tempfile would make it private, and on Windows the files would stay so after their move.
    stage = folder / f"{_STAGE}{uuid4().hex}"
    with ExitStack() as undo:
        if not folder.exists():
            folder.mkdir(parents=True)
            undo.callback(folder.rmdir)
        undo.callback(_discard, stage)
        stage.mkdir()
        for name in sorted(files, key=SUMMARY.__eq__):
            _write_through(stage / name, files[name])
        _move_in(stage, folder)
        undo.pop_all()
    _discard(stage)


def _stages(folder: Path) -> list[Path]:
    return sorted(folder.glob(_STAGE + 32 * "[0-9a-f]"))


def _unfinished(folder: Path) -> Path | None:
    """Return the stage of a result that was written whole, but not moved in."""
    if os.path.lexists(folder / SUMMARY):
        return None
    return next((stage for stage in _stages(folder) if read_summary(stage / SUMMARY)), None)


def _aside(stage: Path, name: str) -> Path:
    return stage / f"{_OLD}{name}"


def _move_in(stage: Path, folder: Path) -> None:
    """Move the earlier result aside and the staged one in, or go on from where that stopped."""
    staged = (path for path in stage.iterdir() if not path.name.startswith(_OLD))
    coming = sorted(staged, key=lambda path: path.name == SUMMARY)
    listed = (read_summary(stage / SUMMARY) or {}).get("files", {})
    arrived = listed.keys() - {path.name for path in coming}
    leaving = [path for path in _present(folder) if path.name not in arrived]
    _move_all(
        [(path, _aside(stage, path.name)) for path in leaving]
        + [(path, folder / path.name) for path in coming]
    )


def _discard(stage: Path) -> None:
    # Without its summary, what a kill leaves of it cannot pass for a result.
    (stage / SUMMARY).unlink(missing_ok=True)
    shutil.rmtree(stage, ignore_errors=True)


def _present(folder: Path) -> list[Path]:
    return [folder / name for name in _NAMES if os.path.lexists(folder / name)]


def _is_ours(path: Path, summary: dict[str, Any]) -> bool:
    if path.is_symlink() or not path.is_file():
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
