"""Many small least-squares regressions, from a covariance or from the rows that make it up."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from blockggm.numerics.arrays import Floats, Ints, score_indices
from blockggm.numerics.compiled import inner_kernel, kernel, shaped
from blockggm.numerics.lanes import LANES
from blockggm.numerics.small import gather_workspace, invert
from blockggm.samples.sample import Sample

# Lets exact copies of a variable through, and variables with fewer than M directions.
_RIDGE = 1e-9
# Up to so many scores, looking a covariance up repays forming them all.
_MOST_DENSE = 1500


class Lists(NamedTuple):
    """A list of variables for each of many things, end to end."""

    starts: Ints
    items: Ints

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "Lists":
        return cls(matrix.indptr.astype(int), matrix.indices.astype(int))

    @classmethod
    def counted(cls, counts: Ints, items: Ints) -> "Lists":
        return cls(np.concatenate([[0], np.cumsum(counts)]), items)


class Regressions(NamedTuple):
    """Each regression's residual covariance and coefficients, and what each query would change.

    For a query that is no regressor, `effects` is its covariance with the residuals and `spreads`
    its own variance given the regressors. For one that is, they are its coefficients and their
    unscaled covariance. Either way it explains effectsᵀ spreads⁻¹ effects of the targets.
    """

    residual_covariances: Floats
    effects: Floats
    spreads: Floats
    coefficients: tuple[Floats, Ints, Ints]
    n_scores: int

    def filters(self) -> sparse.csr_array:
        """Return what turns the scores into the residuals."""
        return sparse.csr_array(self.coefficients, (len(self.coefficients[2]) - 1, self.n_scores))


class Regressor:
    """Regressions within one group. They never form a pM × pM matrix that the sample lacks."""

    def __init__(self, sample: Sample) -> None:
        self.size = sample.block_size
        factor = sample.factor if sample.n_variables * self.size > _MOST_DENSE else None
        self.is_factored = factor is not None
        self.matrix = np.ascontiguousarray(sample.covariance if factor is None else factor.T)
        variances = np.einsum("jaa->j", sample.diagonal_blocks())
        self._ridges = np.repeat(_RIDGE * variances, self.size)
        if self.is_factored and sample.omitted_variances is not None:
            self._ridges += sample.omitted_variances

    def regress(
        self, targets: Ints, regressors: Lists, queries: Lists | None = None
    ) -> Regressions:
        """Regress each row of `targets` on the variables in that row of `regressors`."""
        size, (count, width) = self.size, targets.shape
        asked = queries or Lists(0 * regressors.starts, regressors.items[:0])
        lengths = np.repeat(np.diff(regressors.starts) * size + 1, width * size)
        starts = np.concatenate([[0], np.cumsum(lengths)])
        columns, values = np.empty(starts[-1], np.int64), np.empty(starts[-1])
        residual = np.empty((count, width * size, width * size))
        effects, spreads = (
            np.empty((len(asked.items), size, width * size)),
            np.empty((len(asked.items), size, size)),
        )
        _regress(
            (self.matrix, self.is_factored, self._ridges),
            score_indices(targets.ravel().astype(np.int64), size).reshape(count, width * size),
            tuple(regressors),
            tuple(asked),
            gather_workspace(lengths.max(initial=1)),
            np.empty((3, width * size, lengths.max(initial=1))),
            (residual, columns, values, effects, spreads),
        )
        return Regressions(residual, effects, spreads, (values, columns, starts), len(self.matrix))


Source = tuple[Floats, bool, Floats]


@inner_kernel
def _covariance(source: Source, a: int, b: int) -> float:
    matrix, is_factored, ridges = source
    total: float = ridges[a] if a == b else 0.0
    if not is_factored:
        return float(total + matrix[a, b])
    for i in range(matrix.shape[1]):
        total += matrix[a, i] * matrix[b, i]
    return total


@inner_kernel
def _project(
    source: Source, first: int, scores: Ints, inverse: Floats, crossed: Floats, solved: Floats
) -> None:
    """Write one score's covariances with the regressors' `scores`, and its coefficients on them."""
    for a in range(len(scores)):
        crossed[a] = _covariance(source, first, scores[a])
    for a in range(len(scores)):
        total = 0.0
        for b in range(len(scores)):
            total += inverse[a, b] * crossed[b]
        solved[a] = total


@inner_kernel
def _given(source: Source, a: int, b: int, crossed: Floats, solved: Floats, order: int) -> float:
    total = _covariance(source, a, b)
    for i in range(order):
        total -= crossed[i] * solved[i]
    return total


@kernel
def _regress(  # noqa: C901
    source: Source,
    targets: Ints,
    regressors: tuple[Ints, ...],
    queries: tuple[Ints, ...],
    workspace: Floats,
    vectors: Floats,
    out: tuple[Floats, Ints, Floats, Floats, Floats],
) -> None:
    residual, columns, values, effects, spreads = out
    crossed, slopes, solved = vectors[0], vectors[1], vectors[2]
    width, size, filled = targets.shape[1], spreads.shape[1], 0
    for t in range(len(targets)):
        own = regressors[1][regressors[0][t] : regressors[0][t + 1]]
        order = len(own) * size
        scores, inverse = (
            columns[filled : filled + order],
            shaped(workspace, (order, order + -order % LANES)),
        )
        for a in range(order):
            scores[a] = own[a // size] * size + a % size
            for b in range(order, inverse.shape[1]):
                inverse[a, b] = 0
            for b in range(a + 1):
                inverse[a, b] = inverse[b, a] = _covariance(source, scores[a], scores[b])
        invert(inverse, order)
        for k in range(width):
            _project(source, targets[t, k], scores, inverse, crossed[k], slopes[k])
            for b in range(k + 1):
                given = _given(source, targets[t, k], targets[t, b], crossed[k], slopes[b], order)
                residual[t, k, b] = residual[t, b, k] = given
            for a in range(order):
                columns[filled + a], values[filled + a] = scores[a], -slopes[k, a]
            columns[filled + order], values[filled + order] = targets[t, k], 1.0
            filled += order + 1

        for q in range(queries[0][t], queries[0][t + 1]):
            first, place = queries[1][q] * size, -1
            for a in range(len(own)):
                place = a * size if own[a] * size == first else place
            for a in range(size):
                if place < 0:
                    _project(source, first + a, scores, inverse, crossed[a], solved[a])
                for b in range(a + 1):
                    spreads[q, a, b] = spreads[q, b, a] = (
                        _given(source, first + a, first + b, crossed[a], solved[b], order)
                        if place < 0
                        else inverse[place + a, place + b]
                    )
                for k in range(width):
                    effects[q, a, k] = (
                        _given(source, first + a, targets[t, k], crossed[a], slopes[k], order)
                        if place < 0
                        else slopes[k, place + a]
                    )
