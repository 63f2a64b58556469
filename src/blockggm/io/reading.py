"""Read the user's files into a `Dataset`. pandas is imported only for files that need it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from blockggm.data.containers import Covariance, Curves, Table
from blockggm.data.names import Texts
from blockggm.data.objects import Data
from blockggm.errors import InputError, counted
from blockggm.io import formats
from blockggm.io.formats.arrays import read_array_samples, read_arrays
from blockggm.io.grids import elapsed, simplest_grid
from blockggm.io.layout import Layout, Reading
from blockggm.io.parts import Part, stacked
from blockggm.io.recordings import as_series, recordings_of

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Dataset:
    """Data, with what is known of each sample.

    Parameters
    ----------
    data : Table, Curves, Recordings or Covariance
    labels, subjects : array of str of shape (n_samples,), or None
        Each sample's group, and whom it was taken from. With `Layout.trait`, the labels are floats.
    notes : list of str
        Sentences for the user on what the reader did or skipped.
    ids : array of str of shape (n_samples,), or None
        Each sample's ID. The runs of one subject share it.
    covariates : DataFrame or None
        The columns of `Layout.adjust`, with a row for each sample. Empty cells are NaN.
    """

    data: Data
    labels: NDArray[Any] | None = None
    subjects: Texts | None = None
    notes: list[str] = field(default_factory=list)
    ids: Texts | None = None
    covariates: "pd.DataFrame | None" = None


_DEFAULT_LAYOUT = Layout()


def read_dataset(paths: Sequence[Path], layout: Layout = _DEFAULT_LAYOUT) -> Dataset:
    """Read a file, or a folder with one file for each sample.

    Parameters
    ----------
    paths : sequence of Path
        If there are several, each is one group, labelled by its name. Their variables are
        aligned by name.
    layout : Layout, optional
        What the files' rows and columns mean.
    """
    paths = [Path(path) for path in paths]
    layout = _with_labels_found(layout, paths)
    _check_paths(paths, layout)
    reading = Reading(layout)
    if layout.covariance is not None:
        return _read_covariance(paths[0], layout.covariance, reading)
    part = _read_parts(paths, reading)
    data, covariates, trait = _checked(part, reading), None, None
    if layout.described:
        from blockggm.io.sheets.covariates import covariates_and_trait

        covariates, trait = covariates_and_trait(part, reading)
    labels, notes = part.labels if trait is None else trait, list(dict.fromkeys(reading.notes))
    return Dataset(data, labels, part.subjects, notes, part.ids, covariates)


def _read_parts(paths: list[Path], reading: Reading) -> Part:
    if reading.layout.labels is not None:
        from blockggm.io.sheets.labels import read_labels, with_labels

        reading.labels = read_labels(Path(reading.layout.labels), reading)
    parts = [_read_part(path, reading) for path in paths]
    reading.refuse_unused_drops()
    if reading.layout.has_recordings:
        parts = list(map(as_series, parts))
    part = parts[0] if len(parts) == 1 else stacked(_as_groups(parts, paths))
    part = with_labels(part, reading) if reading.labels else part
    if part.subjects is None and any(map(_has_runs, parts, paths)):
        return _with_runs(part, reading.notes)
    return part


def _with_runs(part: Part, notes: list[str]) -> Part:
    """Files with one owner are that subject's runs."""
    assert part.ids is not None
    count = len(set(part.ids))
    notes.append(f"Took the {len(part.ids):,} files for the runs of {counted(count, 'subject')}.")
    return replace(part, subjects=part.ids)


def _has_runs(part: Part, path: Path) -> bool:
    return path.is_dir() and part.ids is not None and len(set(part.ids)) < len(part.ids)


def _with_labels_found(layout: Layout, paths: list[Path]) -> Layout:
    """A study's labels file may be named from within its folder."""
    if layout.labels is None or Path(layout.labels).exists():
        return layout
    inside = (path / layout.labels for path in paths if (path / layout.labels).exists())
    return replace(layout, labels=next(inside, layout.labels))


def _check_paths(paths: list[Path], layout: Layout) -> None:
    if not paths:
        raise InputError("There is nothing to read. Give a file or a folder.")
    for path in [*paths, layout.labels]:
        if path is not None and not Path(path).exists():
            raise InputError(f"{path} does not exist. Check the path.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("The same file is given twice. Give one file for each group.")
    for name in ("group", "trait", "covariance", *["labels"] * (not layout.adjust)):
        if len(paths) > 1 and getattr(layout, name) is not None:
            raise InputError(
                f"With several files, each holds the samples of one group, so `{name}` does not "
                "apply. Leave it out, or give one file."
            )


def _holds_arrays(path: Path) -> bool:
    return path.suffix.lower() in formats.ARRAYS


def _read_part(path: Path, reading: Reading) -> Part:
    if _holds_arrays(path):
        return read_array_samples(path, reading)
    from blockggm.io.formats.annotated import read_h5ad
    from blockggm.io.sheets.labels import with_annotations
    from blockggm.io.sheets.tables import read_folder, read_samples

    if path.is_dir():
        return read_folder(path, reading)
    if path.suffix.lower() == ".h5ad":
        return with_annotations(read_h5ad(path, reading), reading)
    alone = reading.layout.has_recordings and not {"sample", "subject"} & set(reading.layout.roles)
    return with_annotations(read_samples(path, reading, one_sample=alone), reading)


def _read_covariance(path: Path, n_samples: int, reading: Reading) -> Dataset:
    from blockggm.io.sheets.tables import read_matrix

    part = read_arrays(path, reading) if _holds_arrays(path) else read_matrix(path, reading)
    kept = reading.chosen(part.names, str(path))
    reading.refuse_unused_drops()
    square = part.values.shape == (len(part.names),) * 2
    part = replace(part, values=part.values[kept]).with_variables(kept) if square else part
    return Dataset(Covariance(part.values, n_samples, part.names), notes=reading.notes)


def _as_groups(parts: list[Part], paths: list[Path]) -> list[Part]:
    """Label each part by the shortest of its stem, its folder and its path that tells all apart."""
    full = [path.absolute() if path.name not in ("", "..") else path.resolve() for path in paths]
    choices = [
        [path.name if path.is_dir() else formats.stem_and_suffix(path)[0] for path in full],
        [path.parent.name for path in full],
        [path.name for path in full],
        [str(path) for path in paths],
    ]
    labels = next(labels for labels in choices if len(set(labels)) == len(paths))
    return [
        replace(part, labels=np.full(part.values.shape[0], label))
        for part, label in zip(parts, labels, strict=True)
    ]


def _checked(part: Part, reading: Reading) -> Data:
    if part.series is not None:
        return recordings_of(part, reading)
    if part.times is None:
        return Table(
            part.values if part.is_sparse else np.ascontiguousarray(part.values), part.names
        )
    times, unit = elapsed(part.times, reading.notes) if part.dated else (part.times, part.time_unit)
    values, times = simplest_grid(part.values, times)
    return Curves(np.ascontiguousarray(values), part.names, times, unit)
