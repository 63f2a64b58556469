"""The edges of a network, at a false discovery rate."""

from typing import NamedTuple

import numpy as np

from blockggm.inference.edges import EdgeTable, tested_edges
from blockggm.inference.likelihood import refitted_precision
from blockggm.inference.neighbourhoods import Neighbourhoods
from blockggm.inference.prior import Prior
from blockggm.numerics.arrays import Ints
from blockggm.samples.sample import Sample

_MOST_SCREENINGS = 8
_MOST_IMPUTATIONS = 30
_IMPUTATION_GAP = 1e-6
# Screening ends once it changes no more than this share of the edges.
_SETTLED = 0.005


class TestedNetwork(NamedTuple):
    """`sample` has its missing values imputed under the graph."""

    edges: EdgeTable
    sample: Sample
    candidates: Ints  # the pairs that came near to being edges, at any stage
    n_saturated: int  # variables with as many neighbours as the samples allow


def tested_network(
    sample: Sample, prior: Prior, fdr: float, candidates: Ints | None = None
) -> TestedNetwork:
    """Select neighbourhoods stepwise, from all pairs or from the `candidates`, and test them."""
    return tested_neighbourhoods(selected_neighbourhoods(sample, prior, fdr, candidates))


def selected_neighbourhoods(
    sample: Sample, prior: Prior, fdr: float, candidates: Ints | None = None
) -> Neighbourhoods:
    around = Neighbourhoods(sample, prior, fdr, prior.kept if candidates is None else candidates)
    return settled_neighbourhoods(around, candidates is None)


def settled_neighbourhoods(around: Neighbourhoods, may_screen: bool) -> Neighbourhoods:
    """Go on until the graph and the imputed values stand still."""
    for index in range(_MOST_IMPUTATIONS):
        screens = may_screen and index < _MOST_SCREENINGS
        if screens:
            around.screen()
        n_changed = around.settle()
        settled = not screens or n_changed <= _SETTLED * len(around.pairs)
        if not around.sample.is_complete:
            precision = (
                refitted_precision(around.sample, around.pairs, _IMPUTATION_GAP).estimate
                if around.sample.omitted_variances is None
                else around.precision_rows()
            )
            imputed, is_still = around.sample.rows.imputed(precision)
            settled &= is_still
            if not settled and index + 1 < _MOST_IMPUTATIONS:
                around.use(imputed)
        if settled:
            break
    return around


def tested_neighbourhoods(around: Neighbourhoods) -> TestedNetwork:
    sample, most = around.sample, around.most
    n_saturated = np.count_nonzero(around.degrees >= most) * (most < sample.n_variables - 1)
    return TestedNetwork(tested_edges(around), around.sample, around.promising, int(n_saturated))
