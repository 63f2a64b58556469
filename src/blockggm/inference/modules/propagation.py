"""Belief propagation for one variable at a time, which is in no module, in one, or in two.

Two things speak for a module. The variable's correlation with the module's score is a z value of
unit variance, about a loading that is ±N(μ, (μ / 3)²) for a member and 0 otherwise. And its edges
go to the module's members at the module's own rate, and to others at a stray rate.
"""

from typing import NamedTuple

import numpy as np

from blockggm.inference.modules.evidence import Links
from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.compiled import inner_kernel, kernel

# A variable weighs only so many modules against each other, and all others as one remainder.
N_CONTENDERS = 4
# The loadings' mean over their standard deviation.
_CONCENTRATION = 3.0
# A variable in two modules divides its common variance between them.
_HALVED = 0.5**0.5
_NEGLIGIBLE = -100.0


class Parameters(NamedTuple):
    """Each is a number, or has an entry for each module or for each pair of modules."""

    loadings: Floats
    negative: float  # the share of the loadings that are
    correlations: Floats  # of the scores
    rates: Floats
    stray_rate: float
    log_none: float
    # The log priors of memberships, less the edges that they would lead one to expect.
    log_singles: Floats
    log_doubles: Floats


class State(NamedTuple):
    """A row for each variable, or for each entry of `Links`, and a column for each contender."""

    contenders: Ints
    probabilities: Floats
    weights: Floats  # the expected sign in the score
    remainders: Floats  # the log weight of being in no contender
    messages: Floats  # the probabilities without this link
    pulls: Floats  # how much more likely this link is, if the variable is in the module


class Totals(NamedTuple):
    """Expectations over all variables, from which the parameters are fitted."""

    counts: Floats  # of each pair of modules; of each module alone on the diagonal
    edges: Floats  # within each module, and lastly the stray ones, counted at both ends
    products: Floats
    squares: Floats
    gains: Floats  # the log-likelihood that would be lost with the module
    unattached: Floats  # each variable's probability of being in none


@inner_kernel
def _small_exp(x: float) -> float:
    """Return exp(x) for x ≤ 0, sparing the work where it is 1 or as good as 0."""
    return 1.0 if x > -1e-9 else 0.0 if x < -25 else float(np.exp(x))


@inner_kernel
def _weigh(
    model: Parameters,
    own: Ints,
    z: Floats,
    pulls: Floats,
    skipped: int,
    remainder: float,
    joint: Floats,
    signs: Floats,
) -> float:
    """Fill in the probability of each contender alone, and of each two. Return the log total."""
    plus, minus, largest = 1 - model.negative, model.negative, remainder
    for a in range(len(own)):
        for b in range(a + 1):
            k, q, is_double = own[a], own[b], a != b
            u = model.loadings[k] / _CONCENTRATION * (_HALVED if is_double else 1.0)
            v = model.loadings[q] / _CONCENTRATION * _HALVED * is_double
            uu, vv, uv = 1 + u * u, 1 + v * v, u * v * model.correlations[k, q]
            determinant = uu * vv - uv * uv
            # The loadings are integrated out, for each of the four combinations of their signs.
            x, y, c = u * z[a], v * z[b], _CONCENTRATION / determinant
            first, second = c * (vv * x - uv * y), c * (uu * y - uv * x)
            both = -c * _CONCENTRATION * uv
            top = max(abs(first + second) + both, abs(first - second) - both)
            pp = plus * plus * _small_exp(first + second + both - top)
            pm = plus * minus * _small_exp(first - second - both - top)
            mp = minus * plus * _small_exp(second - first - both - top)
            mm = minus * minus * _small_exp(both - first - second - top)
            total = pp + pm + mp + mm
            signs[b, a], signs[a, b] = (pp - pm + mp - mm) / total, (pp + pm - mp - mm) / total
            square = vv * x * x + uu * y * y - 2 * uv * x * y + (uu + vv) * _CONCENTRATION**2
            top += square / (2 * determinant) - _CONCENTRATION**2
            for i in range(len(pulls)):
                if i != skipped:
                    total *= 1 + pulls[i, a] + is_double * pulls[i, b]
                if total > 1e200:
                    top, total = top + np.log(total), 1.0
            prior = model.log_doubles[k, q] if is_double else model.log_singles[k]
            joint[a, b] = prior + top + np.log(total / np.sqrt(determinant))
            largest = max(largest, joint[a, b])
    total = np.exp(remainder - largest)
    for a in range(len(own)):
        for b in range(a + 1):
            joint[a, b] = np.exp(joint[a, b] - largest)
            total += joint[a, b]
    for a in range(len(own)):
        for b in range(a + 1):
            joint[a, b] = joint[b, a] = joint[a, b] / total
    return float(largest + np.log(total))


