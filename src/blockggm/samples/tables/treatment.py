"""Choose a table's scale and, if its rows are a series, make them independent."""

from dataclasses import replace

import numpy as np

from blockggm.numerics.arrays import Floats, Mask
from blockggm.samples.design import Design
from blockggm.samples.preparation import Settings
from blockggm.samples.scores import group_means
from blockggm.samples.tables.marginals import Marginals
from blockggm.samples.tables.measurement import (
    Measured,
    as_counts,
    as_items,
    as_ranks,
    measurement_of,
)
from blockggm.samples.tables.repairs import Part, members
from blockggm.samples.tables.series import innovations, is_drifting, is_series
from blockggm.steps import step


def treated(part: Part, names: list[str], settings: Settings) -> tuple[Measured, Design]:
    """Also return the design of the rows that remain."""
    design, measurement = part.design, measurement_of(part, settings)
    measured, plain = Measured(part.values), None
    if measurement == "counts":
        measured = as_counts(part, settings)
    elif measurement == "ordinal":
        measured = as_items(part)
    elif settings.nonparanormal is True:
        measured = as_ranks(part, [])
    elif settings.chooses_ranks and (skewed := _far_from_normal(part)).any():
        culprits = [names[j] for j in part.variables[skewed]]
        why = step("not_normal", count=len(culprits), names=culprits)
        measured, plain = as_ranks(part, [why]), measured
    # Subjects already say which rows depend on each other.
    if not settings.repairs or design.n_subjects < len(part.values):
        return measured, design

    centred = _centred(measured.values, design)
    groups = [(part.values[rows], np.nan_to_num(centred[rows])) for rows in members(design)]
    is_serial = any(is_series(own) for _, own in groups)
    if not is_serial and not any(is_drifting(*group) for group in groups):
        return measured, design
    # A trend or a random walk is far from normal, although its steps need not be.
    choices = [_whitened(each, design, is_serial) for each in (plain, measured) if each]
    return max(choices, key=lambda choice: Marginals(choice[0].values).normality.mean())


def _far_from_normal(part: Part) -> Mask:
    """Indicators among continuous variables are no reason for ranks."""
    far: Mask = np.any(
        [own.is_far_from_normal & (own.n_levels > 2) for own in part.marginals], axis=0
    )
    return far


def _centred(values: Floats, design: Design) -> Floats:
    return values - group_means(values, design.groups)[design.groups]


def _whitened(measured: Measured, design: Design, is_serial: bool) -> tuple[Measured, Design]:
    centred = _centred(measured.values, design)
    values = group_means(measured.values, design.groups)[design.groups]
    kept = np.zeros(len(values), bool)
    for group in range(design.n_groups):
        rows = np.flatnonzero(design.groups == group)
        left = innovations(centred[rows], is_serial)
        values[rows[-len(left) :]] += left
        kept[rows[-len(left) :]] = True
    done = step("series", count=np.count_nonzero(~kept)) if is_serial else step("drift")
    whitened = replace(measured, values=values[kept], steps=[*measured.steps, done])
    return whitened, design.take(np.flatnonzero(kept))
