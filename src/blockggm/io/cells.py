"""What the text of one cell means."""

import re
from collections.abc import Iterable

import numpy as np

_MISSING_WORDS = ["na", "n/a", "n.a.", "nan", "-nan", "null", "none", "missing", "<na>", "nat"]
_SPREADSHEET_ERRORS = ["#n/a", "#na", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"]
_MISSING = frozenset(["", ".", "-", "--", "–", "—", "?", *_MISSING_WORDS, *_SPREADSHEET_ERRORS])

# For pandas' parser, which compares exactly.
MISSING_SPELLINGS = frozenset(
    {"NaN", *_MISSING, *map(str.upper, _MISSING), *map(str.title, _MISSING)}
)

_OTHER_MARK = {".": ",", ",": "."}
_PLAIN = {
    mark: re.compile(rf"[-+]?((\d+[{mark}]?\d*|[{mark}]\d+)(e[-+]?\d+)?|inf(inity)?)", re.I)
    for mark in _OTHER_MARK
}
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other}'’\s]\d{{3}})+([{mark}]\d*)?")
    for mark, other in _OTHER_MARK.items()
}
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_QUANTITY = re.compile(
    r"[<>~$€£(]\s*-?\d[\d.,]*\)?|-?\d+([.,]\d+)?(\s*[%$€£]|\s\D+)|-?\d+[.,]\d+\D+"
)


def is_missing(text: str) -> bool:
    """Tell whether the text is one of the spellings of "not observed"."""
    return text.strip().lower() in _MISSING


def is_ambiguous(text: str) -> bool:
    """Tell whether the text's one mark could be either the decimal mark or for thousands."""
    return bool(_AMBIGUOUS.fullmatch(text.strip()))


def number(text: str, decimal: str, certain: bool = False) -> float | None:
    """Return the number that the text spells, NaN if it is missing, or else None.

    A lone mark for thousands is believed only if the decimal mark is `certain`.

    >>> number("1.234,5", ","), number("1.234", ","), number("1.234", ",", certain=True)
    (1234.5, None, 1234.0)
    """
    text = text.strip().replace("−", "-")
    if _PLAIN[decimal].fullmatch(text):
        return float(text.replace(decimal, "."))
    if _GROUPED[decimal].fullmatch(text) and (certain or not is_ambiguous(text)):
        return float(re.sub(rf"[^-\d{decimal}]", "", text).replace(decimal, "."))
    return np.nan if is_missing(text) else None


def is_number(text: str) -> bool:
    """Tell whether the text spells a number, with either decimal mark."""
    if _PLAIN["."].fullmatch(text):
        return True
    return not is_missing(text) and any(number(text, mark) is not None for mark in _OTHER_MARK)


def is_quantity(text: str) -> bool:
    """Tell whether the text is a number, perhaps with a unit or a sign such as "<" beside it."""
    return is_number(text) or bool(_QUANTITY.fullmatch(text.strip()))


def is_word(text: str) -> bool:
    """Tell whether the text is neither a number nor missing."""
    return not (is_number(text) or is_missing(text))


def is_padded(text: str) -> bool:
    """Tell whether the text is digits with leading zeros, such as 007."""
    return len(digits := text.strip()) > 1 and digits[0] == "0" and digits.isdigit()


def decimal_mark(texts: Iterable[str]) -> str:
    """Return the decimal mark that most of the cells which can tell are written with."""
    votes = sum(
        (number(text, ",") is not None) - (number(text, ".") is not None)
        for text in texts
        if not is_ambiguous(text)
    )
    return "," if votes > 0 else "."
