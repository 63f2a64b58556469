"""Choose a table's scale and, if its rows are a series, make them independent."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from blockggm.numerics.arrays import Floats, Mask
from blockggm.samples.covariates import adjusted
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
from blockggm.samples.tables.series import (
    innovations,
    is_drifting,
    is_series,
    remaining_design_effect,
)
from blockggm.samples.tables.subjects import hidden_subjects
from blockggm.steps import step


class Treated(NamedTuple):
    """The rows that remain, of which `design_effect` are worth one independent row."""

    measured: Measured
    design: Design
    design_effect: float = 1.0


def treated(part: Part, names: list[str], settings: Settings) -> Treated:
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
        return Treated(measured, design)

    residuals = centred(measured.values, design)
    groups = [(part.values[rows], np.nan_to_num(residuals[rows])) for rows in members(design)]
    is_serial = any(is_series(own) for _, own in groups)
    if not is_serial and not any(is_drifting(*group) for group in groups):
        return _with_subjects(measured, design, [own for _, own in groups])
    # A trend or a random walk is far from normal, although its steps need not be.
    choices = [_whitened(each, design, is_serial) for each in (plain, measured) if each]
    best = max(choices, key=lambda choice: Marginals(choice.measured.values).normality.mean())
    return _in_blocks(best) if settings.compares and best.design_effect > 1 else best


def _far_from_normal(part: Part) -> Mask:
    """Neither indicators nor shifts between batches are a reason for ranks."""
    graded = np.all([own.n_levels > 2 for own in part.marginals], axis=0)
    far: Mask = graded & np.any([own.is_far_from_normal for own in part.marginals], axis=0)
    if far.any() and part.design.covariates:
        residuals = centred(part.values, part.design)
        far &= np.any(
            [Marginals(residuals[own]).is_far_from_normal for own in members(part.design)], 0
        )
    return far


def centred(values: Floats, design: Design) -> Floats:
    if design.covariates:
        values = adjusted(values, design.covariates, design.groups)
    return values - group_means(values, design.groups)[design.groups]


def _whitened(measured: Measured, design: Design, is_serial: bool) -> Treated:
    """The variables keep their means and variances, and so their units."""
    residuals = centred(measured.values, design)
    left, kept, effects = np.empty_like(residuals), np.zeros(len(residuals), bool), []
    for group in range(design.n_groups):
        rows = np.flatnonzero(design.groups == group)
        own = innovations(residuals[rows], is_serial)
        left[rows[-len(own) :]], kept[rows[-len(own) :]] = own, True
        effects.append(remaining_design_effect(own) if is_serial else 1.0)
    left = left[kept] * np.nanstd(residuals, axis=0) / (np.nanstd(left[kept], axis=0) + 1e-300)
    values = left + (measured.values - residuals)[kept]
    done = step("series", count=np.count_nonzero(~kept)) if is_serial else step("drift")
    return Treated(
        replace(measured, values=values, steps=[*measured.steps, done]),
        design.take(np.flatnonzero(kept)),
        float(np.average(effects, weights=np.bincount(design.groups))),
    )


def _with_subjects(measured: Measured, design: Design, residuals: list[Floats]) -> Treated:
    subjects = np.arange(len(design.groups))
    for rows, own in zip(members(design), residuals, strict=True):
        if (found := hidden_subjects(own)) is not None:
            subjects[rows] = subjects.max() + 1 + found
    design = replace(design, subjects=pd.factorize(subjects)[0])
    steps = [step("subjects", count=design.n_subjects), step("known_subjects")]
    steps *= design.n_subjects < len(subjects)
    return Treated(replace(measured, steps=measured.steps + steps), design)


def _in_blocks(treated: Treated) -> Treated:
    """Let stretches of rows stand for subjects, so that permutations keep them together."""
    groups = treated.design.groups
    places, sizes = pd.Series(groups).groupby(groups).cumcount().to_numpy(), np.bincount(groups)
    length = max(round(np.sqrt(sizes.min())), 2)
    subjects = pd.factorize(places // length * len(sizes) + groups)[0]
    steps = [*treated.measured.steps, step("row_blocks", length=length)]
    return Treated(
        replace(treated.measured, steps=steps), replace(treated.design, subjects=subjects)
    )
