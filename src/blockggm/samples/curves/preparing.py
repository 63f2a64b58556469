"""From curves to their sample."""

from dataclasses import replace
from functools import partial

import numpy as np

from blockggm.data import Curves
from blockggm.numerics.arrays import Floats, Ints
from blockggm.samples.checks import canonical_orders, checked_energies
from blockggm.samples.curves.fpca import FunctionalBasis, fit_fpca
from blockggm.samples.curves.gains import Gains, fitted_gains
from blockggm.samples.design import Design
from blockggm.samples.preparation import Preparation, Settings, standardised
from blockggm.samples.sample import Sample
from blockggm.steps import Step, step

_FEWEST_TIMES = 101
_FUNCTIONS = {"bspline": "B-splines", "fourier": "waves", "cosine": "cosines"}


def prepare_curves(
    curves: Curves, design: Design, settings: Settings
) -> tuple[Sample, Preparation]:
    rows, order = canonical_orders(checked_energies(curves.values, curves.names, design))
    design, n_missing = design.take(rows), _count_gaps(curves)
    (ordered, own_times), gains = _ordered(curves, rows, order), None
    if settings.compares and settings.standardize:
        gains = fitted_gains(ordered, design, len(own_times) == 1)
        ordered /= gains.of_curves(design.groups)[..., None]
    fitted, values = fit_fpca(ordered, own_times, design.groups, settings)
    scores, preparation = standardised(
        values, curves.names, order, design, settings, "whole curves"
    )
    functions, size = fitted.reordered(preparation.positions), scores.block_size
    basis = fitted.smoother.basis
    times = np.linspace(basis.start, basis.stop, max(_FEWEST_TIMES, 3 * basis.size))
    steps = _steps(curves, fitted, n_missing) + [step("no_ranks")] * (
        settings.nonparanormal is True
    )
    if gains and preparation.log_variances is not None:
        logs = preparation.log_variances + 2 * np.log(gains.of_curves(design.groups))
        preparation = replace(preparation, log_variances=logs)
        steps = [step("sample_gains")] * (gains.of_samples is not None) + steps
    return replace(scores, signed=False), replace(
        preparation,
        steps=steps + preparation.steps,
        n_missing=n_missing,
        kind=Curves,
        to_scores=partial(_scores, fitted, order, gains),
        attributes={"basis_": functions, "n_components_": size, "n_basis_": basis.size},
        findings={
            "n_components": size,
            "times": times,
            "eigenfunctions": functions(times),
            "time_unit": curves.time_unit,
        },
    )


def _scores(
    fitted: FunctionalBasis, order: Ints, gains: Gains | None, curves: Curves, groups: Ints
) -> Floats:
    values, times = _ordered(curves, np.arange(len(groups)), order)
    if gains:
        values /= gains.of_groups[groups][..., None]
    return fitted.scores(values, times, groups)


def _ordered(curves: Curves, rows: Ints, order: Ints) -> tuple[Floats, Floats]:
    """Return a copy of the values, and their times."""
    times = curves.times
    times = times[:, order] if times.ndim == 3 else times.reshape(-1, 1, times.shape[-1])
    return curves.values[rows[:, None], order], times[rows] if len(times) > 1 else times


def _count_gaps(curves: Curves) -> int:
    missing = np.isnan(curves.values)
    if curves.times.ndim > 1:  # NaN at no time only pads a short curve.
        missing &= ~np.isnan(curves.times.reshape(len(missing), -1, missing.shape[2]))
    return int(np.count_nonzero(missing))


def _steps(curves: Curves, fitted: FunctionalBasis, n_gaps: int) -> list[Step]:
    basis = fitted.smoother.basis
    steps = [
        step(
            "components",
            n_basis=basis.size,
            functions=_FUNCTIONS[basis.kind],
            n_components=fitted.components.shape[2],
            explained=fitted.explained,
        )
    ]
    if n_gaps:
        steps.append(step("gaps", count=n_gaps))
    if basis.start > np.nanmin(curves.times) or basis.stop < np.nanmax(curves.times):
        steps.append(step("common_times", start=basis.start, stop=basis.stop))
    return steps
