"""Compare, order and look up names and labels as people type them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Texts: TypeAlias = NDArray[np.str_]

_UNIT = r"(sample|subject|subj|participant|patient|donor|animal|mouse|trial|epoch)"
_UNIT_NAME = re.compile(rf"id|{_UNIT}([ _.-]?(id|no|nr|num|number|name|code))?\.?")
_INDEX_NAME = re.compile(
    r"|unnamed: \d+|\.\.\.1|#|index|idx|obs|record|barcode|row([ _.]?(id|names?|number))?"
    r"|.+[ _.-]id|id[ _.-].+"
)


def tidy(text: str) -> str:
    """Remove the differences that cannot be seen: stray spaces, and how accents are stored."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def fold(text: str) -> str:
    """Return what the spellings of one word have in common.

    >>> fold(" Case."), fold("1.0"), fold("007")
    ('case', '1', '007')
    """
    plain = unicodedata.normalize("NFKC", tidy(text)).casefold().removesuffix(".")
    return re.sub(r"^(-?\d+)\.0+$", r"\1", plain)


def natural_key(text: str) -> tuple[list[str | int], str]:
    """Sort as people count.

    >>> sorted(["s10", "s2"], key=natural_key)
    ['s2', 's10']
    """
    pieces = re.split(r"([0-9]{1,18})", text)
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], text


def names_samples(name: str) -> bool:
    """Tell whether a column's name says that it identifies samples or subjects."""
    return bool(_UNIT_NAME.fullmatch(name.lower()))


def names_ids(name: str) -> bool:
    """Tell whether a column's name says that it holds IDs of any kind.

    >>> [names_ids(name) for name in ["SampleID", "plate_id", "cellId", "", "BID", "lipid"]]
    [True, True, True, True, False, False]
    """
    camel_case = re.search(r"[a-z]I[Dd]$", name)
    return names_samples(name) or bool(camel_case or _INDEX_NAME.fullmatch(name.lower()))


def names_batches(name: str) -> bool:
    """Tell whether a column's name says that its numbers only tell categories apart."""
    kinds = "batch|site|cent(er|re)|scanner|plate|chip|slide|lane|lab|cohort|study|cluster"
    return bool(re.fullmatch(rf"(.*[ _.-])?({kinds})([ _.-]?(no|nr|num|number|code))?", fold(name)))


def matches(wanted: str, names: Sequence[str]) -> list[int]:
    """Return where a name stands: as it is spelt, or else in another letter case."""
    name, folded = tidy(wanted), fold(wanted)
    exact = [index for index, other in enumerate(names) if other == name]
    return exact or [index for index, other in enumerate(names) if fold(other) == folded]


def selection(wanted: str, names: Sequence[str]) -> list[int]:
    """Return where a name stands, or the run that "first:last" spans."""
    found = matches(wanted, names)
    if found or ":" not in wanted:
        return found
    first, last = (matches(end, names) for end in wanted.split(":", 1))
    return list(range(min(first + last), max(first + last) + 1)) if first and last else []


def usual_spellings(counts: Mapping[str, int], notes: list[str]) -> dict[str, str]:
    """Map each label to its commonest spelling, unless letter case alone tells groups apart."""
    usual: dict[str, str] = {}
    spelling = {
        label: usual.setdefault(fold(label), label)
        for label in sorted(counts, key=lambda label: (-counts[label], label))
    }
    if len(usual) == 1:  # As in the genotypes AA, Aa and aa.
        return {label: label for label in counts}
    notes += [f"Read the label {old!r} as {new!r}." for old, new in spelling.items() if old != new]
    if "NA" in counts:
        notes.append("Read the label 'NA' as the name of a group, not as a missing label.")
    return spelling


def positions(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Return where each name stands, in any letter case unless case tells two names apart."""
    distinct = [set(wanted), set(names)]
    key = fold if all(len(set(map(fold, one))) == len(one) for one in distinct) else str
    place = {key(name): index for index, name in enumerate(names)}
    return [place.get(key(name)) for name in wanted]
