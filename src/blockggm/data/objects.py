"""Turn the objects that users hold into checked containers.

Their libraries are never imported here: an object of one can exist only if it already has been.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from blockggm.data.containers import (
    Covariance,
    Curves,
    Recordings,
    Table,
    as_floats,
    refuse_covariance,
)
from blockggm.data.names import names_ids
from blockggm.errors import InputError, quoted
from blockggm.numerics.arrays import Floats

Data: TypeAlias = Table | Curves | Recordings | Covariance

_AXIS_NAMES = {
    0: {"sample", "epoch", "trial", "subject", "observation", "obs", "cell", "patient"},
    1: {"variable", "channel", "feature", "gene", "region", "sensor", "electrode", "node"},
    2: {"time", "t"},
}


def as_data(source: Any) -> Data:
    """Return an array, a data frame or a kindred object as a container, keeping names and times.

    Parameters
    ----------
    source : object
        An array of shape (n_samples, n_variables) or (n_samples, n_variables, n_times), a SciPy
        sparse array, a pandas or Polars frame, an xarray `DataArray` or `Dataset`, MNE `Epochs`, a
        scikit-fda `FDataGrid`, an `AnnData`, or a container, which is returned as it is. MNE's
        `Raw`, a list of them, and a list of (n_times, n_variables) arrays of unequal lengths are
        recordings.
    """
    if isinstance(source, Data):
        return source
    items = source if isinstance(source, list | tuple) else [source]
    if items and all(_is_a(item, "mne.io.base", "BaseRaw") for item in items):
        return _from_raws(items)
    shapes = {getattr(item, "shape", ()) for item in items}
    if len(shapes) > 1 and all(len(shape) == 2 for shape in shapes):
        return Recordings(items)
    data = _converter(source)(source)
    if data.n_rows == len(data.names):
        refuse_covariance(data.values)
    return data


def _is_a(source: Any, module: str, name: str) -> bool:
    return isinstance(source, getattr(sys.modules.get(module), name, ()))


def _converter(source: Any) -> Callable[[Any], Table | Curves]:
    if type(source) is not np.ndarray:
        for module, name, convert in _CONVERTERS:
            if _is_a(source, module, name):
                return convert
    return _from_array


def _from_array(source: Any) -> Table | Curves:
    if hasattr(source, "tocsr"):
        return Table(source)
    values = as_floats(source)
    return Curves(values) if values.ndim == 3 else Table(values, getattr(source, "columns", None))


def _from_anndata(cells: Any) -> Table:
    if cells.X is None:
        raise InputError("The AnnData has no X. Copy the layer that you want to X.")
    # A backed sparse X is read as it is stored.
    return Table(cells.X.to_memory() if hasattr(cells.X, "to_memory") else cells.X, cells.var_names)


def _from_pandas(frame: Any) -> Table:
    frame = frame.infer_objects()
    _refuse_columns(
        [name for name, kind in frame.dtypes.items() if kind.kind not in "biufc"], "text or dates"
    )
    if any(kind.kind == "c" for kind in frame.dtypes):
        return Table(frame.to_numpy())
    return _frame_table(frame.to_numpy(np.float64, na_value=np.nan), frame.columns)


def _from_polars(frame: Any) -> Table:
    polars = sys.modules["polars"]
    usable = {
        name: kind.is_numeric() or kind == polars.Boolean for name, kind in frame.schema.items()
    }
    _refuse_columns([name for name in usable if not usable[name]], "text or dates")
    return _frame_table(frame.cast(polars.Float64).to_numpy(), frame.columns)


def _frame_table(values: Floats, names: Any) -> Table:
    table = Table(values, names)
    named = [pair for pair in zip(table.names, values.T, strict=True) if names_ids(pair[0])]
    _refuse_columns([name for name, column in named if not (column % 1).any()], "IDs")
    return table


def _refuse_columns(names: list[Any], content: str) -> None:
    if names:
        raise InputError(
            f"The column(s) {quoted(names)} hold {content}, not measurements. Drop them or make "
            "them the index, and pass group labels as y."
        )


def _from_xarray(array: Any) -> Table | Curves:
    if array.ndim not in (2, 3):
        raise InputError(
            f"The array has the dimensions {array.dims}. Select or stack them to leave (sample, "
            "variable) or (sample, variable, time)."
        )
    array = array.transpose(*_ordered_dimensions(array))
    coordinates = [array[dim].to_numpy() if dim in array.coords else None for dim in array.dims]
    if array.ndim == 2:
        return Table(array.to_numpy(), coordinates[1])
    times, unit = coordinates[2], array[array.dims[2]].attrs.get("units")
    if times is not None and times.dtype.kind in "mM":
        times = (times - times.min() if times.dtype.kind == "M" else times) / np.timedelta64(1, "s")
        unit = "s"
    return Curves(array.to_numpy(), coordinates[1], times, unit)


def _from_xarray_dataset(dataset: Any) -> Table | Curves:
    """xarray would repeat a variable along each dimension that it lacks."""
    arrays = dataset.data_vars.items()
    dims = {dim for _, array in arrays for dim in array.dims}
    if short := {name: dims - set(a.dims) for name, a in arrays if dims - set(a.dims)}:
        raise InputError(
            f"The variable(s) {quoted(short)} lack the dimension(s) "
            f"{quoted(next(iter(short.values())))}, which others have. Drop them, or make them "
            "coordinates with set_coords."
        )
    return _from_xarray(dataset.to_dataarray("variable"))


def _ordered_dimensions(array: Any) -> list[Any]:
    """Place the dimensions that their names explain, and the rest in the order they have."""
    placed = {
        axis: dim
        for dim in reversed(array.dims)
        for axis in range(array.ndim)
        if {str(dim).lower(), str(dim).lower().removesuffix("s")} & _AXIS_NAMES[axis]
    }
    rest = (dim for dim in array.dims if dim not in placed.values())
    return [placed[axis] if axis in placed else next(rest) for axis in range(array.ndim)]


def _data_channels(measured: Any) -> list[str]:
    """Return the channels that measure the brain, as MNE's own analyses do."""
    kinds = dict(zip(measured.ch_names, measured.get_channel_types(), strict=True))
    measuring = measured.get_channel_types("all", only_data_chs=True)
    wanted = set(measuring) or set(kinds.values()) - {"stim"}
    return [name for name in kinds if kinds[name] in wanted]


