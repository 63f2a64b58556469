"""Turn checked data into scores, and results back into the user's order and units."""

from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from scipy import sparse, special

from blockggm.data import Covariance, Curves, Data, Table
from blockggm.errors import InputError, quoted
from blockggm.numerics.arrays import Floats, Ints, score_indices
from blockggm.samples.curves.fpca import CurveSettings, FunctionalBasis, fit_fpca
from blockggm.samples.labels import Labels
from blockggm.samples.missing import expect_missing
from blockggm.samples.scores import Moments, Sample, Scores, group_means

Matrix = TypeVar("Matrix", Floats, sparse.csr_array)

# A spread below this share of the values' size is rounding error.
_CONSTANT = 1e-13


@dataclass(frozen=True)
class Settings:
    standardize: bool = True
    nonparanormal: bool = False
    curves: CurveSettings = field(default_factory=CurveSettings)


@dataclass(frozen=True)
class Preparation:
    """How the scores relate to the data.

    Variables are solved in an `order` set by their values, so that the order of the user's
    columns cannot change a result. Everything here but `names` is in that order.
    """

    names: list[str]
    order: Ints
    block_size: int
    scale: Floats  # one per score
    means: Floats  # one row per group
    settings: Settings
    basis: FunctionalBasis | None = None
    n_missing: int = 0
    notes: list[str] = field(default_factory=list)

    @property
    def positions(self) -> Ints:
        """Where each of the user's variables is in `order`."""
        return np.argsort(self.order)

    def restore(self, matrix: Matrix) -> Matrix:
        """Return a matrix over variables, or over scores, in the user's order."""
        positions = score_indices(self.positions, matrix.shape[0] // len(self.order))
        return matrix[positions][:, positions]

    def in_units(self, precision: sparse.csr_array) -> sparse.csr_array:
        """Return a precision matrix, or a difference of two, in the user's order and units."""
        entries = precision.tocoo()
        target = score_indices(self.order, self.block_size)
        values = entries.data / (self.scale[entries.row] * self.scale[entries.col])
        return sparse.csr_array((values, (target[entries.row], target[entries.col])), entries.shape)

    def log_likelihood(self, loss: float) -> float:
        """Turn tr(SΘ) − log det Θ on the scores into a mean log-likelihood in the data's units."""
        return float(-(loss + np.log(2 * np.pi * self.scale**2).sum()) / 2)

    def transform(self, data: Table | Curves, labels: Labels) -> Scores:
        """Return the scores of new samples, centred and scaled as the fitted ones were."""
        values = data.values[:, self.order]
        if self.basis is not None and isinstance(data, Curves):
            values = self.basis.scores(values, _times(data, self.order), labels.codes)
        elif self.settings.nonparanormal:
            values = _normal_scores(values, labels.codes)
        centred: Floats = (values.reshape(len(values), -1) - self.means[labels.codes]) / self.scale
        hidden = None
        if np.isnan(centred).any():
            centred, hidden = expect_missing(centred, labels.codes)
        return Scores(centred, self.block_size, labels.codes, np.arange(len(values)), hidden)


def prepare(
    data: Data, labels: Labels, subjects: Ints, settings: Settings
) -> tuple[Sample, Preparation]:
    """Check that there is something to learn from, and return the scores."""
    if len(data.names) < 2:
        raise InputError("A network needs at least 2 variables, and n_features = 1. Add others.")
    if isinstance(data, Covariance):
        return _prepare_covariance(data, settings)
    _require_replicates(labels, subjects)
    order = np.argsort(_checked_signatures(data, labels), kind="stable")
    values, basis, notes = data.values.take(order, axis=1), None, []
    n_missing = _count_missing(data)
    if isinstance(data, Curves):
        basis, values = fit_fpca(values, _times(data, order), labels.codes, settings.curves)
        notes += _curve_notes(data, basis, n_missing)
    elif settings.nonparanormal:
        values = _normal_scores(values, labels.codes)
    n, p = values.shape[:2]
    flat = values.reshape(n, -1)
    means = group_means(flat, labels.codes)
    scores = Scores(flat - means[labels.codes], flat.shape[1] // p, labels.codes, subjects)
    if np.isnan(flat).any():
        scores, offsets = _completed(scores)
        means += offsets
        notes.append(_missing_note(data, flat))
    scale = np.ones(flat.shape[1])
    if settings.standardize:
        variances = np.einsum("paa->p", scores.diagonal_blocks()) / scores.block_size
        scale = np.repeat(np.sqrt(variances), scores.block_size)
        hidden = None if scores.hidden is None else scores.hidden / np.outer(scale, scale)
        scores = replace(scores, values=scores.values / scale, hidden=hidden)
    return scores, Preparation(
        data.names, order, scores.block_size, scale, means, settings, basis, n_missing, notes
    )


def _prepare_covariance(data: Covariance, settings: Settings) -> tuple[Moments, Preparation]:
    if settings.nonparanormal:
        raise InputError("Ranks need the samples themselves. Pass them, not a covariance.")
    deviations = np.sqrt(data.matrix.diagonal())
    _refuse(deviations == 0, data.names, "constant")
    order = np.argsort(data.matrix**2 @ deviations**-2 / deviations**2, kind="stable")
    scale = deviations[order] if settings.standardize else np.ones(len(order))
    covariance = data.matrix[np.ix_(order, order)] / np.outer(scale, scale)
    preparation = Preparation(data.names, order, 1, scale, np.zeros((1, len(order))), settings)
    return Moments(covariance, data.n_samples), preparation


def _require_replicates(labels: Labels, subjects: Ints) -> None:
    for group in range(len(labels.classes)):
        own = subjects[labels.codes == group]
        if len(np.unique(own)) < 2:
            unit = "sample" if len(own) == 1 else "subject"
            raise InputError(
                f"There is only 1 {unit}{labels.describe(group)}, and a network is learnt from how "
                f"{unit}s vary. Add {unit}s, or check the labels."
            )


def _checked_signatures(data: Table | Curves, labels: Labels) -> Floats:
    """Refuse variables with no variation. Return a number for each that ignores unit and means."""
    values = data.values.reshape(*data.values.shape[:2], -1)
    energy = np.empty(values.shape[:2])
    for group in range(len(labels.classes)):
        rows, where = labels.codes == group, labels.describe(group)
        own = values[rows]
        observed = ~np.isnan(own)
        _refuse(
            observed.any(axis=2).sum(axis=0) < 2, data.names, f"observed less than twice{where}"
        )
        own[~observed] = 0
        means = own.sum(axis=0) / np.maximum(observed.sum(axis=0), 1)
        own -= means
        own *= observed
        energy[rows] = np.einsum("npt,npt->np", own, own)
        floor = _CONSTANT**2 * (means**2).sum(axis=1)
        _refuse(energy[rows].mean(axis=0) <= floor, data.names, f"constant{where}")
    signatures: Floats = np.sqrt(np.arange(len(energy))) @ energy / energy.sum(axis=0)
    return signatures


def _refuse(faulty: Any, names: list[str], fault: str) -> None:
    if faulty.any():
        culprits = [names[j] for j in np.flatnonzero(faulty)]
        subject = "Variable {} is" if len(culprits) == 1 else "Variables {} are"
        raise InputError(
            f"{subject.format(quoted(culprits))} {fault}, so no connection can be estimated. Leave "
            f"{'it' if len(culprits) == 1 else 'them'} out (on the command line: --drop NAME)."
        )


def _times(curves: Curves, order: Ints) -> Floats:
    times = curves.times
    return times[:, order] if times.ndim == 3 else times.reshape(-1, 1, times.shape[-1])


def _normal_scores(values: Floats, groups: Ints) -> Floats:
    """Replace each value by the normal quantile of its rank within its group."""
    from scipy.stats import rankdata

    scores = np.empty_like(values)
    for group in np.unique(groups):
        ranks = rankdata(values[groups == group], axis=0, nan_policy="omit")
        scores[groups == group] = special.ndtri(ranks / (np.isfinite(ranks).sum(axis=0) + 1))
    return scores


def _completed(scores: Scores) -> tuple[Scores, Floats]:
    values, hidden = expect_missing(scores.values, scores.groups)
    offsets = group_means(values, scores.groups)
    return replace(scores, values=values - offsets[scores.groups], hidden=hidden), offsets


def _count_missing(data: Table | Curves) -> int:
    missing = np.isnan(data.values)
    if isinstance(data, Curves) and data.times.ndim > 1:
        # NaN at no time only pads a short curve.
        missing &= ~np.isnan(data.times.reshape(len(missing), -1, missing.shape[2]))
    return int(np.count_nonzero(missing))


def _missing_note(data: Table | Curves, scores: Floats) -> str:
    share = np.isnan(scores).mean()
    count = round(share * len(scores) * len(data.names))
    return (
        f"{count:,} {'whole curves' if isinstance(data, Curves) else 'values'} ({share:.1%}) were "
        "missing. No sample was dropped: each was replaced by its expectation given the rest of "
        "its sample, and the covariances allow for the uncertainty (EM)."
    )


def _curve_notes(curves: Curves, fitted: FunctionalBasis, n_missing: int) -> list[str]:
    basis = fitted.smoother.basis
    notes = [
        f"Curves were fitted on {basis.size} {'B-splines' if basis.kind == 'bspline' else 'waves'} "
        f"and reduced to {fitted.components.shape[2]} components each, which keep "
        f"{fitted.explained:.0%} of the smoothed variance."
    ]
    if n_missing:
        notes.append(
            f"{n_missing:,} points of the curves were missing. Each curve was fitted to the points "
            "it has, and follows its variable's usual shapes in the gaps."
        )
    if basis.start > np.nanmin(curves.times) or basis.stop < np.nanmax(curves.times):
        notes.append(
            f"Only times from {basis.start:g} to {basis.stop:g} were used: the rest were not "
            "observed in every group."
        )
    return notes
