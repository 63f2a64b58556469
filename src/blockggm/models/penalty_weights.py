"""The user's `penalty_weights`, checked and put in the solver's order."""

from typing import Any

import numpy as np
import pandas as pd

from blockggm.errors import InputError, quoted
from blockggm.inference.prior import Prior
from blockggm.numerics.arrays import Floats
from blockggm.samples.preparation import Preparation


def prior_of(given: Any, preparation: Preparation) -> Prior:
    names = preparation.names
    if given is None:
        return Prior(len(preparation.order))
    try:
        weights = (
            _by_name(given, names)
            if hasattr(given, "index") and hasattr(given, "columns")
            else np.array(given, float)
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"`penalty_weights` cannot be used: {error}") from error
    if weights.shape != (len(names),) * 2:
        raise InputError(
            f"`penalty_weights` has shape {weights.shape}. Give {len(names)} × {len(names)} "
            "weights, or a data frame with the variables' names on both axes."
        )
    # One triangle is enough, and a pair that is not mentioned is an ordinary one.
    weights = np.nan_to_num(np.where(np.isnan(weights), weights.T, weights), nan=1, posinf=np.inf)
    np.fill_diagonal(weights, 1)
    if (faulty := (weights < 0) | ~np.isclose(weights, weights.T)).any():
        j, l = np.argwhere(faulty)[0]
        raise InputError(
            f"`penalty_weights` holds {weights[j, l]:g} and {weights[l, j]:g} for {names[j]!r} and "
            f"{names[l]!r}. Give each pair one weight, of at least 0."
        )
    return Prior(
        len(preparation.order),
        np.maximum(weights, weights.T)[np.ix_(preparation.order, preparation.order)],
    )


def _by_name(frame: pd.DataFrame, names: list[str]) -> Floats:
    if all(isinstance(axis, pd.RangeIndex) for axis in frame.axes) and "0" not in names:
        return frame.to_numpy(float, copy=True)
    frame = frame.rename(index=str, columns=str)
    if unknown := sorted({*frame.index, *frame.columns} - set(names)):
        raise InputError(
            f"it names {quoted(unknown)}, and the variables are {quoted(names)}. Put the "
            "variables' names on both axes."
        )
    return frame.reindex(index=names, columns=names).to_numpy(float)
