"""From a large sparse table to its sample. Some of its rows choose the scale for all."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from blockggm.data import Table
from blockggm.numerics.arrays import Floats, Ints, Mask
from blockggm.samples.checks import refuse_variables
from blockggm.samples.design import Design
from blockggm.samples.preparation import Preparation, Settings
from blockggm.samples.sample import Sample
from blockggm.samples.sparse_scores import SparseScores, strips
from blockggm.samples.tables.columns import are_few
from blockggm.samples.tables.counts import LogRatios
from blockggm.samples.tables.latent import uncorrected
from blockggm.samples.tables.measurement import Scale
from blockggm.samples.tables.repairs import Part
from blockggm.samples.tables.treatment import treated
from blockggm.steps import step

# A smaller table is made dense, and so gets every check.
MOST_DENSE = 2**24
_PROBED_ROWS = 3000


def stays_sparse(table: Table, settings: Settings) -> bool:
    """With few rows, the covariance is as large as the dense table."""
    entries = table.sparse_values
    if entries is None or settings.compares or settings.nonparanormal is True:
        return False
    n, p = entries.shape
    return bool(n * p > MOST_DENSE and n > 2 * p and not np.isnan(entries.data).any())


def prepare_sparse(table: Table, design: Design, settings: Settings) -> tuple[Sample, Preparation]:
    assert table.sparse_values is not None
    design.require_replicates()
    entries, names = table.sparse_values, table.names
    rare = _rare(entries, names, design, settings)
    rows, order = _canonical_orders(entries, rare)
    entries, design = entries[rows][:, order], design.take(rows)
    entries.sort_indices()  # SciPy would do so in a copy, whose entries then lie elsewhere.

    probed = _probed_rows(entries, design)
    probe = Part(entries[probed].toarray().astype(float), design.take(probed), order)
    measured = treated(probe, names, replace(settings, repair=False)).measured
    scores, means, adjustment = _on_scale(entries, design, measured.scale).centred()
    deviations = np.sqrt(scores.diagonal_blocks().ravel())
    still = deviations <= 1e-6 * np.abs(means).max(axis=0)
    refuse_variables(still, [names[j] for j in order], "constant, or set by the covariates")

    left_out = [names[j] for j in np.flatnonzero(rare)]
    steps = [step("rare", count=len(left_out), names=left_out)] * bool(left_out) + measured.steps
    steps += uncorrected() * (measured.coefficients is not None)
    steps += [step("sparse"), step("shared_subjects")] * settings.repairs
    if design.covariates:
        steps.append(step("covariates", names=design.covariates.names))
    scale = deviations if settings.standardize else np.ones(len(order))
    return scores.scaled(1 / scale), Preparation(
        names,
        order,
        scale,
        means,
        steps,
        kind=Table,
        to_scores=partial(_values, order, measured.scale),
        adjustment=adjustment if design.covariates else None,
        confounders=design.confounders and design.confounders.take(rows[:0]),
        lone_precisions=_lone_precisions(table.sparse_values, rare),
    )


def _values(order: Ints, scale: Scale, table: Table, groups: Ints) -> Floats:
    return scale(table.values[:, order], groups)


def _carriers(entries: sparse.csr_array) -> Ints:
    return np.bincount(entries.indices, minlength=entries.shape[1])


def _rare(entries: sparse.csr_array, names: list[str], design: Design, settings: Settings) -> Mask:
    rare = np.zeros(len(names), bool)
    for group in range(design.n_groups):
        own = entries[design.groups == group] if design.n_groups > 1 else entries
        carriers = _carriers(own)
        rare |= are_few(carriers, own.shape[0]) & settings.repairs
        refuse_variables((carriers == 0) & ~rare, names, f"constant{design.describe(group)}")
    refuse_variables(rare & (np.count_nonzero(~rare) < 2), names, "almost constant")
    return rare


def _canonical_orders(entries: sparse.csr_array, rare: Mask) -> tuple[Ints, Ints]:
    """Return orders of the samples, and of the other variables, that ignore the given ones."""
    fullness = np.diff(entries.indptr).astype(np.float32) @ entries
    variables = np.lexsort((fullness, _carriers(entries)))
    weights = np.sqrt(1 + np.argsort(variables))
    keys = np.concatenate([entries[rows] @ weights for rows in strips(*entries.shape)])
    return np.argsort(keys, kind="stable"), variables[~rare[variables]]


def _probed_rows(entries: sparse.csr_array, design: Design) -> Ints:
    """Return evenly spaced rows of each group, and one more for any variable that they lack."""
    chosen = []
    for rows in (np.flatnonzero(design.groups == group) for group in range(design.n_groups)):
        chosen.append(rows[:: len(rows) * design.n_groups // _PROBED_ROWS + 1])
        lacking = sparse.csc_array(entries[:, _carriers(entries[chosen[-1]]) == 0][rows])
        chosen.append(rows[lacking.indices[lacking.indptr[:-1]]])
    return np.unique(np.concatenate(chosen))


def _on_scale(entries: sparse.csr_array, design: Design, scale: Scale) -> SparseScores:
    """What a zero becomes depends only on its group and depth, and so has low rank."""
    (n, p), groups = entries.shape, design.groups
    scores = SparseScores(entries.astype(np.float32), np.zeros((n, 0)), np.zeros((0, p)), design)
    if not scale.stages:
        return scores
    transforms, every = scale.stages[0], np.arange(design.n_groups)
    ratios = [own for own in transforms if isinstance(own, LogRatios)]
    zeros = np.zeros((len(every), p)) if ratios else scale(np.zeros((len(every), p)), every)
    for rows in strips(n, p):
        strip, own = entries[rows], groups[rows]
        values = strip.toarray().astype(float)
        values = Scale([[r.logs for r in ratios]])(values, own) if ratios else scale(values, own)
        start, places = entries.indptr[rows.start], strip.tocoo().coords
        scores.entries.data[start : start + strip.nnz] = (values - zeros[own])[places]
    if not ratios:
        return scores.less(np.eye(len(every))[groups], -zeros)
    logs = scores
    for group, fitted in enumerate(ratios):
        inside = groups == group
        weighted = logs.times(fitted.weights[:, None]).ravel()[inside]
        powers, right = fitted.explained(fitted.depths_of(weighted))
        left = np.zeros((n, powers.shape[1]))
        left[inside] = powers
        # Curves that were fitted to some rows would leave some of the depth in all.
        solver = np.zeros((len(fitted.responses), n))
        solver[:, inside] = np.linalg.pinv(powers[:, : len(solver)])
        right[: len(solver), fitted.is_curved] = logs.mixed(solver)[:, fitted.is_curved]
        scores = scores.less(left, right)
    return scores


def _lone_precisions(entries: sparse.csr_array, lone: Mask) -> Floats | None:
    if not lone.any():
        return None
    own, precisions = entries[:, lone].astype(float), np.zeros(len(lone))
    variances = own.power(2).mean(axis=0) - own.mean(axis=0) ** 2
    precisions[lone] = 1 / np.where(variances > 0, variances, 1)
    return precisions
