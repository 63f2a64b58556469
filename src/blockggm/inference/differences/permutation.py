"""A permutation test of whether any connection differs, and of where: the network-based statistic.

Each labelling gives every pair a nominal p-value. The overall test combines the smallest of them
with the heaviest connected set of small ones, by Tippett's method.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from blockggm.numerics.arrays import Floats, Ints, adjacency_of
from blockggm.numerics.parallel import Repeats

_HIGHEST_LEVEL = 0.01


class Exceedances(NamedTuple):
    """Pairs j < l, with −log of their nominal p-values."""

    pairs: Ints
    surprises: Floats

    @classmethod
    def joined(cls, parts: Iterable["Exceedances"]) -> "Exceedances":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Scan(Protocol):
    @property
    def n_variables(self) -> int: ...

    def labelling(self, rng: np.random.Generator | None) -> Floats:
        """Return the real labelling or, with `rng`, one that is like it if nothing differs."""
        ...

    def exceedances(
        self, labellings: Sequence[Floats], level: float, repeats: Repeats
    ) -> list[Exceedances]:
        """For each labelling, of which the first is the real one, return at least the pairs
        with p below `level` and the pair with the least."""


class Subnetworks(NamedTuple):
    """The pairs of all connected sets, heaviest set first, with its number and its p-value."""

    pairs: Ints
    surprises: Floats
    numbers: Ints
    p_values: Floats


class Permuted(NamedTuple):
    p_value: float
    subnetworks: Subnetworks


def usual_permutations(level: float) -> int:
    """Return enough permutations for a steady decision at this level."""
    return max(199, round(10 / level) - 1)


def joining_level(n_variables: int) -> float:
    """Return the p-value below which a pair joins a subnetwork.

    By chance a variable then has half an edge, where one edge would connect most of them.
    """
    return min(0.5 / (n_variables - 1), _HIGHEST_LEVEL)


def permutation_test(scan: Scan, count: int, repeats: Repeats) -> Permuted:
    """Each p-value is (1 + permutations that reach the observed value) / (1 + permutations)."""
    p = scan.n_variables
    labellings = list(map(scan.labelling, [None, *map(repeats.stream, range(count))]))
    level = joining_level(p)
    found = scan.exceedances(labellings, level, repeats)
    sets = [_connected_sets(own, level, p) for own in found]
    largest = np.array([own.surprises.max(initial=0) for own in found])
    heaviest = np.array([masses.max(initial=0) for _, masses, _ in sets])
    ranks = np.sort([_n_reaching(own, own) for own in (largest, heaviest)], axis=0)
    combined = ranks[0] * (count + 2) + ranks[1]

    (pairs, surprises), masses, labels = sets[0]
    order = np.lexsort((-surprises, labels, -masses))
    numbers = np.cumsum(np.diff(labels[order], prepend=-1) != 0)
    p_values = _n_reaching(heaviest, masses[order]) / (count + 1)
    subnetworks = Subnetworks(pairs[order], surprises[order], numbers, p_values)
    return Permuted(float(np.mean(combined <= combined[0])), subnetworks)


def _n_reaching(values: Floats, bars: Floats) -> Ints:
    # Single precision must not break ties, which small groups often produce.
    return len(values) - np.searchsorted(np.sort(values), bars * (1 - 1e-4))


def _connected_sets(found: Exceedances, level: float, p: int) -> tuple[Exceedances, Floats, Ints]:
    """Return the pairs that join a set, and for each the mass and the label of its set."""
    from scipy.sparse.csgraph import connected_components

    joining = found.surprises > -np.log(level)
    pairs, surprises = found.pairs[joining], found.surprises[joining]
    labels = connected_components(adjacency_of(pairs, p), directed=False)[1][pairs[:, 0]]
    masses = np.bincount(labels, surprises + np.log(level)).astype(float)
    return Exceedances(pairs, surprises), masses[labels], labels
