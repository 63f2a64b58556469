"""Compare recordings by regressing each one's own partial correlations on the design.

Those come from (C + λI)⁻¹, as a recording may be worth fewer observations than it has channels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import comb
from typing import Self

import numpy as np
from scipy import linalg, special

from blockggm.inference.differences.permutation import Exceedances
from blockggm.inference.differences.regression import LinearModel
from blockggm.inference.edges import EdgeTable
from blockggm.inference.fdr import discoveries, q_values
from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.parallel import Repeats
from blockggm.samples.contrasts import Contrasts
from blockggm.samples.recordings.moments import Matrices
from blockggm.samples.recordings.sample import Scans

_WIDTH = 2048
_SHORT = 0.1  # the quantile of the recordings' worth that sets the ridge
_LEAST_RIDGE_SHARE = 0.1
# What spreads to a pair is under half of the change that it comes from.
_FAR_CLEARER = 2
_FELT = 1  # standard error
_MOST_SOURCES = 1000


@dataclass(frozen=True, eq=False)
class Connectomes:
    """Each recording's ridge partial correlations, of shape (n, pairs, parts).

    A coherency has a real and an imaginary part. Every recording estimates those of `mean` with
    the same `ridge`.
    """

    values: Floats
    mean: Matrices
    ridge: float

    @classmethod
    def of(cls, scans: Scans) -> Self:
        p, upper = scans.n_variables, np.triu_indices(scans.n_variables, 1)
        ridge, own_ridges = _ridges(np.linalg.eigvalsh(scans.mean), scans.worths)
        values = np.empty((len(scans.matrices), len(upper[0])), scans.matrices.dtype)
        for row, matrix, own in zip(values, scans.matrices, own_ridges, strict=True):
            precision = linalg.inv(matrix + own * np.eye(p), overwrite_a=True, check_finite=False)
            row[:] = _partial(precision)[upper]
        for j in np.flatnonzero(scans.is_absent.any(axis=0)):
            # A gap gets the mean of all groups, so it is no evidence of a change.
            pairs, absent = np.flatnonzero((upper[0] == j) | (upper[1] == j)), scans.is_absent[:, j]
            values[np.ix_(absent, pairs)] = values[np.ix_(~absent, pairs)].mean(axis=0)
        return cls(values.view(np.float32).reshape(*values.shape, -1), scans.mean, ridge)

    @cached_property
    def pairs(self) -> Ints:
        return np.column_stack(np.triu_indices(len(self.mean), 1))

    def spreads(self, sources: Ints, targets: Ints) -> Floats:
        """Return how far a change of each source's connection moves each target's value, per unit
        that it moves its own. The shape is (targets, parts, sources, parts).
        """
        (j, l), mean, p, count = self.pairs[sources].T, self.mean, len(self.mean), len(sources)
        a, b = self.pairs[np.concatenate([sources, targets])].T
        ridged = np.linalg.inv(mean + self.ridge * np.eye(p))
        through, own, n_parts = ridged @ mean, ridged.diagonal().real, self.values.shape[2]
        # The last p rows are the diagonal, by which the rest is scaled.
        rows, columns = np.append(a, np.arange(p)), np.append(b, np.arange(p))
        both = ridged[rows] * through[columns].conj() + through[rows] * ridged[columns].conj()
        parts = []
        for direction in (1, 1j)[:n_parts]:
            # Θ rises at (j, l). That moves the variances too, which are then scaled away.
            left, right = direction * through[:, j], through[:, l].conj()
            moved = left[rows] * right[columns] + (right[rows] * left[columns]).conj()
            moved -= both @ (direction * mean[:, j] * mean[:, l].conj()).real
            scales = moved[-p:].real / own[:, None]
            change = moved[:-p] - ridged[a, b, None] * (scales[a] + scales[b]) / 2
            change /= np.sqrt(own[a] * own[b])[:, None]
            change = change[count:] / (change.diagonal() / direction).real
            parts.append(np.stack([change.real, change.imag][:n_parts], axis=1))
        return np.stack(parts, axis=3)


def _partial(precision: Matrices) -> Matrices:
    scale = precision.diagonal().real ** -0.5
    partial: Matrices = -precision * np.outer(scale, scale)
    return partial


def _ridges(spectrum: Floats, worths: Floats) -> tuple[float, Floats]:
    """Return a ridge κ, and for each recording the λ that has the same effect.

    Noise regularises too: on average (C + λI)⁻¹ is proportional to (Σ + κI)⁻¹, where
    λ = κ (1 − df(κ) / T). So short recordings get less, and length is no change of connection.
    """
    short = float(np.quantile(worths, _SHORT))
    ridge = wanted = len(spectrum) / short
    for _ in range(100):
        ridge = wanted + ridge * (spectrum / (spectrum + ridge)).sum() / short
    spare = 1 - (spectrum / (spectrum + ridge)).sum() / worths
    return ridge, ridge * np.maximum(spare, _LEAST_RIDGE_SHARE)


@dataclass(frozen=True)
class ConnectomeTests:
    """The regressions of the `members` of the connectomes on their design."""

    connectomes: Connectomes
    members: Ints
    contrasts: Contrasts

    @property
    def n_variables(self) -> int:
        return len(self.connectomes.mean)

    @cached_property
    def model(self) -> LinearModel:
        return LinearModel(self.contrasts)

    def _values(self, chosen: Ints | slice) -> Floats:
        return self.connectomes.values[:, chosen][self.members]

    @cached_property
    def _spans(self) -> list[slice]:
        return [
            slice(first, first + _WIDTH) for first in range(0, len(self.connectomes.pairs), _WIDTH)
        ]

    @cached_property
    def p_values(self) -> Floats:
        return np.concatenate([self.model.p_values(self._values(own)) for own in self._spans])

    @cached_property
    def z_values(self) -> Floats:
        return -special.ndtri(np.maximum(self.p_values, 1e-300) / 2)

    def changed(self, fdr: float) -> tuple[EdgeTable, Matrices]:
        """Return the pairs that are significant both as they are and without the others' spread."""
        share = 1 / comb(self.n_variables, 2)
        passing = np.flatnonzero(discoveries(self.p_values, share, fdr))
        p_values = np.maximum(self.p_values[passing], self.model.p_values(self._direct(passing)))
        adjusted = q_values(p_values, share)
        edges, changes = self.described(passing)
        edges.columns.update(p_value=p_values, q_value=adjusted)
        return edges.of(adjusted <= fdr), changes[:, adjusted <= fdr]

    def _direct(self, chosen: Ints) -> Floats:
        """Return these pairs' values, less what the ridge spreads to them from far clearer ones."""
        values, z = self._values(chosen), self.z_values[chosen]
        sources = np.argsort(-z, kind="stable")[:_MOST_SOURCES]
        sources = sources[z[sources] >= _FAR_CLEARER * z.min(initial=np.inf)]
        spreading = values[:, sources].reshape(len(values), -1)
        for first in range(0, len(chosen) * bool(len(sources)), _WIDTH):
            some = slice(first, first + _WIDTH)
            spreads = self.connectomes.spreads(chosen[sources], chosen[some])
            is_felt = np.abs(spreads).max(axis=(1, 3)) * z[sources] >= _FELT
            spreads *= (is_felt & (z[sources] >= _FAR_CLEARER * z[some, None]))[:, None, :, None]
            values[:, some] -= (spreading @ spreads.reshape(-1, spreading.shape[1]).T).reshape(
                len(values), -1, values.shape[2]
            )
        return values

    def described(self, chosen: Ints) -> tuple[EdgeTable, Matrices]:
        """Return the pairs' weights and each group's own value, and each contrast's changes."""
        pairs, values = self.connectomes.pairs[chosen], self._values(chosen)
        units = np.array([1, 1j][: values.shape[2]])
        changes = self.contrasts.weights @ (values @ units)
        if len(units) == 1:
            columns = self.model.effects(values[..., 0]).columns
        else:
            columns = {"weight": np.abs(changes / self.contrasts.spans[:, None]).max(axis=0)}
        sides = self.contrasts.weights.clip(0)
        if self.contrasts.design.has_trait:
            sides = np.abs(self.contrasts.weights) / 2
        elif len(sides) == 1:
            sides = np.vstack([(-self.contrasts.weights).clip(0), sides])
        levels = sides @ (values @ units)
        groups = [
            EdgeTable(pairs, {"weight": each if len(units) == 1 else abs(each)}) for each in levels
        ]
        return EdgeTable(pairs, columns, groups), changes

    def labelling(self, rng: np.random.Generator | None) -> Floats:
        """Return a sign for each subject's residuals, as in the wild bootstrap.

        Short recordings are noisier, so subjects cannot be exchanged.
        """
        design = self.contrasts.design
        signs = (
            np.ones(design.n_subjects) if rng is None else rng.choice([-1, 1], design.n_subjects)
        )
        return signs[design.subjects].astype(np.float32)

    def exceedances(
        self, labellings: Sequence[Floats], level: float, repeats: Repeats
    ) -> list[Exceedances]:
        results = repeats.run(self._scan, len(self._spans), "Permuting", labellings, level)
        return list(map(Exceedances.joined, zip(*results, strict=True)))

    def _scan(self, labellings: Sequence[Floats], level: float, index: int) -> list[Exceedances]:
        values, pairs = self._values(self._spans[index]), self.connectomes.pairs[self._spans[index]]
        left = self.contrasts.residuals(values.reshape(len(values), -1)).astype(np.float32)
        freedoms, found = self.model.freedoms(values.shape[2]), []
        bar = special.fdtri(*freedoms, 1 - level)
        for signs in labellings:
            ratios = self.model.f_ratios((left * signs[:, None]).reshape(values.shape))
            passing = np.flatnonzero(ratios >= min(bar, ratios.max()))
            tails = special.fdtrc(*freedoms, ratios[passing].astype(float))
            found.append(Exceedances(pairs[passing], -np.log(np.maximum(tails, 1e-300))))
        return found