@inner_kernel
def _choose_contenders(model: Parameters, alone: Floats, own: Ints, leads: Floats) -> float:
    """Take the modules with the greatest log weights. Return that of the rest and of none."""
    for a in range(len(own)):
        leads[a] = -np.inf
    last = len(own) - 1
    for k in range(len(alone)):
        if alone[k] > leads[last]:
            place = last
            while place and alone[k] > leads[place - 1]:
                own[place], leads[place] = own[place - 1], leads[place - 1]
                place -= 1
            own[place], leads[place] = k, alone[k]
    for a in range(len(own)):
        alone[own[a]] = -np.inf
    best = max(model.log_none, leads[0])
    others = 1e-300 + np.exp(model.log_none - best)
    for k in range(len(alone)):
        # The exponential to about 1% where it counts, in a form that the compiler vectorises.
        term = 1 + max(alone[k] - best, _NEGLIGIBLE) / 1024
        for _ in range(10):
            term *= term
        others += term
    return float(best + np.log(others))


@inner_kernel
def _tally(
    j: int,
    model: Parameters,
    z: Floats,
    joint: Floats,
    signs: Floats,
    outside: float,
    state: State,
    totals: Totals,
) -> None:
    own = state.contenders[j]
    for a in range(len(own)):
        k, probability, weight, without = own[a], 0.0, 0.0, outside
        for b in range(len(own)):
            share, scale = joint[a, b], 1.0 if a == b else _HALVED
            probability, weight = probability + share, weight + share * signs[a, b]
            overlap = (a != b) * signs[a, b] * signs[b, a] * model.correlations[k, own[b]]
            totals.counts[k, own[b]] += share
            totals.products[k] += share * scale * signs[a, b] * z[a]
            totals.squares[k] += share * scale**2 * (1 + overlap)
            for c in range(b + 1):
                without += joint[b, c] * (b != a) * (c != a)
        state.probabilities[j, a], state.weights[j, a] = probability, weight
        # The other modules would inherit its share of the prior.
        totals.gains[k] -= np.log(without + 1e-300) + probability


@inner_kernel
def _send(joint: Floats, outside: float, pulls: Floats, message: Floats) -> float:
    """Write the probabilities without one link. Return how much likelier they make the link."""
    total, inside = outside, 1.0
    for a in range(len(message)):
        message[a] = 0
        for b in range(a + 1):
            share = joint[a, b] / (1 + pulls[a] + (a != b) * pulls[b])
            message[a] += share
            message[b] += share * (a != b)
            total += share
    for a in range(len(message)):
        message[a] /= total
        inside += message[a] * pulls[a]
    return inside


@inner_kernel
def _match(theirs: Ints, own: Ints, pulls: Floats, spare: Floats) -> None:
    """Move a link's pulls from the partner's contenders to the variable's own."""
    for a in range(len(own)):
        spare[a] = 0
        for c in range(len(own)):
            spare[a] += (theirs[c] == own[a]) * pulls[c]
    for a in range(len(own)):
        pulls[a] = spare[a]


