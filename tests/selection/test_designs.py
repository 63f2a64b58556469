import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blockggm.inference import permutation
from blockggm.numerics import tiles
from blockggm.samples.design import Design
from blockggm.samples.scores import Scores


def mixed_design(rng):
    """Subjects with several trials: 8 in each group alone, and 6 in both."""
    subjects = rng.permutation(np.repeat(np.arange(22), 4))
    second_half = np.array([np.sum(subjects[:row] == subjects[row]) >= 2 for row in range(88)])
    groups = np.where(subjects < 16, subjects % 2, second_half)
    return Scores(rng.normal(size=(88, 6)), 2, Design.of(88, groups, subjects))


@given(st.integers(0, 10**6))
def test_subjects_are_never_split(seed):
    rng = np.random.default_rng(seed)
    scores = mixed_design(rng)
    design = scores.design
    relabelled, folds = design.relabel(rng), design.folds(5, rng)
    assert relabelled.sum() == design.groups.sum()
    assert sorted(np.concatenate(folds)) == list(range(88))
    for subject in range(22):
        own = design.subjects == subject
        assert len(set(relabelled[own] ^ design.groups[own])) == 1
    for rows in [*folds, design.subsample(0.5, rng)]:
        assert set(np.bincount(design.subjects[rows])) <= {0, 4}
        assert set(design.groups[rows]) == {0, 1}


def test_the_permutation_statistic_is_the_studentised_covariance_difference(monkeypatch):
    monkeypatch.setattr(tiles, "_ENTRIES", 1)
    monkeypatch.setattr(tiles, "_LEAST_HEIGHT", 4)
    values = np.random.default_rng(0).normal(size=(30, 5, 2))
    values -= values.mean(axis=0)
    groups = (np.arange(30) < 11).astype(int)

    def statistic(j, l):
        x, y = (np.cov(values[groups == g, j].T, values[groups == g, l].T)[:2, 2:] for g in (0, 1))
        products = values[:, j, :, None] * values[:, l, None]
        return np.linalg.norm(x - y) / np.sqrt(products.var(axis=0).sum() / (11 * 19))

    expected = max(statistic(j, l) for l in range(5) for j in range(l))
    unbiased = np.array([19 / 18, 11 / 10])
    assert permutation._largest_differences(values, [groups], unbiased) == pytest.approx([expected])