def _from_epochs(epochs: Any) -> Curves:
    names = [name for name in _data_channels(epochs) if name not in epochs.info["bads"]]
    return Curves(epochs.get_data(picks=names, verbose=False), names, epochs.times, "s")


def _from_raws(raws: Sequence[Any]) -> Recordings:
    """Spans that are annotated as bad, and channels that are bad in some only, become NaN."""
    channels, rate = _data_channels(raws[0]), raws[0].info["sfreq"]
    names = [name for name in channels if not all(name in raw.info["bads"] for raw in raws)]
    series = []
    for number, raw in enumerate(raws, 1):
        if unshared := sorted(set(channels) ^ set(_data_channels(raw))):
            raise InputError(
                f"Only one of recordings 1 and {number} has {quoted(unshared)}. Keep the shared "
                "channels, with mne.equalize_channels."
            )
        if not np.isclose(raw.info["sfreq"], rate, rtol=1e-3):
            raise InputError(
                f"Recording {number} is sampled at {raw.info['sfreq']:g} Hz, and the first at "
                f"{rate:g} Hz. Bring them to one rate, with raw.resample."
            )
        values = raw.get_data(picks=names, reject_by_annotation="NaN", verbose=False).T
        series.append(np.where(np.isin(names, raw.info["bads"]), np.nan, values))
    return Recordings(series, names, rate)


def _from_fdatagrid(grid: Any) -> Curves:
    if grid.dim_domain != 1:
        raise InputError("The FDataGrid holds surfaces. Pass functions of one argument, time.")
    names = None if None in grid.coordinate_names else grid.coordinate_names
    return Curves(grid.data_matrix.swapaxes(1, 2), names, grid.grid_points[0])


_CONVERTERS: list[tuple[str, str, Callable[[Any], Table | Curves]]] = [
    ("pandas", "DataFrame", _from_pandas),
    ("polars", "DataFrame", _from_polars),
    ("polars", "LazyFrame", lambda frame: _from_polars(frame.collect())),
    ("xarray", "DataArray", _from_xarray),
    ("xarray", "Dataset", _from_xarray_dataset),
    ("mne.epochs", "BaseEpochs", _from_epochs),
    ("skfda.representation.grid", "FDataGrid", _from_fdatagrid),
    ("anndata", "AnnData", _from_anndata),
]
