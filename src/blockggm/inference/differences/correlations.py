"""Every pair's difference in correlation, under many labellings, a tile of pairs at a time.

That difference is the score for a change in the pair's own connection, free of the gains.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy import special

from blockggm.inference.differences.permutation import Exceedances
from blockggm.inference.differences.tile import Difference, Term, Tile
from blockggm.inference.fdr import chi_square_surprise
from blockggm.numerics.arrays import Floats, Ints, as_blocks, block_norms
from blockggm.numerics.parallel import Repeats
from blockggm.numerics.tiles import upper_tiles
from blockggm.samples.contrasts import Contrasts
from blockggm.samples.scores import Scores

_FEWEST_TASKS = 4
# A tile keeps at most this many times the pairs that pass by chance, and as many again as it has
# variables. That bounds the memory, and treats all labellings alike.
_MOST_PASSING = 100


@dataclass(frozen=True)
class CorrelationScan:
    """`scores` are white within each variable. Without `gains`, covariances are compared."""

    scores: Scores
    gains: bool

    @cached_property
    def contrasts(self) -> Contrasts:
        return Contrasts(self.scores.design)

    @property
    def n_variables(self) -> int:
        return self.scores.n_variables

    @cached_property
    def _values(self) -> Floats:
        # Centring took a share of each group's variance. Shuffled groups get theirs back later.
        design, counts = self.scores.design, self.scores.design.subjects_per_group
        inflations = np.sqrt(counts / np.maximum(counts - 1, 1)) ** (not self.gains)
        values: Floats = np.multiply(self.scores.values, inflations[design.groups, None], dtype="f")
        return values

    @cached_property
    def _energies(self) -> Floats:
        stacked = self._values.reshape(len(self._values), self.n_variables, -1)
        energies: Floats = np.einsum("npa,npa->np", stacked, stacked) / self.scores.size
        return energies

    @cached_property
    def _omitted_energies(self) -> Floats:
        scores = self.scores
        if (omitted := scores.imputation_covariance) is None:
            return np.zeros((scores.n_groups, 1))
        energies: Floats = (
            np.einsum("qjj->qj", omitted).reshape(len(omitted), -1, scores.size).mean(axis=2)
        )
        return energies

    def labelling(self, rng: np.random.Generator | None) -> Floats:
        return self.contrasts.weights if rng is None else self.contrasts.permuted(rng)

    def exceedances(
        self, labellings: Sequence[Floats], level: float, repeats: Repeats
    ) -> list[Exceedances]:
        differences = [self._differences(own, not k) for k, own in enumerate(labellings)]
        tiles = list(upper_tiles(self.n_variables, self.scores.size))
        batches = np.array_split(np.arange(len(labellings)), -(-_FEWEST_TASKS // len(tiles)))
        tasks = list(product(tiles, batches))
        found: list[list[Exceedances]] = [[] for _ in labellings]
        results = repeats.run(self._scan, len(tasks), "Permuting", tasks, differences, level)
        for (_, batch), result in zip(tasks, results, strict=True):
            for index, own in zip(batch, result, strict=True):
                found[index].append(own)
        return list(map(Exceedances.joined, found))

    def _differences(self, labelling: Floats, is_real: bool) -> list[Difference]:
        scores, n, differences = self.scores, self.scores.n_samples, []
        for weights in labelling:
            variance = scores.contrast_variance(weights)
            if is_real:  # Shuffling scatters the residuals that the covariates have tied together.
                variance *= scores.design.adjustment_effect(weights)
            sides = sorted([np.flatnonzero(weights > 0), np.flatnonzero(weights < 0)], key=len)
            sizes = np.array([len(side) for side in sides])
            is_split = sizes.sum() == n and np.isclose(
                weights @ weights, (1 / sizes).sum(), 1e-9, 0
            )
            smaller, larger = (
                self._term(side, sign * np.abs(weights[side]), is_real)
                for side, sign in zip(sides, (1, -1), strict=True)
            )
            precision = self.contrasts.freedom / len(labelling) / variance
            differences.append(Difference(smaller, larger, bool(is_split), precision))
        return differences

    def _term(self, rows: Ints, weights: Floats, is_real: bool) -> Term:
        scores, size, shares = self.scores, self.scores.size, np.zeros(len(self._values), "f")
        shares[rows] = np.abs(weights)
        means = shares @ self._values
        omitted = np.bincount(scores.design.groups[rows], weights, scores.n_groups).astype("f")
        if self.gains:
            variances = shares @ self._energies + np.abs(omitted) @ self._omitted_energies
            variances -= (means**2).reshape(-1, size).mean(axis=1)
        else:
            of_subjects = np.bincount(scores.design.subjects, shares)
            variances = np.full(self.n_variables, 1 - (not is_real) * of_subjects @ of_subjects)
        scales = np.repeat(np.maximum(variances, 1e-4) ** -0.5, size).astype(np.float32)
        return Term(rows, weights.astype(np.float32)[:, None], means, scales, omitted)

    def _scan(
        self,
        tasks: list[tuple[tuple[slice, slice], Ints]],
        differences: list[list[Difference]],
        level: float,
        index: int,
    ) -> list[Exceedances]:
        (rows, columns), batch = tasks[index]
        size, freedom, found = self.scores.size, self.contrasts.freedom, []
        left, right = (np.ascontiguousarray(self._values[:, own]) for own in (rows, columns))
        (pooled, spreads), omitted = self._moments(rows, columns), self.scores.imputation_covariance
        if omitted is not None:
            omitted = omitted[:, rows, columns]
            pooled += np.tensordot(self.scores.group_sizes / len(left), omitted, axes=1)
        scratch = np.empty_like(pooled), np.empty(spreads.size, np.int64)
        tile = Tile(rows, columns, left, right, pooled, omitted, 1 / spreads, scratch)
        # Curves have a second test, along the identity: a change of coupling without a lag.
        areas = [size**2, 1][: min(size, 2)]
        bars = [float(special.chdtri(freedom * area, level / len(areas))) for area in areas]
        most = int(_MOST_PASSING * level * spreads.size) + sum(spreads.shape)
        for own in (differences[k] for k in batch):
            places, statistics = tile.passing(own, bars)
            each = map(chi_square_surprise, (freedom * area for area in areas), statistics)
            surprises = np.max(list(each), axis=0) - np.log(len(areas))
            kept = np.argsort(-surprises)[:most]
            pairs = np.column_stack(np.divmod(places[kept], spreads.shape[1]))
            pairs += np.array([rows.start, columns.start]) // size
            found.append(Exceedances(pairs.astype(np.int32), surprises[kept]))
        return found

    def _moments(self, rows: slice, columns: slice) -> tuple[Floats, Floats]:
        """Return the pooled covariances, and the variance of one sample's influence on each entry.

        The variance is infinite where j ≥ l.
        """
        size, n = self.scores.size, len(self._values)
        x, y = self._values[:, rows], self._values[:, columns]
        j, l = (np.arange(own.start // size, own.stop // size) for own in (rows, columns))
        e_x, e_y, pooled = self._energies[:, j], self._energies[:, l], x.T @ y / n
        shared, squares = e_x.T @ e_y / n, block_norms(pooled, size) ** 2
        spreads = size**2 * shared - squares
        if self.gains:
            cubes = (x * e_x.repeat(size, axis=1)).T @ y + x.T @ (y * e_y.repeat(size, axis=1))
            fourths = np.add.outer((e_x**2).mean(axis=0), (e_y**2).mean(axis=0)) + 2 * shared
            spreads += squares * (1 + fourths / 4)
            spreads -= as_blocks(pooled * cubes, size).sum(axis=(1, 3)) / n
        # Two rare variables that never meet would seem to have next to no variance.
        gaussian = np.maximum(1 - squares / size, 1e-3) ** 2
        spreads = np.maximum(spreads / size**2, gaussian / 2)
        spreads[j[:, None] >= l] = np.inf
        return pooled, spreads
