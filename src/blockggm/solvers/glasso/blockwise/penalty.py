"""The penalty on one pair's blocks, which are the rows of a Q × M² array, one for each group."""

from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from blockggm.numerics.arrays import Floats
from blockggm.numerics.compiled import inner_kernel, keep_small

Coupling: TypeAlias = Literal["group", "fused", "fused_entries"]
COUPLINGS = get_args(Coupling)
# A type of its own lets the compiler leave out the fusions' code.
GROUP_LASSO, FUSED, FUSED_ENTRIES = None, 1, 2
KINDS = dict(zip(COUPLINGS, (GROUP_LASSO, FUSED, FUSED_ENTRIES), strict=True))

# A pair's proximal step works in one array with these layers, each Q × M².
BLOCKS, CURVATURE, LINEAR, BEFORE, SPARE, OWN, LINK, JOINT, N_LAYERS = range(9)


class Penalty(NamedTuple):
    sparsity: Floats  # p × p; infinity forbids a pair
    coupling: float
    diagonal_coupling: float
    kind: int | None  # from KINDS


class Terms(NamedTuple):
    """A `Penalty` as it falls on one pair."""

    sparsity: float
    coupling: float
    kind: int | None


@inner_kernel
def terms_of(penalty: Penalty, j: int, l: int) -> Terms:
    coupling = penalty.diagonal_coupling if j == l else penalty.coupling
    return Terms(penalty.sparsity[np.uint64(j), np.uint64(l)], coupling, penalty.kind)


@inner_kernel
def penalty_value(blocks: Floats, terms: Terms) -> float:
    keep_small()
    own = squares = coupled = 0.0
    for q in range(len(blocks)):
        square = 0.0
        for i in range(blocks.shape[1]):
            square += blocks[q, i] ** 2
        own, squares = own + np.sqrt(square), squares + square
        for r in range(q):
            apart = 0.0
            for i in range(blocks.shape[1]):
                difference = abs(blocks[q, i] - blocks[r, i])
                apart += difference**2 if terms.kind == FUSED else difference
            coupled += np.sqrt(apart) if terms.kind == FUSED else apart
    coupled = np.sqrt(squares) if terms.kind is GROUP_LASSO else coupled
    return float(terms.sparsity * own + terms.coupling * coupled) if own else 0.0
