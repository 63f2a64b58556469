"""NumPy and MATLAB files that hold X and, where they apply, y, names, t and subjects."""

from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from blockggm.data.containers import Curves, Table
from blockggm.data.names import Texts, matches, tidy
from blockggm.errors import InputError, quoted
from blockggm.io.formats import opening
from blockggm.io.layout import Layout, Reading, not_found
from blockggm.io.parts import Part
from blockggm.numerics.arrays import Floats

Arrays: TypeAlias = dict[str, NDArray[Any]]

_USUAL_KEYS = {"group": "y", "subject": "subjects", "sample": "ids", "time": "t", "names": "names"}


def read_arrays(path: Path, reading: Reading) -> Part:
    """Return the samples of an .npy, .npz or .mat file."""
    with opening(path, "arrays"):
        arrays = _matlab(path) if path.suffix.lower() == ".mat" else _numpy(path)
    found = _take_described(arrays, reading.layout, path)
    values = _take_values(arrays, path)
    if reading.layout.transpose:
        values = values.swapaxes(0, 1)
    if arrays:
        reading.notes.append(f"Did not use the arrays {quoted(arrays)}.")
    names = _texts(found["names"]) if "names" in found else None
    data = Table(values, names) if values.ndim == 2 else Curves(values, names, found.get("time"))
    ids, labels, subjects = (
        _per_sample(found, role, len(values), path) for role in ("sample", "group", "subject")
    )
    times = _times(data, path) if isinstance(data, Curves) else None
    return Part(str(path), data.values, data.names, times, False, ids, labels, subjects)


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
    from scipy.io import loadmat

    try:
        loaded = loadmat(path, squeeze_me=True)
    except NotImplementedError as error:
        raise InputError(f"{path} is in MATLAB's HDF5 format. Save it with '-v7'.") from error
    return {key: np.asarray(array) for key, array in loaded.items() if not key.startswith("__")}


def _take_described(arrays: Arrays, layout: Layout, path: Path) -> Arrays:
    """Remove and return the arrays that describe the samples, the variables and the times."""
    keys = list(arrays)
    chosen = {role: key for role, key in _USUAL_KEYS.items() if key in arrays}
    for role, wanted in layout.roles.items():
        if not (places := matches(wanted, keys)):
            raise not_found(role, wanted, keys, str(path))
        chosen[role] = keys[places[0]]
    found = {role: arrays[key] for role, key in chosen.items()}
    for key in set(chosen.values()):
        del arrays[key]
    return found


def _take_values(arrays: Arrays, path: Path) -> NDArray[Any]:
    fitting = [key for key, array in arrays.items() if array.ndim in (2, 3)]
    if "X" in fitting or len(fitting) == 1:
        return arrays.pop("X" if "X" in fitting else fitting[0])
    shapes = ", ".join(f"{key} {array.shape}" for key, array in arrays.items()) or "no data"
    raise InputError(
        f"{path} holds {shapes}. Save the data as X, of shape (samples, variables) or "
        "(samples, variables, times)."
    )


def _texts(array: NDArray[Any]) -> Texts:
    items = array.ravel().tolist()
    # MATLAB stores the labels 1 and 2 as floats.
    items = [int(item) if isinstance(item, float) and item.is_integer() else item for item in items]
    return np.array(
        [tidy(item.decode() if isinstance(item, bytes) else str(item)) for item in items]
    )


def _per_sample(found: Arrays, role: str, count: int, path: Path) -> Texts | None:
    if (array := found.get(role)) is None:
        return None
    if array.size != count:
        raise InputError(
            f"{path} has {array.size} {role} entries for {count} samples. Give one for each, or "
            "`transpose=True` if the variables come first."
        )
    texts = _texts(array)
    if (unknown := (texts == "") | (array != array).ravel()).any():
        raise InputError(f"Sample {unknown.argmax() + 1} of {path} has no {role}. Give it one.")
    return texts


def _times(curves: Curves, path: Path) -> Floats:
    if (np.diff(np.sort(curves.times)) == 0).any():
        raise InputError(
            f"A curve in {path} has the same time twice. Give each value its own time."
        )
    times = curves.times if curves.times.ndim == 3 else curves.times[..., None, :]
    return np.broadcast_to(times, (len(curves.values), *times.shape[-2:]))
