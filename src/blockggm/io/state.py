"""The state that the files of one reading share: the layout, the notes, and what was dropped."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from blockggm.data.names import selection
from blockggm.errors import InputError
from blockggm.io.layout import Layout, not_found


@dataclass
class Reading:
    """What lasts from the first file to the last. With `only_text`, no cell becomes a number."""

    layout: Layout
    notes: list[str] = field(default_factory=list)
    only_text: bool = False
    _seen: dict[str, None] = field(default_factory=dict)
    _dropped: set[str] = field(default_factory=set)

    def chosen(self, names: Sequence[str], source: str) -> list[int]:
        """Return the positions that `columns` and `drop` leave, in the file's order."""
        kept = set() if self.layout.columns else set(range(len(names)))
        for wanted in self.layout.columns:
            if not (found := selection(wanted, names)):
                raise not_found("columns", wanted, names, source)
            kept.update(found)
        if not (kept := kept - self.dropped(names)):
            raise InputError(f"No variable of {source} is left. Check `columns` and `drop`.")
        return sorted(kept)

    def dropped(self, names: Sequence[str]) -> set[int]:
        """Return the positions that `drop` names."""
        self._seen.update(dict.fromkeys(names))
        found = {wanted: selection(wanted, names) for wanted in self.layout.drop}
        self._dropped.update(wanted for wanted, places in found.items() if places)
        return {place for places in found.values() for place in places}

    def refuse_unused_drops(self) -> None:
        """Raise for a name in `drop` that no file had. One file alone may lack it."""
        for wanted in self.layout.drop:
            if wanted not in self._dropped:
                raise not_found("drop", wanted, list(self._seen), "the data")
