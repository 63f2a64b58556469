import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from blockggm.samples.contrasts import Contrasts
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
    relabelled, folds = Contrasts(design).permuted(rng)[0] > 0, design.folds(5, rng)
    assert relabelled.sum() == design.groups.sum()
    assert sorted(np.concatenate(folds)) == list(range(88))
    for subject in range(22):
        own = design.subjects == subject
        assert len(set(relabelled[own] ^ design.groups[own])) == 1
    for rows in [*folds, design.subsample(0.5, rng)]:
        assert set(np.bincount(design.subjects[rows])) <= {0, 4}
        assert set(design.groups[rows]) == {0, 1}
