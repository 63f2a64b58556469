"""From a table to its sample."""

from dataclasses import replace
from functools import partial

import numpy as np

from blockggm.data import Table
from blockggm.numerics.arrays import Floats, Ints, Mask
from blockggm.samples.checks import canonical_orders, checked_energies
from blockggm.samples.design import Design
from blockggm.samples.gains import fitted_variances
from blockggm.samples.preparation import Preparation, Settings, standardised
from blockggm.samples.sample import Sample
from blockggm.samples.scores import Scores
from blockggm.samples.sparse_table import prepare_sparse, stays_sparse
from blockggm.samples.tables import latent
from blockggm.samples.tables.measurement import Measured, Scale
from blockggm.samples.tables.repairs import Part, repaired
from blockggm.samples.tables.treatment import centred, treated
from blockggm.steps import Step, step


def prepare_table(table: Table, design: Design, settings: Settings) -> tuple[Sample, Preparation]:
    if stays_sparse(table, settings):
        return prepare_sparse(table, design, settings)
    energies = checked_energies(table.values, table.names, design, zeros_allowed=settings.repairs)
    part = repaired(table, design) if settings.repairs else Part.whole(table, design)
    measured, design, design_effect = treated(part, table.names, settings)
    if measured.values is not table.values:
        names = [table.names[j] for j in part.variables]
        energies = checked_energies(measured.values, names, design)
    rows, columns = canonical_orders(energies)
    values, order = measured.values[rows[:, None], columns], part.variables[columns]
    scores, preparation = standardised(
        values, table.names, order, design.take(rows), settings, "values"
    )
    if settings.compares and measured.scale.stages and len(rows) == len(part.values):
        # The new scale has made all groups' amplitudes alike.
        given = centred(part.values[rows[:, None], columns], scores.design)
        logs = fitted_variances(given, scores.design, 1)[1]
        preparation = replace(preparation, log_variances=logs)
    scores = replace(scores, spare_share=scores.spare_share / design_effect)
    scores, last_steps = _latent(scores, measured, columns, settings)
    last_steps += [step("serial_effect", effect=design_effect)] * (design_effect > 1)
    return scores, replace(
        preparation,
        steps=part.steps + measured.steps + last_steps + preparation.steps,
        n_missing=int(np.isnan(values).sum()),
        kind=Table,
        to_scores=partial(_values, part.variables, measured.scale, columns),
        lone_precisions=_lone_precisions(table.values, order),
    )


def _values(variables: Ints, scale: Scale, columns: Ints, table: Table, groups: Ints) -> Floats:
    return scale(table.values[:, variables], groups)[:, columns]


def _latent(
    scores: Scores, measured: Measured, columns: Ints, settings: Settings
) -> tuple[Scores, list[Step]]:
    """Move from the correlations of coarse scores to those of the values behind them."""
    if measured.coefficients is None:
        return scores, []
    coefficients = [own[:, columns] for own in measured.coefficients]
    if len(columns) > latent.MOST_VARIABLES:
        return scores, latent.uncorrected()
    if settings.compares:
        return latent.equally_attenuated(scores, coefficients), [step("latent")]
    if scores.group_sizes.min() < 2 * len(columns):
        return scores, latent.uncorrected()
    is_asked = settings.measurement == "ordinal"
    share = 1.0 if is_asked else latent.needed_correction(scores, coefficients)
    if not share:
        return scores, [step("attenuated")]
    done = step("latent") if share == 1 else step("partly_latent", share=share)
    return latent.disattenuated(scores, coefficients, share), [done]


def _lone_precisions(values: Floats, used: Ints) -> Floats | None:
    """Return the reciprocal variance of each variable that was left out, and 0 for the rest."""
    lone: Mask = ~np.isin(np.arange(values.shape[1]), used)
    if not lone.any():
        return None
    precisions, variances = np.zeros(len(lone)), np.nanvar(values[:, lone], axis=0)
    precisions[lone] = 1 / np.where(variances > 0, variances, 1)
    return precisions
