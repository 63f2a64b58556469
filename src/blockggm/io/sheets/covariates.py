"""Columns that describe the samples, and are no variables: covariates and a trait."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from blockggm.data.names import names_batches, names_ids, usual_spellings
from blockggm.errors import InputError, counted
from blockggm.io import cells
from blockggm.io.formats.sheet import Column
from blockggm.io.layout import Reading, not_found
from blockggm.io.parts import Part
from blockggm.numerics.arrays import Floats, Ints

# Among words these are answers, as in "medication: none" or "receptor: -".
_LEVELS = ("none", "-")


def per_sample(column: Column, samples: Ints, role: str, notes: list[str]) -> NDArray[Any]:
    """Return each sample's number or text, NaN if it has none. Its filled rows must agree."""
    numeric = role == "trait" or _holds_numbers(column)
    codes, values = pd.factorize(column.numbers() if numeric else _words(column, notes))
    chosen = np.full(int(samples.max()) + 1, -1)
    np.maximum.at(chosen, samples, codes)
    if (differs := (codes >= 0) & (codes != chosen[samples])).any():
        row = differs.argmax()
        other = np.argmax((samples == samples[row]) & (codes == chosen[samples]))
        raise column.error(
            row,
            f"holds {column.text(row)!r}, but the same sample has {column.text(other)!r} in row "
            f"{column.rows[other]}. `{role}` takes one value for each sample. Correct one.",
        )
    return np.take(np.append(values, np.nan), chosen)


def _holds_numbers(column: Column) -> bool:
    """A few words among numbers are a mistake, and would otherwise make each number a category."""
    texts = [] if column.is_numeric else [t for t in column.texts if not cells.is_missing(t)]
    if any(map(cells.is_padded, texts)):
        return False
    return 2 * sum(map(cells.is_number, texts)) > len(texts) or not texts


def _words(column: Column, notes: list[str]) -> NDArray[Any]:
    counts = np.bincount(column.distinct[0] % len(column.texts), minlength=len(column.texts))
    known = {
        text: int(count)
        for text, count in zip(column.texts, counts, strict=True)
        if text.lower() in _LEVELS or not cells.is_missing(text)
    }
    spelling = usual_spellings(known, notes)
    return np.array([spelling.get(text) for text in column.texts], object)[column.distinct[0]]


def covariates_and_trait(part: Part, reading: Reading) -> tuple[pd.DataFrame | None, Floats | None]:
    """Return what `adjust` and `trait` name, once every file has been read."""
    layout = reading.layout
    for name, role in layout.described.items():
        if name not in part.covariates:
            source = part.source + (f" or {layout.labels}" if layout.labels else "")
            raise not_found(role, name, list(reading.seen), source)
    typed = {name: _typed(name, part.covariates[name], reading.notes) for name in layout.adjust}
    trait = None if layout.trait is None else part.covariates[layout.trait]
    if trait is not None and (unknown := np.isnan(trait)).any():
        sample = unknown.argmax() + 1 if part.ids is None else repr(str(part.ids[unknown][0]))
        raise InputError(
            f"Sample {sample} has no value of {layout.trait!r}. Fill it in, or delete the sample."
        )
    return pd.DataFrame(typed) if typed else None, trait


def _typed(name: str, values: NDArray[Any], notes: list[str]) -> Any:
    column = pd.Series(values)
    if values.dtype.kind != "f":  # One file may have numbers where another has words.
        column = column.map(lambda v: v if isinstance(v, str) else f"{v:.15g}", na_action="ignore")
    elif (names_batches(name) or names_ids(name)) and not (column % 1).any():
        column = column.astype("category")
    else:
        notes.append(f"Read {name!r} as a quantity. If it codes categories, write them as words.")
        return column
    notes.append(f"Read {name!r} as a factor with {counted(column.nunique(), 'level')}.")
    return column
