"""Rows of one subject that lie apart, in a table that does not say whose they are."""

import numpy as np
from scipy import special

from blockggm.numerics.arrays import Floats, Ints
from blockggm.samples.tables.marginals import CHECK_LEVEL

# Fewer or larger sets of like rows are conditions or types, and not repeated measurements.
_FEWEST_SUBJECTS, _MOST_ROWS_EACH = 10, 20
_PROBES = 100
_HARMLESS_LIKENESS = 0.2
# Single pairs of rows stand out only over many variables, and all pairs must fit in memory.
_FEWEST_VARIABLES, _MOST_ROWS = 50, 4000
_CHANCE_PAIRS, _TWINNED = 2, 0.8
# Sets of rows are joined if they are this much as alike as typical twins.
_CUT = 0.6


def hidden_subjects(centred: Floats) -> Ints | None:
    """Return each row's subject, if the rows come in small sets that are alike beyond chance."""
    (n, p), count = centred.shape, min(_PROBES, len(centred) // 2)
    if count < _FEWEST_SUBJECTS:
        return None
    unit = (centred / np.sqrt(np.einsum("np,np->p", centred, centred) + 1e-300)).astype(np.float32)
    unit /= np.sqrt(np.einsum("np,np->n", unit, unit))[:, None] + 1e-30
    # The correlations of a few rows with the rest rule out nearly every table.
    probes = unit[:count] @ unit[: 10 * _MOST_ROWS].T
    subjects: Ints | None = None
    if period := _period(probes):
        subjects = np.arange(n) % period
    elif p >= _FEWEST_VARIABLES and n <= _MOST_ROWS and _twin_likeness(probes):
        subjects = _clusters(unit @ unit.T)
    if subjects is None:
        return None
    sizes = np.bincount(subjects)
    return subjects if len(sizes) >= _FEWEST_SUBJECTS and sizes.max() <= _MOST_ROWS_EACH else None


def _period(probes: Floats) -> int:
    """Return the least distance at which rows are alike, as when visits follow visits, or 0."""
    count, n = probes.shape
    lags = np.arange(1, n - count + 1)
    by_lag = np.take_along_axis(probes, np.arange(count)[:, None] + lags, axis=1)
    # A sort or a trend makes the neighbouring distances just as alike.
    means = np.pad(by_lag.mean(axis=0), 1, mode="reflect")
    peaks = means[1:-1] - np.maximum(means[:-2], means[2:])
    chance = -special.ndtri(CHECK_LEVEL / (10 * n)) * by_lag.std() * np.sqrt(2 / count)
    return int(lags[peaks > max(chance, _HARMLESS_LIKENESS)].min(initial=n) % n)


def _twin_likeness(likeness: Floats) -> float:
    """Return the typical likeness of twins, or 0 unless nearly every row has one.

    Types of samples give twins only to some rows.
    """
    # Independent rows are as often unlike as alike. Each pair is here up to twice.
    unlike = np.partition(likeness, 2 * _CHANCE_PAIRS, axis=None)[2 * _CHANCE_PAIRS]
    twins = likeness > max(-unlike, _HARMLESS_LIKENESS)
    np.fill_diagonal(twins, False)
    return float(np.median(likeness[twins])) if twins.any(axis=1).mean() >= _TWINNED else 0.0


def _clusters(likeness: Floats) -> Ints | None:
    from scipy.cluster.hierarchy import fcluster, linkage

    if not (typical := _twin_likeness(likeness)):
        return None
    distances = np.maximum(1 - likeness[np.triu_indices(len(likeness), 1)], 0)
    subjects: Ints = fcluster(linkage(distances, "average"), 1 - _CUT * typical, "distance") - 1
    return subjects
