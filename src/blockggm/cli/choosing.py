"""From flags to a layout and an estimator. A flag that would have no effect is an error."""

import csv
from typing import Any

import pandas as pd

import blockggm
from blockggm.cli import flags
from blockggm.cli.request import Request
from blockggm.data import Curves
from blockggm.errors import InputError
from blockggm.inference.differences.permutation import usual_permutations
from blockggm.io import Dataset, Layout
from blockggm.io.sheets.tables import read_weights
from blockggm.models.parameters import CONSTRAINTS

_EXCLUSIVE = [
    ("alpha", "n_edges"),
    ("criterion", "alpha"),
    ("criterion", "n_edges"),
    ("fdr", "alpha"),
    ("fdr", "n_edges"),
    ("overlap", "hard"),
    ("n_jobs", "scheduler"),
]


def check_flags(request: Request) -> None:
    """Refuse what is wrong whatever the data, before any is read."""
    given, names = request.given, request.flag_names
    for key, value in given.items():
        if key in CONSTRAINTS and not CONSTRAINTS[key].accepts(value):
            wording = CONSTRAINTS[key].wording.removesuffix(", or None")
            raise InputError(f"{names[key]} is {value}. It must be {wording}.")
    for first, second in _EXCLUSIVE:
        if first in given and second in given:
            raise InputError(
                f"{names[second]} leaves {names[first]} nothing to set. Give only one."
            )
    if "fdr" in given and given.get("criterion", "fdr") not in ("fdr", "test"):
        raise InputError(
            f"--criterion {given['criterion']} tests no edge, so --fdr has nothing to set. Give "
            "only one."
        )
    if "band" in given and "sampling_rate" not in given:
        raise InputError("--band is in hertz, so it needs the sampling rate. Add --rate HZ.")
    if "positions" in given and "out" not in given:
        raise InputError("--positions places the nodes of a figure. Add --out DIR to get one.")
    grouped = "group" in given or ("labels" in given and not given.keys() & {"subject", "adjust"})
    if not request.command.compares_groups and (grouped or len(request.files) > 1):
        raise InputError(
            f"'{request.command.name}' learns one network from one group of samples. Use 'diff' or "
            "'joint' to compare groups, or give one file without --group or --labels."
        )


def layout_of(request: Request) -> Layout:
    values = request.values(request.command.reading_flags)
    if request.values(flags.CURVES) and not values.keys() & {"recordings", "sampling_rate"}:
        values["curves"] = True
    for key in values.keys() & {"columns", "drop", "adjust"}:
        # As in a CSV file, double quotes keep a name with a comma whole.
        rows = csv.reader(values[key], skipinitialspace=True)
        values[key] = tuple(name for row in rows for name in row if name)
    return Layout(**values)


def estimator_for(request: Request, dataset: Dataset) -> Any:
    command, curves = request.command, isinstance(dataset.data, Curves)
    if command.compares_groups and dataset.labels is None:
        raise InputError(
            f"'{command.name}' needs samples in groups. Give --group COLUMN, --labels FILE, or one "
            "file for each group."
        )
    parameters = request.values(command.model_flags)
    if curves and (stray := request.values(flags.TABLES + flags.FACTORS)):
        name = request.flag_names[next(iter(stray))]
        raise InputError(f"{name} applies to tables, and this data is curves. Leave it out.")
    if "band" in parameters:
        parameters["band"] = tuple(parameters["band"])
    if not curves and (stray := request.values(flags.CURVES)):
        raise InputError(
            f"{request.flag_names[next(iter(stray))]} applies to curves, and this data is not "
            "curves. Leave it out, or name the columns with --sample and --time."
        )
    for key in parameters.keys() & {"standardize", "repair"}:  # Their flags start with --no.
        parameters[key] = False
    if "penalty_weights" in parameters:
        parameters["penalty_weights"] = _penalty_weights(request, dataset.data.names)
    model = getattr(blockggm, command.for_curves if curves else command.for_tables)(**parameters)
    if getattr(model, "n_permutations", None) == "auto":
        # Python skips the test when the graph's size is given. A report should never lack it.
        model.n_permutations = usual_permutations(model.level)
    return model


def _penalty_weights(request: Request, names: list[str]) -> pd.DataFrame:
    weights = read_weights(request.given["penalty_weights"], request.given.get("encoding"))
    # The file may still name the variables that the user left out of the data.
    kept = weights.index.intersection(names)
    narrowed = len(kept) and request.given.keys() & {"columns", "drop"}
    return weights.loc[kept, kept] if narrowed else weights
