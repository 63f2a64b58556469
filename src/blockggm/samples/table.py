"""From a table to its sample."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from blockggm.data import Table
from blockggm.numerics.arrays import Floats, Ints
from blockggm.samples.checks import checked_order
from blockggm.samples.design import Design
from blockggm.samples.preparation import Preparation, Settings, standardised
from blockggm.samples.sample import Sample
from blockggm.steps import step


def prepare_table(table: Table, design: Design, settings: Settings) -> tuple[Sample, Preparation]:
    order = checked_order(table.values, table.names, design)
    to_scores = partial(_values, order, settings.nonparanormal)
    values = to_scores(table, design.groups)
    scores, preparation = standardised(values, table.names, order, design, settings, "values")
    return scores, replace(
        preparation,
        steps=[step("ranks")] * settings.nonparanormal + preparation.steps,
        n_missing=int(np.isnan(values).sum()),
        kind=Table,
        to_scores=to_scores,
    )


def _values(order: Ints, ranks: bool, table: Table, groups: Ints) -> Floats:
    values = table.values.take(order, axis=1)
    return _normal_scores(values, groups) if ranks else values


def _normal_scores(values: Floats, groups: Ints) -> Floats:
    """Replace each value by the normal quantile of its rank within its group."""
    from scipy.stats import rankdata

    scores = np.empty_like(values)
    for group in np.unique(groups):
        ranks = rankdata(values[groups == group], axis=0, nan_policy="omit")
        scores[groups == group] = special.ndtri(ranks / (np.isfinite(ranks).sum(axis=0) + 1))
    return scores
