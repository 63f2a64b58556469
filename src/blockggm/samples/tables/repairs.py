"""Which of a table's rows and variables are used."""

from dataclasses import dataclass, field

import numpy as np

from blockggm.data import Table
from blockggm.errors import InputError, quoted
from blockggm.numerics.arrays import Floats, Ints, Mask
from blockggm.samples.design import Design
from blockggm.samples.tables.columns import rare_variables, totals
from blockggm.samples.tables.counts import is_closed, looks_counted
from blockggm.samples.tables.marginals import Marginals
from blockggm.samples.tables.rows import cell_hashes, copied_rows, wild_rows
from blockggm.steps import Step, step


@dataclass
class Part:
    """Some rows and variables of a table, with each group's marginals and why the rest is gone."""

    values: Floats
    design: Design
    variables: Ints
    steps: list[Step] = field(default_factory=list)
    _marginals: list[Marginals] | None = None

    @classmethod
    def whole(cls, table: Table, design: Design) -> "Part":
        return cls(table.values, design, np.arange(len(table.names)))

    @property
    def marginals(self) -> list[Marginals]:
        if self._marginals is None:
            self._marginals = [Marginals(self.values[rows]) for rows in members(self.design)]
        return self._marginals

    def drop_rows(self, dropped: Mask, why: str) -> None:
        if dropped.any():
            self.values, self._marginals = self.values[~dropped], None
            self.design = self.design.take(np.flatnonzero(~dropped))
            self.design.require_replicates()
            numbers = (np.flatnonzero(dropped) + 1).tolist()
            self.steps.append(step(why, count=len(numbers), rows=numbers))

    def drop_variables(self, dropped: Mask, names: list[str], why: str) -> None:
        if not dropped.any():
            return
        culprits = [names[j] for j in self.variables[dropped]]
        self.values, self.variables = self.values[:, ~dropped], self.variables[~dropped]
        self.steps.append(step(why, count=len(culprits), names=culprits))
        self._marginals = None
        if len(self.variables) < 2:
            fault = "almost constant" if why == "rare" else "determined by the others"
            raise InputError(
                f"Fewer than 2 variables are left without those that are {fault}: "
                f"{quoted(culprits)}. Add variables or samples, or set `repair=False`."
            )


def members(design: Design) -> list[Mask | slice]:
    """Return what picks each group's rows, without a copy if there is one group."""
    if design.n_groups == 1:
        return [slice(None)]
    return [design.groups == group for group in range(design.n_groups)]


def repaired(table: Table, design: Design) -> Part:
    """Leave out what would hide true edges or add false ones, each before what it would mask."""
    part = Part.whole(table, design)
    # A sample that was sequenced much deeper than the rest is a good one.
    if not looks_counted(part.values, part.marginals):
        wild = np.zeros(table.n_rows, bool)
        for rows, marginals in zip(members(design), part.marginals, strict=True):
            wild[rows] = wild_rows(part.values[rows], marginals)
        part.drop_rows(wild, "wild_rows")

    may_repeat = any((own.n_levels < own.counts).all() for own in part.marginals)
    may_repeat |= not all(own.is_complete for own in part.marginals)
    hashes, distinct, rare = None, part.values, _rare(part)
    if may_repeat:
        hashes = cell_hashes(part.values)
        distinct = part.values[np.unique(hashes.sum(axis=1), return_index=True)[1]]
    determined = np.zeros(len(rare), bool)
    if not is_closed(part.values, part.marginals):
        # Rare variables may be a total's parts, but they also coincide by chance.
        determined = totals(distinct) & ~rare
    part.drop_variables(determined, table.names, "totals")
    if hashes is not None:
        part.drop_rows(copied_rows(hashes[:, ~determined], part.design.groups), "copies")
    part.drop_variables(_rare(part), table.names, "rare")
    return part


def _rare(part: Part) -> Mask:
    rare: Mask = np.any([rare_variables(own) for own in part.marginals], axis=0)
    return rare
