from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from blockggm.selection.minimum import minimum
from blockggm.selection.problem import Fit, Problem
from blockggm.solvers.solution import Solution


class Filling(Problem):
    """A model whose edges arrive steadily as the penalty falls, until it has them all."""

    alpha_max = 1.0

    def __init__(self, n_variables):
        self.n_variables = n_variables
        self.sample = SimpleNamespace(n_variables=n_variables)

    def fit(self, alpha, rough=False):
        pairs = np.array(np.triu_indices(self.n_variables, 1))
        pairs = pairs[:, : max(int(-100 * np.log(alpha)), 0)]
        weights = sparse.csr_array((np.ones(pairs.shape[1]), pairs), 2 * [self.n_variables])
        return Fit(alpha, Solution(weights, True, 1, 0.0, 0.0), weights)


@pytest.mark.parametrize(("smooth", "error"), [(False, 0.01), (True, 0.06)])
@pytest.mark.parametrize("n_variables", [3, 15, 60])
@pytest.mark.parametrize("least", [0.9, 0.3, 0.02])
def test_finds_the_minimum_of_a_lopsided_score(least, n_variables, smooth, error):
    def score(fit):
        return least / fit.alpha + np.log(fit.alpha)

    search = minimum(Filling(n_variables), score, smooth=smooth)
    assert search.fit.alpha == pytest.approx(least, rel=error)
    assert len(search.trials) < 40
