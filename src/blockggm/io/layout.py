"""What the user says about a file, and the state that the files of one reading share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

from blockggm.data.containers import checked_rate
from blockggm.data.names import fold, selection
from blockggm.errors import InputError, quoted

if TYPE_CHECKING:
    from blockggm.io.formats.sheet import Sheet

# What HTSeq and STAR count besides genes.
_UNASSIGNED = frozenset(
    ["__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"]
) | {"N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"}


@dataclass(frozen=True)
class Layout:
    """How to read a file. Every field is optional.

    Parameters
    ----------
    group, subject, sample, time : str
        The columns of group labels, subject IDs, sample IDs and times.
    variable, value : str
        The columns of a long table that hold the variables' names and their values.
    columns, drop : tuple of str
        The variables to keep, or to leave out. "first:last" stands for a run of them.
    transpose : bool
        Variables are in rows and samples in columns.
    labels : Path
        A second table that gives each sample ID its group, subject, covariates or trait.
    covariance : int
        The file is a covariance or correlation matrix, computed from this many samples.
    header : int
        The row that names the columns, counted from 1, or 0 if there is none.
    decimal : {".", ","}
        The decimal mark. The other mark then separates thousands.
    encoding : str
        The encoding of a text file that is not UTF-8, UTF-16 or Windows-1252.
    sheet : str
        The sheet of a workbook.
    adjust : tuple of str
        The columns of covariates, in the data or in `labels`.
    trait : str
        The column of a number that takes the place of groups, such as age.
    files : str
        In a folder, read only the files whose path contains this. * stands for any text.
    recordings : bool
        Rows follow one another in time, and the samples share no time origin. A folder of files
        without times is read so by default.
    curves : bool
        A folder's files are aligned in time, although they have no column of times.
    sampling_rate : float
        The rows per second of recordings. It implies `recordings`.
    """

    group: str | None = None
    subject: str | None = None
    sample: str | None = None
    time: str | None = None
    variable: str | None = None
    value: str | None = None
    columns: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    transpose: bool = False
    labels: Path | None = None
    covariance: int | None = None
    header: int | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    adjust: tuple[str, ...] = ()
    trait: str | None = None
    files: str | None = None
    recordings: bool = False
    curves: bool = False
    sampling_rate: float | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"`decimal` is {self.decimal!r}. Give '.' or ','.")
        if self.header is not None and self.header < 0:
            raise InputError(f"`header` is {self.header}. Give a row number, or 0 for no header.")
        if not self.transpose and (self.variable is None) != (self.value is None):
            raise InputError("A long table needs both `variable` and `value`. Give the other too.")
        if isinstance(self.adjust, str):
            object.__setattr__(self, "adjust", (self.adjust,))
        given = [*self.roles, *self.described.values(), *["labels"] * bool(self.labels)]
        given += ["recordings"] * self.has_recordings
        checked_rate(self.sampling_rate)
        if self.curves and self.has_recordings:
            raise InputError("Data is either `curves` or `recordings`. Give the settings of one.")
        if self.covariance is not None and given:
            raise InputError(
                f"A covariance matrix has no samples, so `{given[0]}` does not apply. Leave it "
                "out, or leave out `covariance`."
            )
        if self.trait and self.group:
            raise InputError("`trait` takes the place of `group`. Give only one.")
        compared = self.trait or self.group
        if compared and fold(compared) in map(fold, self.adjust):
            raise InputError(f"{compared!r} is what is compared, so take it out of `adjust`.")

    @property
    def has_recordings(self) -> bool:
        return self.recordings or self.sampling_rate is not None

    @property
    def described(self) -> dict[str, str]:
        """The columns of covariates and of the trait, each with the field that names it."""
        return dict.fromkeys(self.adjust, "adjust") | ({self.trait: "trait"} if self.trait else {})

    @property
    def roles(self) -> dict[str, str]:
        """The column of each role that was given."""
        roles = ("sample", "subject", "group", "time", "variable", "value")
        return {role: name for role in roles if (name := getattr(self, role)) is not None}


def not_found(field: str, wanted: str, names: Sequence[str], source: str) -> InputError:
    """Return the error for a field of the layout that names something the file lacks."""
    close = get_close_matches(wanted, names, n=1)
    remedy = f"Did you mean {close[0]!r}?" if close else f"Choose from {quoted(names, most=12)}."
    return InputError(f"`{field}` names {wanted!r}, which is not in {source}. {remedy}")


@dataclass
class Reading:
    """What lasts from the first file to the last. With `only_text`, no cell becomes a number."""

    layout: Layout
    notes: list[str] = field(default_factory=list)
    only_text: bool = False
    labels: "Sheet | None" = None
    seen: dict[str, None] = field(default_factory=dict)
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
        """Return the positions that `drop` names, and those of counts that belong to no gene."""
        self.seen.update(dict.fromkeys(names))
        found = {wanted: selection(wanted, names) for wanted in self.layout.drop}
        self._dropped.update(wanted for wanted, places in found.items() if places)
        counters = {place: name for place, name in enumerate(names) if name in _UNASSIGNED}
        if counters:
            self.notes.append(f"Left out the reads of no gene: {quoted(counters.values())}.")
        return {place for places in found.values() for place in places} | counters.keys()

    def refuse_unused_drops(self) -> None:
        """Raise for a name in `drop` that no file had. One file alone may lack it."""
        for wanted in self.layout.drop:
            if wanted not in self._dropped:
                raise not_found("drop", wanted, list(self.seen), "the data")
