"""Start from too many modules, and dissolve those that do not pay for themselves."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from blockggm.inference.modules.beliefs import Beliefs
from blockggm.inference.modules.evidence import ModuleEvidence, unit_rows
from blockggm.numerics.arrays import Floats, Ints

_SEEDS_AT_ONCE, _SHORT_LIST = 32, 1000
_MOST_SEEDS, _NEARLY_ALL = 400, 0.95
# A module's score must explain this much, where a variable's whole variance is 1.
_LEAST_VARIANCE = 0.5
# A member's cost, as a multiple of the information that singles it out.
_NAMING = 1.1
# In noise, modules gain a quarter to a half of their cost.
_BY_CHANCE = 0.6
# A general factor leaves at most this share of most other modules' squared correlations, and has
# at least this correlation with most of them.
_UNEXPLAINED, _GENERAL, _MOST = 0.2, 0.15, 0.8


class Pace(NamedTuple):
    """The seeds for each module that is wanted, and the sweeps at each stage of a search."""

    surplus: float
    most_surplus: float
    least_share: float  # of the modules, that a step dissolves while there are too many
    first: int
    between: int
    last: int


THOROUGH, BRISK = Pace(2, np.inf, 0, 6, 2, 4), Pace(1.6, 60, 0.05, 3, 1, 2)


def searched(evidence: ModuleEvidence, wanted: int | None, pace: Pace) -> Beliefs:
    """Seed ample modules and thin them out. If nearly all are worth keeping, seed twice as many."""
    p = evidence.n_variables
    count = 3 * np.sqrt(p)
    if wanted:
        count = max(min(pace.surplus * wanted, wanted + pace.most_surplus), np.sqrt(p))
    count = int(max(min(count, p // 2), min(wanted or 1, p)))
    while True:
        beliefs = _started(evidence, count)
        beliefs.update(pace.first)
        thin_out(beliefs, wanted, pace)
        more = min(2 * count, p // 2, _MOST_SEEDS)
        if wanted or beliefs.count < _NEARLY_ALL * count or more < 1.25 * count + 1:
            return beliefs
        count = more


def _started(evidence: ModuleEvidence, count: int) -> Beliefs:
    """Give each variable to the seed that is most like it, both averaged with their neighbours."""
    p, graph, smooth = evidence.n_variables, evidence.graph(), evidence.directions
    priorities = np.einsum("jr,jr->j", graph @ smooth, smooth).clip(0) + 1e-3
    scaling = sparse.diags_array((1 + abs(graph).sum(axis=1)) ** -0.5)
    averaging = scaling @ (graph + sparse.eye_array(p, dtype=np.float32)) @ scaling
    smooth = unit_rows(averaging @ (averaging @ smooth))
    correlations = smooth @ _seeds(smooth, priorities, count).T
    labels = np.abs(correlations).argmax(axis=1)
    return Beliefs(evidence, labels, np.sign(correlations[np.arange(p), labels]), count)


def _seeds(directions: Floats, priorities: Floats, count: int) -> Floats:
    """Seed at the variables of highest priority, which falls for those that are like a seed."""
    seeds, priorities = np.empty((count, directions.shape[1]), np.float32), priorities.astype(float)
    for first in range(0, count, _SEEDS_AT_ONCE):
        # Choosing several from a short list saves as many passes over all the variables.
        listed = np.argsort(-priorities, kind="stable")[:_SHORT_LIST]
        own, left, new = directions[listed], priorities[listed], seeds[first:][:_SEEDS_AT_ONCE]
        for seed in new:
            seed[:] = own[left.argmax()]
            left *= np.square(np.square(1 - (own @ seed) ** 2))
        priorities *= (1 - (new @ directions.T) ** 2).prod(axis=0, dtype=float) ** 4
    return seeds


def thin_out(beliefs: Beliefs, wanted: int | None, pace: Pace) -> None:
    """Leave the `wanted` number of modules or, for None, those that are worth their cost."""
    n_calm = 0
    while n_calm < 2 and beliefs.count > (wanted or 0):
        worth, twins = _worth(beliefs)
        kept, spared = np.ones(beliefs.count, bool), set()
        spare, least = beliefs.count - (wanted or 0), int(pace.least_share * beliefs.count)
        most = min(max(min(beliefs.count // 5, spare // 3), least, 1), spare)
        ranked = np.lexsort((beliefs.totals.gains, np.isfinite(worth)))
        for module in ranked if wanted else ranked[worth[ranked] < 0]:
            # Either of two alike modules is worth little, for as long as the other is there.
            if module not in spared and beliefs.count - kept.sum() < most:
                kept[module] = False
                spared.add(twins[module])
        n_calm = n_calm + 1 if kept.all() else 0
        beliefs.keep(kept)
        if beliefs.count:
            beliefs.update(pace.between + (wanted is None))


def are_chance(beliefs: Beliefs) -> bool:
    """Whether the modules together gain no more than those that a search finds in noise."""
    return bool(beliefs.totals.gains.sum() < _BY_CHANCE * _costs(beliefs).sum())


def _costs(beliefs: Beliefs) -> Floats:
    """Return the cost of naming each module's members, and what the least variance would gain."""
    p, sizes = beliefs.evidence.n_variables, beliefs.sizes + 1e-9
    scoring = np.minimum(beliefs.n * _LEAST_VARIANCE / 2, sizes * beliefs.loadings**2 / 2)
    costs: Floats = _NAMING * sizes * np.log(p / sizes) + scoring
    return costs


