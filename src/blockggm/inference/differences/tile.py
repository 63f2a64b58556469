"""One tile of the differences between two weighted sides' correlations."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from blockggm.numerics.arrays import Floats, Ints, as_blocks, block_norms, distinct
from blockggm.numerics.compiled import inner_kernel, kernel


class Term(NamedTuple):
    """A weighted sum of the `rows`' products, with each score centred and then scaled."""

    rows: Ints
    weights: Floats
    means: Floats
    scales: Floats
    omitted: Floats  # the signed weight of what each group's imputation omits


class Difference(NamedTuple):
    """The sum of two terms. If `is_split`, they share out all rows and weigh theirs equally."""

    smaller: Term
    larger: Term
    is_split: bool
    precision: float


class Tile(NamedTuple):
    """Some scores against some others: their places, their values and their covariances.

    `precisions` has, for each pair, the reciprocal variance of one sample's influence.
    """

    rows: slice
    columns: slice
    left: Floats
    right: Floats
    pooled: Floats
    omitted: Floats | None
    precisions: Floats
    scratch: tuple[Floats, Ints]  # for a product and for places, as fresh memory is slow

    def passing(self, of: list[Difference], bars: list[float]) -> tuple[Ints, list[Floats]]:
        """Return the places and the χ² of the pairs above a bar, or else of the highest.

        A table has one χ² for each pair, and curves have two.
        """
        size, weight = len(self.pooled) // len(self.precisions), of[0].precision
        bars = [bar / weight for bar in bars]
        if size == len(of) == 1 and of[0].is_split:
            # The commonest case takes one pass over the tile, where the others take five.
            total, places = self._sum(of[0].smaller, self.scratch[0]), self.scratch[1]
            rest = self.pooled, *self._factors(of[0])
            count = _keep_passing(total, rest, self.precisions, np.float32(bars[0]), places)
            squares, found = [total], places[:count].copy()
        else:
            squares = summed_squares(map(self._difference, of), [own.precision for own in of], size)
            for square in squares:
                square *= self.precisions
            above = (a > np.float32(b) for a, b in zip(squares, bars, strict=True))
            found = distinct(np.concatenate([np.flatnonzero(own) for own in above]))
        if not len(found):
            found = distinct(np.array([square.argmax() for square in squares]))
        return found, [weight * square.take(found) for square in squares]

    def _difference(self, of: Difference) -> Floats:
        total = self._sum(of.smaller)
        if of.is_split:
            _subtract_rest(total, (self.pooled, *self._factors(of)))
        else:
            total += self._sum(of.larger)
        return total

    def _factors(self, of: Difference) -> tuple[Floats, Floats]:
        """With these, the pooled covariance gives the larger side, which halves the work."""
        share, parts = len(of.smaller.rows) / len(self.left), []
        for span in (self.rows, self.columns):
            scales = of.larger.scales[span]
            own = scales / of.smaller.scales[span] * (share / (1 - share)) ** 0.5
            centring = scales * of.smaller.means[span] * share**0.5 / (1 - share)
            parts.append(np.array([own, scales / (1 - share) ** 0.5, centring]))
        return parts[0], parts[1]

    def _sum(self, term: Term, out: Floats | None = None) -> Floats:
        first, second = self.left.take(term.rows, axis=0), self.right.take(term.rows, axis=0)
        first -= term.means[self.rows]
        first *= term.weights * term.scales[self.rows]
        second *= term.scales[self.columns]
        total: Floats = np.matmul(first.T, second, out=out)
        if self.omitted is not None:
            scales = np.outer(term.scales[self.rows], term.scales[self.columns])
            total += np.tensordot(term.omitted, self.omitted, axes=1) * scales
        return total


Rest = tuple[Floats, Floats, Floats]


@inner_kernel
def _subtract_in_row(row: Floats, rest: Rest, j: int) -> None:
    pooled, down, across = rest
    own, whole, centring = down[0, j], down[1, j], down[2, j]
    for l in range(len(row)):
        row[l] += (
            own * across[0, l] * row[l]
            - whole * across[1, l] * pooled[j, l]
            + centring * across[2, l]
        )


@kernel
def _subtract_rest(total: Floats, rest: Rest) -> None:
    for j in range(len(total)):
        _subtract_in_row(total[j], rest, j)


@kernel
def _keep_passing(
    total: Floats, rest: Rest, precisions: Floats, bar: np.float32, places: Ints
) -> int:
    """Overwrite `total` with the weighted squares, and list those that pass. Return how many."""
    count, width = 0, total.shape[1]
    for j in range(len(total)):
        row, n_above = total[j], 0
        _subtract_in_row(row, rest, j)
        for l in range(width):
            row[l] *= row[l] * precisions[j, l]
            n_above += row[l] > bar
        for l in range(width if n_above else 0):
            if row[l] > bar:
                places[count] = j * width + l
                count += 1
    return count


def summed_squares(matrices: Iterable[Floats], weights: Sequence[float], size: int) -> list[Floats]:
    """Sum the blocks' squared norms and, for curves, squared traces / M, over the first weight."""
    totals: list[Floats] = []
    for matrix, weight in zip(matrices, weights, strict=True):
        own = [matrix]
        if size > 1:
            traces = np.einsum("jala->jl", as_blocks(matrix, size)) / np.float32(np.sqrt(size))
            own = [block_norms(matrix, size), traces]
        for k, each in enumerate(own):
            each *= each
            if weight != weights[0]:
                each *= weight / weights[0]
            if k < len(totals):
                totals[k] += each
            else:
                totals.append(each)
    return totals
