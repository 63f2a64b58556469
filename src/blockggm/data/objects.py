"""Turn the objects that users hold into checked containers.

Their libraries are never imported here: an object of one can exist only if it already has been.
"""

import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from blockggm.data.containers import Covariance, Curves, Table, as_floats, refuse_covariance
from blockggm.data.names import names_ids
from blockggm.errors import InputError, quoted
from blockggm.numerics.arrays import Floats

Data: TypeAlias = Table | Curves | Covariance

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
        An array of shape (n_samples, n_variables) or (n_samples, n_variables, n_times), a pandas
        or Polars frame, an xarray `DataArray` or `Dataset`, MNE `Epochs`, a scikit-fda
        `FDataGrid`, an `AnnData`, or a container, which is returned as it is.
    """
    if isinstance(source, Data):
        return source
    data = _converter(source)(source)
    refuse_covariance(data.values)
    return data


def _converter(source: Any) -> Callable[[Any], Table | Curves]:
    if type(source) is not np.ndarray:
        for module, name, convert in _CONVERTERS:
            if isinstance(source, getattr(sys.modules.get(module), name, ())):
                return convert
    return _from_array


def _from_array(source: Any) -> Table | Curves:
    values = as_floats(source)
    return Curves(values) if values.ndim == 3 else Table(values, getattr(source, "columns", None))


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
    times = coordinates[2]
    if times is not None and times.dtype.kind in "mM":
        times = (times - times.min() if times.dtype.kind == "M" else times) / np.timedelta64(1, "s")
    return Curves(array.to_numpy(), coordinates[1], times)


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


def _from_epochs(epochs: Any) -> Curves:
    """Keep the good channels that measure the brain, as MNE's own analyses do."""
    kinds = dict(zip(epochs.ch_names, epochs.get_channel_types(), strict=True))
    measuring = epochs.get_channel_types("all", only_data_chs=True)
    wanted = set(measuring) or set(kinds.values()) - {"stim"}
    names = [name for name in kinds if kinds[name] in wanted and name not in epochs.info["bads"]]
    return Curves(epochs.get_data(picks=names, verbose=False), names, epochs.times)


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
    ("anndata", "AnnData", lambda cells: Table(cells.to_df(), cells.var_names)),
]