@kernel
def sweep(links: Links, model: Parameters, z: Floats, state: State, totals: Totals) -> None:
    """Update every variable in turn, given its z value for each module."""
    n_modules, width = z.shape[1], state.contenders.shape[1]
    contenders, messages, pulls = state.contenders, state.messages, state.pulls
    joint, signs, own_z = np.empty((width, width)), np.empty((width, width)), np.empty(width)
    alone, spreads = np.empty(n_modules), np.empty(n_modules)
    halves, bases = np.empty(n_modules), np.empty(n_modules)
    for k in range(n_modules):
        spreads[k] = model.loadings[k] / _CONCENTRATION
        halves[k] = 0.5 / (1 + spreads[k] ** 2)
        bases[k] = model.log_singles[k] + (np.log(2 * halves[k]) - _CONCENTRATION**2) / 2
    log_plus, log_minus = np.log(1 - model.negative), np.log(model.negative)
    for j in range(len(z)):
        first, last, own, row = links.starts[j], links.starts[j + 1], contenders[j], z[j]
        for k in range(n_modules):
            up, down = spreads[k] * row[k] + _CONCENTRATION, spreads[k] * row[k] - _CONCENTRATION
            alone[k] = bases[k] + max(
                log_plus + halves[k] * up * up, log_minus + halves[k] * down * down
            )
        for e in range(first, last):
            ratio = links.ratios[e] / (1 + links.ratios[e] * model.stray_rate)
            for c in range(width):
                k = contenders[links.partners[e], c]
                pulls[e, c] = ratio * model.rates[k] * messages[links.reverse[e], c]
                if pulls[e, c] > 1e-3:
                    alone[k] += np.log(1 + pulls[e, c])
        state.remainders[j] = remainder = _choose_contenders(model, alone, own, own_z)
        for e in range(first, last):
            _match(contenders[links.partners[e]], own, pulls[e], own_z)
        for a in range(width):
            own_z[a] = row[own[a]]
        log_total = _weigh(model, own, own_z, pulls[first:last], last, remainder, joint, signs)
        outside = np.exp(remainder - log_total)
        totals.unattached[j] = np.exp(model.log_none - log_total)
        _tally(j, model, own_z, joint, signs, outside, state, totals)
        for e in range(first, last):
            inside = _send(joint, outside, pulls[e], messages[e])
            for a in range(width):
                totals.edges[own[a]] += messages[e, a] * pulls[e, a] / inside
            stray = links.ratios[e] * model.stray_rate
            totals.edges[n_modules] += stray / ((1 + stray) * inside)


@kernel
def without_partner(
    links: Links,
    model: Parameters,
    z: Floats,
    state: State,
    scales: Floats,
    directions: Floats,
    pairs: Ints,
) -> Floats:
    """Return the probabilities of each pair's first variable, had it never met the second.

    `z` holds each variable's z values for its contenders, and `scales` how they grow with its
    covariance with each one's score.
    """
    width = z.shape[1]
    joint, signs, own_z = np.empty((width, width)), np.empty((width, width)), np.empty(width)
    probabilities = np.empty((len(pairs), width))
    for index in range(len(pairs)):
        j, l, correlation = pairs[index, 0], pairs[index, 1], 0.0
        first, last, own = links.starts[j], links.starts[j + 1], state.contenders[j]
        for r in range(directions.shape[1]):
            correlation += directions[j, r] * directions[l, r]
        skipped = last
        for e in range(first, last):
            if links.partners[e] == l:
                skipped = e - first
        for a in range(width):
            weight = 0.0
            for c in range(width):
                weight += (state.contenders[l, c] == own[a]) * state.weights[l, c]
            own_z[a] = z[j, a] - scales[j, a] * weight * correlation
        _weigh(
            model, own, own_z, state.pulls[first:last], skipped, state.remainders[j], joint, signs
        )
        for a in range(width):
            probabilities[index, a] = 0
            for b in range(width):
                probabilities[index, a] += joint[a, b]
    return probabilities
