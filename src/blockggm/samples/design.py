"""Relabel, subsample and fold samples without ever splitting a subject."""

import numpy as np

from blockggm.errors import InputError
from blockggm.numerics.arrays import Ints
from blockggm.samples.scores import Scores, codes_of


class Design:
    """Subjects, in strata by the set of groups in which they have samples."""

    def __init__(self, scores: Scores) -> None:
        self._groups, self._subjects = scores.groups, scores.subjects
        present = np.zeros((scores.subjects.max() + 1, scores.n_groups), bool)
        present[scores.subjects, scores.groups] = True
        self.group_sizes: Ints = present.sum(axis=0)
        self._paired = present.sum(axis=1) > 1
        self._own_group = present.argmax(axis=1)
        strata = codes_of(np.unique(present, axis=0, return_inverse=True)[1].ravel())
        self._strata = [np.flatnonzero(strata == stratum) for stratum in range(strata.max() + 1)]

    @property
    def n_subjects(self) -> int:
        return len(self._paired)

    def relabel(self, rng: np.random.Generator) -> Ints:
        """Shuffle two labels between subjects. A subject with both has them swapped or not."""
        swapped = rng.random(self.n_subjects) < 0.5
        own = self._own_group[~self._paired]
        swapped[~self._paired] = rng.permutation(own) != own
        relabelled: Ints = self._groups ^ swapped[self._subjects]
        return relabelled

    def subsample(self, share: float, rng: np.random.Generator) -> Ints:
        """Return the rows of this share of each stratum's subjects."""
        chosen = np.zeros(self.n_subjects, bool)
        for stratum in self._strata:
            chosen[rng.permutation(stratum)[: int(np.ceil(share * len(stratum)))]] = True
        return np.flatnonzero(chosen[self._subjects])

    def folds(self, count: int, rng: np.random.Generator) -> list[Ints]:
        """Return the rows held out in each fold."""
        smallest = self.group_sizes.min()
        if smallest < count:
            raise InputError(
                f"Cross-validation needs {count} samples or subjects in each group, and one has "
                f"{smallest}. Use another criterion."
            )
        dealt = np.concatenate([rng.permutation(stratum) for stratum in self._strata])
        fold = np.argsort(dealt) % count
        return [np.flatnonzero(fold[self._subjects] == index) for index in range(count)]
