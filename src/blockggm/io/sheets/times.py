"""Read a column of numbers, clock times or dates as times."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from blockggm.io.cells import is_missing, is_number
from blockggm.io.formats.sheet import Column
from blockggm.numerics.arrays import Floats

_CLOCK = re.compile(r"(\d+ days?,? )?\d+:\d\d(:\d\d([.,]\d+)?)?")
_UNIT = re.compile(r"(?<![a-z])(ms(ec)?|s(ecs?|econds)?|min(utes)?|h(ours)?|days|weeks)\W*$")
_REMEDY = "Write times as numbers, as 13:45:00, or as 2024-01-31 13:45:00."


def read_times(column: Column) -> tuple[Floats, bool]:
    """Return each row's time, and whether the times are dates, as seconds since 1970."""
    texts = [] if column.is_numeric else [text for text in column.texts if not is_missing(text)]
    dated = False
    if 2 * sum(map(is_number, texts)) >= len(texts):
        times = column.numbers()
    else:
        dated = 2 * sum(bool(_CLOCK.fullmatch(text)) for text in texts) < len(texts)
        times = (_dates(column) if dated else _clock_times(column))[column.distinct[0]]
    if (unknown := np.isnan(times)).any():
        row = unknown.argmax()
        if is_missing(text := column.text(row)):
            raise column.error(row, "has no time. Fill it in, or delete the row.")
        raise column.error(row, f"holds {text!r}, which is not a time. {_REMEDY}")
    return times, dated


def time_unit(column: Column) -> str | None:
    """Return the unit that clock times have, or that ends the column's name, as in "time (ms)"."""
    if not column.is_numeric and _CLOCK.fullmatch(column.text(0)):
        return "s"
    found = _UNIT.search(column.name.lower())
    return found[1] if found else None


def _clock_times(column: Column) -> Floats:
    # Python writes a span as "1 day, 2:00:00".
    full = [text.replace(", ", " ") + ":00" * (text.count(":") == 1) for text in column.texts]
    spans = pd.to_timedelta(
        [t.replace(",", ".") if ":" in t else "" for t in full], errors="coerce"
    )
    return np.asarray(spans.total_seconds())


def _dates(column: Column) -> Floats:
    """Return the date of each distinct text, by the format that reads the most of them."""
    readings = [_seconds(column.texts, form) for form in _formats(column.texts)]
    best = min(readings, key=lambda seconds: np.isnan(seconds).sum())
    for other in readings:
        differs = abs(other - best) > 0
        if differs.any() and np.array_equal(np.isnan(other), np.isnan(best)):
            row = differs[column.distinct[0]].argmax()
            problem = f"holds {column.text(row)!r}, in which the day or the month could come first."
            raise column.error(row, f"{problem} {_REMEDY}")
    return best


def _formats(texts: list[str]) -> list[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # pandas warns when dayfirst cannot apply.
        guesses = {
            guess_datetime_format(text, dayfirst=dayfirst)
            for text in texts[:: len(texts) // 20 + 1]
            for dayfirst in (False, True)
        }
    # Nobody puts the day between the year and the month.
    others = sorted(form for form in guesses if form and not re.match("%Y.?%[md]", form))
    return ["ISO8601", *others]


def _seconds(texts: list[str], form: str) -> Floats:
    dates = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
    return np.asarray((dates - pd.Timestamp(0, tz="UTC")).total_seconds())
