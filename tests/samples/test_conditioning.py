import numpy as np
import pytest
from oracles import random_covariance

from blockggm.samples.conditioning import condition
from blockggm.samples.curves.bases import Basis
from blockggm.samples.curves.posterior import FilledGaps, OwnSystems


@pytest.mark.parametrize("size", [5, 40, 300])
def test_missing_entries_get_their_regression_on_the_others(size):
    rng, covariance = np.random.default_rng(0), random_covariance(3 * size, size, seed=0)
    rows, groups = rng.normal(size=(6, size)), np.arange(6) % 2
    missing = rng.random(rows.shape) < np.linspace(0, 1, 6)[:, None]
    precision = np.linalg.inv(covariance)
    steps, omitted = condition(rows @ precision, missing, precision, groups, groups.max() + 1)

    for row, step, gone, group in zip(rows, steps, missing, groups, strict=True):
        slopes = np.linalg.solve(covariance[~gone][:, ~gone], covariance[~gone])
        np.testing.assert_allclose(row + step, row[~gone] @ slopes, atol=1e-7)
        omitted[group] -= covariance - covariance[:, ~gone] @ slopes
    np.testing.assert_allclose(omitted, 0, atol=1e-7)


@pytest.mark.parametrize("noise", [1.0, 1e-5])
def test_both_ways_to_the_posterior_agree(noise):
    rng, times = np.random.default_rng(1), np.linspace(0, 1, 50)[None]
    curves = np.where(rng.random((20, 50)) < 0.2, np.nan, rng.normal(size=(20, 50)))
    curves[0], curves[1, 10:35], curves[2] = np.nan, np.nan, 1
    basis, precision = Basis("bspline", 18, 0, 1), random_covariance(60, 18, seed=1)
    own, filled = (
        kind(basis, curves, times).posterior(precision, noise) for kind in (OwnSystems, FilledGaps)
    )
    for expected, found in zip(own, filled, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-6 * np.abs(expected).max())
