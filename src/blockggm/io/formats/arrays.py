"""NumPy and MATLAB files that hold X and, where they apply, y, names, t and subjects."""

from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from blockggm.data.containers import Curves, Table, refuse_covariance
from blockggm.data.names import Texts, matches, tidy
from blockggm.errors import InputError, quoted
from blockggm.io.formats import opening
from blockggm.io.layout import Layout, Reading, not_found
from blockggm.io.parts import Part
from blockggm.numerics.arrays import Floats

Arrays: TypeAlias = dict[str, NDArray[Any]]

_USUAL_KEYS = {"group": "y", "subject": "subjects", "sample": "ids", "time": "t", "names": "names"}


def read_array_samples(path: Path, reading: Reading, one_sample: bool = False) -> Part:
    """Return the chosen variables of a file of samples, or of the one sample that it is."""
    part = read_arrays(path, reading, one_sample)
    refuse_covariance(part.values if part.series is None else part.series[0], str(path))
    return part.with_variables(reading.chosen(part.names, str(path)))


def read_arrays(path: Path, reading: Reading, one_sample: bool = False) -> Part:
    """Return the contents of an .npy, .npz or .mat file."""
    with opening(path, "arrays"):
        arrays = _matlab(path) if path.suffix.lower() == ".mat" else _numpy(path)
    reading.seen.update(dict.fromkeys(arrays))
    found = _take_described(arrays, reading.layout, path)
    keys = [key for key in arrays if any(matches(name, [key]) for name in reading.layout.described)]
    described = {key: arrays.pop(key) for key in keys}
    values = _take_values(arrays, path)
    # Beside a plain X, "lengths" may as well be those of genes.
    stacks = "series" in reading.seen or reading.layout.has_recordings
    lengths = arrays.pop("lengths", None) if stacks and values.ndim == 2 else None
    if reading.layout.transpose:
        values = values.swapaxes(0, 1)
    if arrays:
        reading.notes.append(f"Did not use the arrays {quoted(arrays)}.")
    names = _texts(found["names"]) if "names" in found else None
    data = Table(values, names) if values.ndim == 2 else Curves(values, names, found.get("time"))
    times = _times(data, path) if isinstance(data, Curves) else None
    part = Part(str(path), data.values, data.names, times)
    if times is None and (lengths is not None or one_sample or reading.layout.has_recordings):
        part = _split(part, np.ravel(len(values) if lengths is None else lengths), reading)
    if one_sample and len(part.values) > 1:
        raise InputError(f"{path} holds several samples. In a folder, give each a file of its own.")
    ids, labels, subjects = (
        _per_sample(found, role, len(part.values), path) for role in ("sample", "group", "subject")
    )
    part = replace(part, ids=ids, labels=labels, subjects=subjects)
    return _with_covariates(part, described, reading) if reading.layout.described else part


def _split(part: Part, lengths: NDArray[Any], reading: Reading) -> Part:
    """Take the rows of a table for recordings, one after another."""
    counts = lengths.dtype.kind in "fiu" and (lengths >= 1).all() and not (lengths % 1).any()
    if not counts or lengths.sum() != len(part.values):
        raise InputError(
            f"The lengths in {part.source} do not add up to its {len(part.values):,} rows. Give "
            "each recording's number of rows, or rename the array if it means something else."
        )
    if reading.layout.curves and len(lengths) == 1:
        times = np.arange(len(part.values), dtype=float)[None, None]
        return replace(part, values=part.values.T[None], times=times)
    return part.with_series(np.split(part.values, lengths.cumsum()[:-1].astype(int)))


def _with_covariates(part: Part, arrays: Arrays, reading: Reading) -> Part:
    """Take the covariates and the trait from arrays of their own, or from the columns of X."""
    import pandas as pd

    from blockggm.io.formats.sheet import Sheet
    from blockggm.io.sheets.covariates import per_sample

    count, roles = len(part.values), reading.layout.described
    columns: Arrays = {}
    for key, array in arrays.items():
        _check_count(array, key, count, part.source)
        columns[key] = array.ravel() if array.dtype.kind in "fiu" else _texts(array)
    wanted = [name for name in roles if part.values.ndim == 2 and not matches(name, list(arrays))]
    inside = {place for name in wanted for place in matches(name, part.names)}
    columns |= {part.names[place]: part.values[:, place] for place in inside}
    covariates = {
        name: per_sample(column, np.arange(count), roles[name], reading.notes)
        for name, column in Sheet.whole(pd.DataFrame(columns), part.source)
        .described(reading)
        .items()
    }
    kept = [place for place in range(len(part.names)) if place not in inside]
    return replace(part.with_variables(kept), covariates=covariates)