def _worth(beliefs: Beliefs) -> tuple[Floats, Ints]:
    """Return each module's gain in log-likelihood less its cost, and the module most like it.

    A module is also worthless if merging it with another would lose less than the least variance.
    """
    worth = beliefs.totals.gains - _costs(beliefs)
    common, own, _ = _score_products(beliefs)
    within = np.maximum(common.diagonal(), 1e-9)
    variances, alike = within / (own + 1e-9), np.minimum(common**2 / np.outer(within, within), 1)
    np.fill_diagonal(alike, 0)
    # The second eigenvalue of the two modules' common covariance.
    mean = (variances + variances[:, None]) / 2
    lost = mean - np.sqrt(np.maximum(mean**2 - np.outer(variances, variances) * (1 - alike), 0))
    merges = (lost < _LEAST_VARIANCE) & (alike > 0.5) & (variances[:, None] <= variances)
    twins = (alike + merges).argmax(axis=1)
    return np.where(merges.any(axis=1), -np.inf, worth), twins


def _score_products(beliefs: Beliefs) -> tuple[Floats, Floats, Floats]:
    """Return the scores' covariances without any variable's own variance, that part of their
    variances, and their standard deviations."""
    scores, weights = beliefs.scores().astype(float), beliefs.by_module(beliefs.state.weights)
    products, own = scores @ scores.T, (weights.T @ weights).toarray()
    return products - own, own.diagonal(), np.sqrt(products.diagonal()) + 1e-9


def general_module(beliefs: Beliefs) -> int | None:
    """Return the module, if any, whose score explains why the others are correlated.

    Its members follow a general factor, and nothing else.
    """
    if beliefs.count < 4:
        return None
    common, _, deviations = _score_products(beliefs)
    correlations = common / np.outer(deviations, deviations)
    first, second = np.triu_indices(beliefs.count, 1)
    chance, shares = special.chdtri(1, 1 - _MOST) / beliefs.evidence.n, np.ones(beliefs.count)
    np.fill_diagonal(correlations, 0)
    for module, row in enumerate(correlations):
        # A module at the centre of others explains as much, but through the members they share.
        is_shared = beliefs.totals.counts[module, module] < beliefs.sizes[module] / 3
        if is_shared or np.quantile(np.abs(np.delete(row, module)), 1 - _MOST) < _GENERAL:
            continue
        a, b = (each[(first != module) & (second != module)] for each in (first, second))
        left = (correlations[a, b] - row[a] * row[b]) ** 2 / ((1 - row[a] ** 2) * (1 - row[b] ** 2))
        before, after = (
            np.quantile(own, _MOST) / chance for own in (correlations[a, b] ** 2, left)
        )
        if before > 1 + 12 / np.sqrt(len(a)):
            shares[module] = (after - 1) / (before - 1)
    return int(shares.argmin()) if shares.min() < _UNEXPLAINED else None
