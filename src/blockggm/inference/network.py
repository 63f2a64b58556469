"""The edges of a network, at a false discovery rate."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from blockggm.inference.edges import EdgeTable, tested_edges
from blockggm.inference.likelihood import maximum_likelihood
from blockggm.inference.neighbourhoods import Neighbourhoods, most_neighbours, revised, strongest
from blockggm.inference.prior import Prior
from blockggm.samples.sample import Sample

_MOST_ROUNDS = 12
_MOST_IMPUTATIONS = 30
_IMPUTATION_GAP = 1e-6


class TestedNetwork(NamedTuple):
    """`sample` has its missing values imputed under the graph."""

    edges: EdgeTable
    sample: Sample
    n_saturated: int  # variables with as many neighbours as the samples allow


def tested_network(
    sample: Sample, proposed: sparse.csr_array, prior: Prior, fdr: float
) -> TestedNetwork:
    """Start from the `proposed` weights, and revise the neighbourhoods until the tests agree."""
    most, entries = most_neighbours(sample), proposed.tocoo()
    ranked = np.column_stack(entries.coords)[np.argsort(-np.abs(entries.data), kind="stable")]
    first = ranked[strongest(ranked, np.full(sample.n_variables, most)) & ~prior.is_kept(ranked)]
    around = Neighbourhoods(sample, np.concatenate([first, prior.kept]).astype(int))
    for _ in range(_MOST_ROUNDS):
        around, settled = _imputed(around)
        evidence = around.evidence(around.candidates(prior))
        pairs = revised(evidence, around.degrees, prior, fdr, most)
        if settled and np.array_equal(pairs, evidence.pairs[evidence.is_neighbour]):
            break
        around = Neighbourhoods(around.sample, pairs, around.regressors)
    else:
        for _ in range(_MOST_IMPUTATIONS):
            around, settled = _imputed(around)
            if settled:
                break
        evidence = around.evidence(pairs[:0])
    edges = tested_edges(around, evidence, prior, fdr, sample.is_signed)
    n_saturated = np.count_nonzero(around.degrees >= most) * (most < sample.n_variables - 1)
    return TestedNetwork(edges, around.sample, int(n_saturated))


def _imputed(around: Neighbourhoods) -> tuple[Neighbourhoods, bool]:
    """Take a step of EM under the graph. Also return whether that changed next to nothing."""
    sample = around.sample
    if sample.is_complete:
        return around, True
    precision = maximum_likelihood(sample, around.pairs, _IMPUTATION_GAP).estimate
    sample, settled = sample.rows.imputed(precision)
    return Neighbourhoods(sample, around.pairs), settled
