"""Find each sample's file in a folder, and whose it is."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple, TypeAlias

from blockggm.data.names import fold, natural_key, tidy
from blockggm.errors import InputError, quoted
from blockggm.io import formats
from blockggm.io.layout import Reading
from blockggm.io.sheets.labels import id_column

_Words: TypeAlias = tuple[str, ...]

_SUBJECT = re.compile(r"(?:^|[/_])(sub-[^\W_]+)(?![^/_])")
_RUN = re.compile(r"(?<![a-z])((run|session|rest|visit)[-_ ]?\d+|ses-[^\W_]+)", re.I)
# What BIDS and the usual pipelines keep beside a scan.
_SIDECAR = re.compile(
    r"(?<![a-z])(participants|events|scans|sessions|channels|electrodes|confounds|regressors|motion"
    r"|physio|outliers|censor|relmat|readme|notes|log|qc|rp)(?![a-z])",
    re.I,
)


class File(NamedTuple):
    """`name` is the path within the folder, without the extension."""

    path: Path
    name: str

    @property
    def stem(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def bids_subject(self) -> str | None:
        found = _SUBJECT.findall(self.name)
        return found[-1] if found else None


def sample_files(folder: Path, reading: Reading) -> list[tuple[File, str]]:
    """Return the samples' files in order, each with its owner's ID. Runs share an owner."""
    paths = list(_visible(folder, reading))
    pattern = f"*{reading.layout.files or ''}*"
    named = [
        (File(path, tidy(path.relative_to(folder).with_name(stem).as_posix())), suffix)
        for path in paths
        for stem, suffix in [formats.stem_and_suffix(path)]
        if fnmatch(path.relative_to(folder).as_posix(), pattern)
    ]
    for suffixes in (formats.TABLES, formats.ARRAYS):
        files = [file for file, suffix in named if suffix in suffixes]
        if owners := _labelled(files, reading) if reading.labels else _unlabelled(files):
            break
    else:
        whose = f" named by an ID of {reading.layout.labels}" if reading.labels else ""
        raise InputError(
            f"{folder} holds no table or array file{whose}. Give a folder with one "
            f"for each sample{', and check `files`' if reading.layout.files else ''}."
        )
    _refuse_rivals(owners, folder)
    used = {file.path for file in owners}
    if skipped := [path.relative_to(folder).as_posix() for path in paths if path not in used]:
        reading.notes.append(f"Skipped what is not a sample's file: {quoted(skipped)}.")
    return sorted(
        owners.items(), key=lambda pair: (natural_key(pair[1]), natural_key(pair[0].name))
    )


def _visible(folder: Path, reading: Reading) -> Iterator[Path]:
    """Pass over hidden files, and the locks that Excel leaves beside an open workbook."""
    labels = reading.layout.labels and Path(reading.layout.labels).resolve()
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith((".", "~$")))
        yield from (path for path in paths if path.resolve() != labels)


def _unlabelled(files: list[File]) -> dict[File, str]:
    """Subfolders are searched if they are subjects', or if the folder itself holds no samples."""
    files = [file for file in files if file.stem not in ("README", "participants")]
    scans = [file for file in files if not _SIDECAR.search(file.stem)]
    if subjects := {file: owner for file in scans if (owner := file.bids_subject)}:
        return subjects
    chosen = [file for file in files if "/" not in file.name] or scans
    return {file: _without_runs(file.name) or file.name for file in chosen}


def _without_runs(name: str) -> str:
    return re.sub(r"([-_/ ])[-_/ ]+", r"\1", _RUN.sub("", name)).strip("-_/ ")


def _labelled(files: list[File], reading: Reading) -> dict[File, str]:
    assert reading.labels is not None
    scans = {file: _namings(file) for file in files if not _SIDECAR.search(file.stem)}

    def owners(ids: Iterable[str]) -> dict[File, set[str]]:
        by_words: dict[_Words, set[str]] = defaultdict(set)
        for each in (known := set(filter(None, ids))):
            by_words[_words(each)].add(each)
        found = {file: _best(namings, by_words) for file, namings in scans.items()}
        found |= {file: {file.stem} for file in files if file.stem in known}
        return {file: ids for file, ids in found.items() if ids}

    def count(ids: list[str]) -> int:
        return len(set().union(*owners(ids).values()))

    found = owners(id_column(reading, count).texts)
    for file, ids in found.items():
        if len(ids) > 1:
            raise InputError(
                f"{file.path} could belong to any of {quoted(sorted(ids))}. Rename it, or name the "
                "column of IDs with `sample`."
            )
    # A file that is named like the samples' files is a sample too, and must not get lost.
    shapes = {re.sub(r"\d+", "0", file.stem) for file in found}
    if lost := [f.name for f in scans if f not in found and re.sub(r"\d+", "0", f.stem) in shapes]:
        raise InputError(
            f"{reading.layout.labels} has no label for the sample(s) {quoted(lost)}. Add their "
            "rows, or move their files away."
        )
    return {file: ids.pop() for file, ids in found.items()}


def _words(text: str) -> _Words:
    """Split into words and numbers, so that sub-007 and 7 are the same.

    >>> _words("sub-007"), _words("Pitt_0050003")
    (('7',), ('pitt', '50003'))
    """
    words = re.findall(r"\d+|[^\W\d_]+", fold(text).removeprefix("sub-"))
    return tuple(word.lstrip("0") or "0" for word in words)


def _namings(file: File) -> list[set[_Words]]:
    """Return what could be the file's ID, from the surest to the least sure."""
    whole = {_words(file.stem)}
    if file.bids_subject:
        return [whole, {_words(file.bids_subject)}]
    names = [_words(name) for name in _RUN.sub("_", file.name).split("/")]
    pieces: dict[int, set[_Words]] = defaultdict(set)
    for words in names:
        for end in range(len(words) + 1):
            for start in range(end):
                pieces[end - start].add(words[start:end])
    return [whole | set(names), *(pieces[length] for length in sorted(pieces, reverse=True))]


def _best(namings: list[set[_Words]], ids: dict[_Words, set[str]]) -> set[str]:
    found = ({each for words in own if words for each in ids.get(words, ())} for own in namings)
    return next(filter(None, found), set())


def _refuse_rivals(owners: dict[File, str], folder: Path) -> None:
    """One owner's files must differ in the run alone, not in the atlas, task or format."""
    firsts: dict[str, File] = {}
    seen: dict[str, File] = {}
    for file, owner in owners.items():
        first, twin = firsts.setdefault(owner, file), seen.setdefault(file.name, file)
        kinds = {re.sub(r"[-_]\d\d?$", "", _without_runs(each.name)) for each in (first, file)}
        if twin is not file or len(kinds) > 1:
            both = (
                each.path.relative_to(folder) for each in (first if twin is file else twin, file)
            )
            raise InputError(
                f"{folder} has two files for the sample {owner!r} that are not runs of one kind: "
                f"{quoted(both)}. Keep one, or give a part of the wanted files' names as `files`."
            )
