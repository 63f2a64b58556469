"""Gather the rows of a long or wide sheet into samples."""

from dataclasses import replace

import numpy as np
import pandas as pd

from blockggm.data.containers import refuse_covariance
from blockggm.errors import InputError, quoted
from blockggm.io.formats.sheet import Column
from blockggm.io.grids import rows_by_curve, taken
from blockggm.io.layout import Reading
from blockggm.io.parts import Part
from blockggm.io.sheets.covariates import per_sample
from blockggm.io.sheets.keys import Key, numbered
from blockggm.io.sheets.roles import Roles
from blockggm.io.sheets.times import read_times, time_unit
from blockggm.numerics.arrays import Floats, Ints


def gather(roles: Roles, source: str, reading: Reading, one_sample: bool = False) -> Part:
    """Return the samples in order of their IDs, so that the order of rows does not matter."""
    keys = _keys(roles, reading)
    count = len((roles.variables or [roles.named["value"]])[0].cells)
    in_time = "time" in roles.named or one_sample or reading.layout.has_recordings
    samples, firsts = _samples(keys, roles, count, one_sample, in_time)
    texts = {role: key.per_sample(samples, firsts) for role, key in keys.items()}
    times, dated = _times(roles, samples, in_time)
    if "value" in roles.named:
        part = _long(roles, samples, times, source, reading)
    else:
        part = _wide(roles, samples, times, source, reading)
    if not in_time:
        part = replace(part, values=part.values[:, :, 0], times=None)
    subjects, labels = texts.get("subject"), texts.get("group")
    ids = texts.get("sample", subjects)
    covariates = {
        name: per_sample(column, samples, reading.layout.described[name], reading.notes)
        for name, column in roles.described.items()
    }
    unit = time_unit(roles.named["time"]) if "time" in roles.named else None
    part = replace(part, dated=dated, covariates=covariates, time_unit=unit)
    return replace(part, ids=ids, labels=labels, subjects=subjects)


def _keys(roles: Roles, reading: Reading) -> dict[str, Key]:
    named = roles.named
    keys: dict[str, Key] = {
        role: Key.of(named[role]) for role in ("sample", "subject") if role in named
    }
    for key in keys.values():
        key.refuse_misspellings()
    if "group" in named:
        keys["group"] = Key.of_labels(named["group"], reading.notes)
    return keys


def _samples(
    keys: dict[str, Key], roles: Roles, count: int, one_sample: bool, in_time: bool
) -> tuple[Ints, Ints]:
    """Return each row's sample, and each sample's first row."""
    if one_sample:
        return np.zeros(count, dtype=np.intp), np.zeros(1, dtype=np.intp)
    named = roles.named
    if "sample" in keys and named["sample"] is not named.get("subject"):
        # Trials are often numbered afresh for each subject.
        return numbered([keys[role] for role in ("sample", "subject") if role in keys])
    row_is_sample = not in_time and "value" not in named
    if "subject" in keys:
        samples, firsts = numbered([keys[role] for role in ("subject", "group") if role in keys])
        if not row_is_sample:
            return samples, firsts
        order = np.argsort(samples, kind="stable")
        return np.argsort(order), order
    if row_is_sample:
        return np.arange(count), np.arange(count)
    raise InputError("Name the column that says which sample each row belongs to, with `sample`.")


def _times(roles: Roles, samples: Ints, in_time: bool) -> tuple[Floats, bool]:
    if "time" in roles.named:
        return read_times(roles.named["time"])
    if in_time and "value" in roles.named:
        raise InputError("Name the column of times with `time`.")
    count = len(samples)
    if not in_time:
        return np.zeros(count), False
    if samples.any():
        return np.asarray(pd.Series(samples).groupby(samples).cumcount(), float), False
    # An empty row is a missing time, such as a scrubbed frame, unless every other row is empty.
    rows = roles.variables[0].rows.astype(np.float64)
    spaced = count > 2 and (np.diff(rows) == 2).all()
    return np.arange(count, dtype=np.float64) if spaced else rows - roles.first_row, False


def _wide(roles: Roles, samples: Ints, times: Floats, source: str, reading: Reading) -> Part:
    names = [column.name for column in roles.variables]
    values = np.array([column.numbers() for column in roles.variables])
    refuse_covariance(values, source)
    _note_indicators(values, names, reading)
    rows, grid = rows_by_curve(samples, times, int(samples.max()) + 1)
    _refuse_repeats(rows, grid, roles)
    return Part(source, taken(values, rows).swapaxes(0, 1), names, grid[:, None])


def _long(roles: Roles, samples: Ints, times: Floats, source: str, reading: Reading) -> Part:
    variables = Key.of(roles.named["variable"])
    variables.refuse_misspellings()
    kept = reading.chosen(variables.texts, source)
    column, codes, used = roles.named["value"], variables.codes, None
    shape = (int(samples.max()) + 1, len(kept), -1)
    if len(kept) < len(variables.texts):
        used = np.flatnonzero(np.isin(codes, kept))
        column = column.taken(used)
        samples, times, codes = samples[used], times[used], np.searchsorted(kept, codes[used])
    n_curves = shape[0] * shape[1]
    curves = np.multiply(samples, len(kept), dtype=np.min_scalar_type(-n_curves - 1)) + codes
    rows, grid = rows_by_curve(curves, times, n_curves)
    _refuse_repeats(rows if used is None else used[rows], grid, roles)
    values = taken(column.numbers(), rows).reshape(shape)
    return Part(source, values, [variables.texts[code] for code in kept], grid.reshape(shape))


def _refuse_repeats(rows: Ints, times: Floats, roles: Roles) -> None:
    repeats = times[:, 1:] == times[:, :-1]
    if not repeats.any():
        return
    curve, place = np.unravel_index(repeats.argmax(), repeats.shape)
    first, second = sorted(rows[curve, place : place + 2])
    keys: dict[str, Column] = {
        role: column for role, column in roles.named.items() if role not in ("value", "group")
    }
    what = ", ".join(f"{role} {column.text(second)!r}" for role, column in keys.items())
    column = next(iter(keys.values()))
    lines = "columns" if column.origin.transposed else "rows"
    unused = [f"`{role}`" for role in ("sample", "subject", "time") if role not in keys]
    advice = f" If another column tells them apart, name it with {' or '.join(unused)}."
    raise InputError(
        f"In {column.origin.source}, {lines} {column.rows[first]} and {column.rows[second]} both "
        f"have {what}. Delete or correct one.{advice if unused else ''}"
    )


def _note_indicators(values: Floats, names: list[str], reading: Reading) -> None:
    binary = ((values == 0) | (values == 1) | np.isnan(values)).all(axis=1)
    binary &= (values == 1).any(axis=1)
    if binary.any() and not binary.all() and not reading.layout.columns:
        reading.notes.append(
            f"The variable(s) {quoted(np.array(names)[binary], most=12)} hold only 0 and 1. If "
            "they mark conditions, name one with `group` or leave them out with `drop`."
        )