def _numpy(path: Path) -> Arrays:
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            return {"X": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except ValueError as error:
        if "pickle" not in str(error):
            raise
        raise InputError(
            f"{path} is not a file of plain arrays. Python objects are never loaded, since they "
            "can run code. Save names and labels as text, with np.array(names, dtype=str)."
        ) from error


def _matlab(path: Path) -> Arrays:
    from scipy.io.matlab import MatlabOpaque, loadmat

    try:
        loaded = loadmat(path, squeeze_me=True)
    except NotImplementedError as error:
        raise InputError(f"{path} is in MATLAB's HDF5 format. Save it with '-v7'.") from error
    if any(isinstance(array, MatlabOpaque) for array in loaded.values()):
        raise InputError(
            f"{path} holds a string, categorical, table or other object, which only MATLAB reads. "
            "Save text as cellstr(names), and a table as table2array(T)."
        )
    return {key: np.asarray(array) for key, array in loaded.items() if not key.startswith("__")}


def _take_described(arrays: Arrays, layout: Layout, path: Path) -> Arrays:
    """Remove and return the arrays that describe the samples, the variables and the times."""
    keys = list(arrays)
    chosen = {role: key for role, key in _USUAL_KEYS.items() if key in arrays}
    for role, wanted in layout.roles.items():
        if places := matches(wanted, keys):
            chosen[role] = keys[places[0]]
        elif layout.labels and role in ("group", "subject", "sample"):
            # The labels file has it, and is joined by the usual IDs.
            chosen = {own: key for own, key in chosen.items() if own != role or own == "sample"}
        else:
            raise not_found(role, wanted, keys, str(path))
    found = {role: arrays[key] for role, key in chosen.items()}
    for key in set(chosen.values()):
        del arrays[key]
    return found


def _take_values(arrays: Arrays, path: Path) -> NDArray[Any]:
    fitting = [key for key, array in arrays.items() if array.ndim in (2, 3)]
    if usual := sorted({"X", "series"} & set(fitting)):
        return arrays.pop(usual[0])
    if len(fitting) == 1:
        return arrays.pop(fitting[0])
    shapes = ", ".join(f"{key} {array.shape}" for key, array in arrays.items()) or "no data"
    raise InputError(
        f"{path} holds {shapes}. Save the data as X, of shape (samples, variables) or "
        "(samples, variables, times)."
    )


def _texts(array: NDArray[Any]) -> Texts:
    return np.array([_text(item) for item in array.ravel().tolist()])


def _text(item: Any) -> str:
    # MATLAB stores an empty cell as an array, and the labels 1 and 2 as floats.
    if np.size(item) == 0 or (isinstance(item, float) and np.isnan(item)):
        return ""
    item = int(item) if isinstance(item, float) and item.is_integer() else item
    return tidy(item.decode() if isinstance(item, bytes) else str(item))


def _per_sample(found: Arrays, role: str, count: int, path: Path) -> Texts | None:
    if (array := found.get(role)) is None:
        return None
    _check_count(array, role, count, str(path))
    texts = _texts(array)
    if (unknown := texts == "").any():
        raise InputError(f"Sample {unknown.argmax() + 1} of {path} has no {role}. Give it one.")
    return texts


def _check_count(array: NDArray[Any], role: str, count: int, source: str) -> None:
    if array.size != count:
        raise InputError(
            f"{source} has {array.size} {role} entries for {count} samples. Give one for each, or "
            "`transpose=True` if the variables come first."
        )


def _times(curves: Curves, path: Path) -> Floats:
    if (np.diff(np.sort(curves.times)) == 0).any():
        raise InputError(
            f"A curve in {path} has the same time twice. Give each value its own time."
        )
    times = curves.times if curves.times.ndim == 3 else curves.times[..., None, :]
    return np.broadcast_to(times, (len(curves.values), *times.shape[-2:]))
