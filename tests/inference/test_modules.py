from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats

from blockggm.evaluation import simulate_modules
from blockggm.inference.modules.evidence import Links
from blockggm.inference.modules.finding import find_modules
from blockggm.inference.modules.prior import ModularPrior
from blockggm.inference.modules.propagation import Parameters, State, Totals, sweep
from blockggm.inference.network import selected_neighbourhoods
from blockggm.inference.prior import Prior
from blockggm.samples.design import Design
from blockggm.samples.scores import Scores


def test_one_variables_probabilities_are_those_of_the_stated_model():
    rng = np.random.default_rng(0)
    between, loadings = np.corrcoef(rng.normal(size=(3, 6))), np.array([2.0, 3.0, 1.5])
    z, rates, stray, ratio = np.array([2.0, -2.5, 1.0]), np.array([0.2, 0.1, 0.3]), 0.01, 40.0
    singles, doubles, partner = np.array([0.3, 0.2, 0.1]), np.full((3, 3), 0.1), [0.7, 0.1, 0.4]
    expected, total = np.zeros(3), 0.0
    for own in map(list, [(), *combinations(range(3), 1), *combinations(range(3), 2)]):
        means = np.diag(loadings)[:, own] / np.sqrt(max(len(own), 1))
        spread = between @ means / 3
        density = sum(
            np.prod(np.where(np.array(signs) > 0, 0.8, 0.2))
            * stats.multivariate_normal(between @ means @ signs, between + spread @ spread.T).pdf(z)
            for signs in map(np.array, product([1, -1], repeat=len(own)))
        )
        prior = singles[own[0]] if len(own) == 1 else 0.1
        weight = prior * density * (1 + ratio * (stray + (rates * partner)[own].sum()))
        expected[own] += weight
        total += weight

    links = Links(np.array([0, 1, 2]), np.array([1, 0]), np.array([1, 0]), np.full(2, ratio))
    model = Parameters(
        loadings, 0.2, between, rates, stray, np.log(0.1), np.log(singles), np.log(doubles)
    )
    blank = [np.zeros((2, 3)) for _ in range(3)]
    contenders, messages = np.tile(np.arange(3), (2, 1)), np.array([partner, partner])
    state = State(contenders, *blank[:2], np.zeros(2), messages, blank[2])
    totals = Totals(np.zeros((3, 3)), *map(np.zeros, (4, 3, 3, 3, 2)))
    sweep(links, model, np.array([z, z], np.float32), state, totals)
    np.testing.assert_allclose(state.probabilities[0], expected[state.contenders[0]] / total, 1e-6)


def beliefs_of(values, count):
    sample = Scores(stats.zscore(values), 1, Design.of(len(values), None, None, None))
    return find_modules(selected_neighbourhoods(sample, Prior(len(values.T)), 0.1), count).beliefs


@pytest.mark.parametrize("weighted", [False, True])
def test_the_pairs_share_out_no_more_than_the_whole_error_rate(weighted):
    beliefs = beliefs_of(simulate_modules("tree", 12, 100, 300).table.values, 12)
    weights = np.random.default_rng(0).uniform(0.2, 3, (100, 100))
    prior = ModularPrior.fitted(Prior(100, weights + weights.T if weighted else None), beliefs, 0.9)
    pairs = np.column_stack(np.triu_indices(100, 1))
    assert 0.85 < replace(prior, discounts=np.ones(12)).shares(pairs).sum() < 1.02
    assert prior.shares(pairs).max() > 5 / len(pairs)


def test_a_pairs_own_edge_does_not_raise_its_prior():
    rng = np.random.default_rng(0)
    values = np.repeat(rng.normal(size=(400, 6)), 10, axis=1) + 2 * rng.normal(size=(400, 60))
    # These two form a module, of which their own edge is the only evidence.
    couple = rng.normal(size=(400, 1)) + 0.8 * rng.normal(size=(400, 2))
    beliefs = beliefs_of(np.hstack([values, couple, rng.normal(size=(400, 20))]), 7)
    own, between_members = beliefs.expected_rates(np.array([[60, 61], [1, 2]]))
    assert own < 0.05 * beliefs.rough_rates()[60, 61]
    assert between_members > 0.9 * beliefs.rough_rates()[1, 2] > 0.05
