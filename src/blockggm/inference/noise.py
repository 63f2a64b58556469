"""How large covariances between variables get by chance alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from blockggm.numerics.arrays import Floats, Ints, block_norms
from blockggm.numerics.parallel import Repeats
from blockggm.numerics.tiles import upper_strips
from blockggm.samples.sample import Sample

CHANCE_SHARE = 0.1

_BINS = 2048
_LEVEL = 0.05
# With one less than a multiple of 20 flips, a test has exactly that level.
_FEWEST_FLIPS, _MOST_FLIPS = 19, 99
_CHEAP = 2e6

# From two sets of scores, whose product is their covariance, to the penalty at which each pair of
# their variables enters the empty graph. For most models that is the norm of the covariance.
Strength: TypeAlias = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True)
class Noise:
    """The distribution of ‖S_jl‖ when no variables are connected.

    Attributes
    ----------
    ceiling : float
        The largest of all pairs exceeds this with probability 0.05.
    levels, counts : arrays
        How many pairs are expected above each level.
    """

    ceiling: float
    levels: Floats
    counts: Floats

    def expected_above(self, penalties: Floats) -> float:
        """Return the expected number of chance edges, given a fair sample of pairs' penalties."""
        return float(np.interp(penalties, self.levels, self.counts).mean())


def most_testable_edges(sample: Sample) -> float:
    """Testing an edge regresses each end on its neighbours, which must stay well below n."""
    return sample.n_variables * max(sample.n_samples / (6 * sample.block_size), 1)


def measure_noise(sample: Sample, repeats: Repeats, strength: Strength | None = None) -> Noise:
    """Flip the sign of each variable in each subject at random, which keeps all but dependence."""
    values, subjects, unit = _rows_of(sample, repeats)
    n, p, size = values.shape
    n_flips = _MOST_FLIPS if n * (p * size) ** 2 < _CHEAP else _FEWEST_FLIPS
    # The largest a covariance can be is 1 here; bins even in its root suit any number of samples.
    levels = np.linspace(0, 1, _BINS + 1) ** 2
    counts, largest = np.zeros(_BINS), []
    shared = values, subjects, repeats, strength, unit
    for flip in repeats.run(_flipped, n_flips, "Measuring the noise", *shared):
        counts += flip[0] / n_flips
        largest.append(flip[1])
    ceiling = sorted(largest)[-round(_LEVEL * (n_flips + 1))]
    return Noise(ceiling * unit, levels[:-1] * unit, counts[::-1].cumsum()[::-1])


def _rows_of(sample: Sample, repeats: Repeats) -> tuple[Floats, Ints, float]:
    """Return (n, p, M) values, their subjects, and the unit of their cross-products."""
    values, subjects = sample.null_rows(repeats.stream(_MOST_FLIPS))
    unit = np.sqrt(len(values) / sample.n_samples)
    values = values.reshape(len(values), sample.n_variables, -1)
    greatest = np.einsum("npa,npa->p", values, values).max()
    # Centring costs the real covariances a degree of freedom that the flipped ones get back.
    unit *= greatest / np.sqrt(len(values) * (len(values) - 1))
    return (values / np.sqrt(greatest)).astype(np.float32), subjects, float(unit)


def _flipped(
    values: Floats,
    subjects: Ints,
    repeats: Repeats,
    strength: Strength | None,
    unit: float,
    index: int,
) -> tuple[Ints, float]:
    n, p, size = values.shape
    signs = (
        2 * repeats.stream(index).integers(2, size=(subjects.max() + 1, p, 1), dtype=np.int8) - 1
    )
    flat = (values * signs[subjects]).reshape(n, -1)
    counts, largest = np.zeros(_BINS, np.intp), 0.0
    for rows, columns, above in upper_strips(p, size):
        if strength is None:
            norms = block_norms(flat[:, rows].T @ flat[:, columns], size)[above]
        else:
            norms = strength(np.float64(unit) * flat[:, rows], flat[:, columns])[above] / unit
        bins = np.minimum(np.sqrt(norms) * _BINS, _BINS - 1).astype(np.intp)
        counts += np.bincount(bins, minlength=_BINS)
        largest = max(largest, float(norms.max(initial=0)))
    return counts, largest
