"""Columns that say whose a row is: IDs, labels and the names in a long table."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from blockggm.data.names import Texts, fold, natural_key, usual_spellings
from blockggm.io.formats.sheet import Column
from blockggm.numerics.arrays import Ints


@dataclass(frozen=True)
class Key:
    """A column's distinct texts in natural order, and each row's place among them."""

    column: Column
    codes: Ints
    texts: list[str]

    @classmethod
    def of(cls, column: Column, texts: list[str] | None = None) -> Key:
        """Read a column that must have no empty cell, optionally with its `texts` respelt."""
        if (empty := column.empty()).any():
            raise column.error(empty.argmax(), "is empty. Fill it in, or delete the row.")
        texts = texts or column.texts
        ordered = sorted(set(texts) - {""}, key=natural_key)
        place = {text: index for index, text in enumerate(ordered)}
        codes = column.distinct[0]
        if ordered != texts[:-1]:
            codes = np.array([place.get(text, -1) for text in texts], codes.dtype)[codes]
        return cls(column, codes, ordered)

    @classmethod
    def of_labels(cls, column: Column, notes: list[str]) -> Key:
        """Read a column of group labels, in which letter case does not matter."""
        key = cls.of(column)
        for code, text in enumerate(key.texts):
            if text.lower() in ("n/a", "#n/a", "nan", "<na>"):
                problem = f"holds {text!r}, which is no group. Fill it in, or leave the sample out."
                raise column.error(np.argmax(key.codes == code), problem)
        counts = key.counts() if key.has_respellings() else np.ones(len(key.texts), np.intp)
        spelling = usual_spellings(dict(zip(key.texts, counts.tolist(), strict=True)), notes)
        if all(old == new for old, new in spelling.items()):
            return key
        return cls.of(column, [spelling.get(text, "") for text in column.texts])

    def counts(self) -> Ints:
        """Return how many rows have each text."""
        return np.bincount(self.codes, minlength=len(self.texts))

    def has_respellings(self) -> bool:
        """Tell whether two texts differ only in letter case or the like."""
        return len(set(map(fold, self.texts))) < len(self.texts)

    def at(self, rows: Ints) -> Texts:
        """Return the texts of these rows."""
        return np.array(self.texts)[self.codes[rows]]

    def per_sample(self, samples: Ints, first_rows: Ints) -> Texts:
        """Return each sample's text, which all of its rows must share."""
        if samples is self.codes:
            return self.at(first_rows)
        if (differs := self.codes != self.codes[first_rows][samples]).any():
            row = differs.argmax()
            other = first_rows[samples[row]]
            raise self.column.error(
                row,
                f"holds {self.column.text(row)!r}, but the same sample has "
                f"{self.column.text(other)!r} in row {self.column.rows[other]}. Correct one, or "
                "give different samples different IDs. If each ID was measured in every group, "
                "give its column as `subject`, not `sample`.",
            )
        return self.at(first_rows)

    def refuse_misspellings(self) -> None:
        """Raise for a rare text that is a common one in another case, and would split its curve."""
        if not self.has_respellings():
            return
        counts = self.counts()
        usual: dict[str, int] = {}
        for code in np.argsort(-counts).tolist():
            common = usual.setdefault(fold(self.texts[code]), code)
            if 2 * counts[code] < counts[common]:
                raise self.column.error(
                    np.argmax(self.codes == code),
                    f"holds {self.texts[code]!r} where other rows have {self.texts[common]!r}. "
                    "Spell them alike, or rename one if they differ.",
                )


def numbered(keys: list[Key]) -> tuple[Ints, Ints]:
    """Return each row's rank among the keys' combinations, and the first row of each rank."""
    ranks = keys[0].codes
    for key in keys[1:]:
        ranks = pd.factorize(ranks.astype(np.intp) * len(key.texts) + key.codes, sort=True)[0]
    firsts = np.full(int(ranks.max()) + 1, len(ranks), dtype=np.uint32)
    np.minimum.at(firsts, ranks, np.arange(len(ranks), dtype=np.uint32))
    return ranks, firsts
