"""Each sample's group and subject. Subsampling and folding never split a subject."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

from blockggm.errors import InputError, quoted
from blockggm.numerics.arrays import Floats, Ints, Mask
from blockggm.samples.covariates import Covariates, centred_basis


@dataclass(frozen=True)
class Design:
    """`groups` indexes `classes`. Both it and `subjects` are numbered in order of appearance.

    A continuous trait makes one group. It is the last covariate, since it too moves the means.
    """

    groups: Ints
    subjects: Ints
    classes: NDArray[Any]
    covariates: Covariates | None = None
    has_trait: bool = False

    @classmethod
    def of(
        cls, n_samples: int, labels: Any = None, subjects: Any = None, covariates: Any = None
    ) -> "Design":
        """Without labels there is one group, and without subjects each sample is its own."""
        groups: Ints = np.zeros(n_samples, np.intp)
        classes = np.zeros(1)
        if labels is not None:
            groups, classes = _encode(labels, n_samples, "The group label")
        units: Ints = np.arange(n_samples)
        if subjects is not None:
            units = _encode(subjects, n_samples, "The subject")[0]
        coded = Covariates.of(covariates, n_samples)
        if not coded.names:
            return cls(groups, units, classes)
        coded.require_distinct_from(np.eye(len(classes))[groups], "group label")
        return cls(groups, units, classes, coded)

    @classmethod
    def along(cls, n_samples: int, trait: Any, subjects: Any, covariates: Any) -> "Design":
        codes, levels = _encode(trait, n_samples, "The trait")
        values, coded = levels.astype(float)[codes], Covariates.of(covariates, n_samples)
        if not np.isfinite(values).all():
            raise InputError("The trait has an infinite value. Correct it, or drop that sample.")
        if coded.names:
            coded.require_distinct_from(values[:, None], "trait")
        plain = cls.of(n_samples, None, subjects)
        return replace(plain, covariates=coded.with_trait(values), has_trait=True)

    @property
    def trait(self) -> Floats | None:
        return self.covariates.matrix[:, -1] if self.covariates and self.has_trait else None

    @property
    def trait_terms(self) -> list[Polynomial]:
        """What gives the last columns of the covariates from the trait."""
        if (trait := self.trait) is None or not (coded := self.covariates):
            return []
        columns = coded.matrix[:, coded.owners == coded.owners[-1]].T
        return [Polynomial.fit(trait, own, len(columns)) for own in columns]

    @property
    def confounders(self) -> Covariates | None:
        """The covariates but for the trait."""
        if not self.covariates or not self.has_trait:
            return self.covariates
        return self.covariates.without_last() if len(self.covariates.names) > 1 else None

    @cached_property
    def _bases(self) -> list[tuple[Mask, Floats]]:
        """Each group's rows, with an orthonormal basis of their covariates."""
        if not (covariates := self.covariates):
            return []
        members = [self.groups == group for group in np.unique(self.groups)]
        return [(rows, centred_basis(covariates.matrix[rows])) for rows in members]

    @cached_property
    def leverages(self) -> Floats:
        """The share of each row's variance that the covariates take, within its group."""
        leverages = np.zeros(len(self.groups))
        for rows, basis in self._bases:
            leverages[rows] = (basis**2).sum(axis=1)
        return leverages

    @property
    def spare_shares(self) -> Floats:
        """The rest, but for a floor where next to nothing is left."""
        return np.maximum(1 - self.leverages, 0.1)

    def adjustment_effect(self, weights: Floats) -> float:
        """Return how much noisier a weighted sum of products is for residuals than for errors."""
        scaled = weights / self.spare_shares
        shared = sum(((basis.T * scaled[rows] @ basis) ** 2).sum() for rows, basis in self._bases)
        return float(
            max(1 + (shared - ((scaled * self.leverages) ** 2).sum()) / (weights @ weights), 1)
        )

    @property
    def n_adjusted(self) -> int:
        """The degrees of freedom that the covariates take."""
        return round(float(self.leverages.sum()))

    @property
    def n_groups(self) -> int:
        return len(self.classes)

    @property
    def n_subjects(self) -> int:
        return int(self.subjects.max(initial=-1)) + 1

    @property
    def sorted_groups(self) -> Ints:
        """The groups in the order of their labels, taken as text if only some of them are."""
        mixed = len({isinstance(label, str) for label in self.classes}) > 1
        return np.argsort(self.classes.astype(str) if mixed else self.classes)

    def describe(self, group: int) -> str:
        """Return " in group 'a'" for a message, or nothing if there is only one."""
        return f" in group {str(self.classes[group])!r}" if self.n_groups > 1 else ""

    def require_comparison(self) -> None:
        if self.n_groups < 2 and not self.has_trait:
            raise InputError(
                f"This model compares two or more groups, but the labels have 1 class: "
                f"{quoted(self.classes)}. Pass the samples of two or more groups."
            )

    def among(self, classes: NDArray[Any]) -> "Design":
        """Return the design with its groups numbered as these classes are."""
        known = pd.Index(classes).get_indexer(pd.Index(self.classes))
        if (known < 0).any():
            raise InputError(f"Use the labels that the model was fitted on: {quoted(classes)}.")
        return replace(self, groups=known[self.groups], classes=classes)

    def require_replicates(self) -> None:
        for group in np.flatnonzero(self.subjects_per_group < 2):
            unit = "sample" if np.count_nonzero(self.groups == group) == 1 else "subject"
            raise InputError(
                f"There is only 1 {unit}{self.describe(int(group))}, and a network is learnt from "
                f"how {unit}s vary. Add {unit}s, or check the labels."
                + " A continuous trait must be given as floats, or with `--trait`."
                * (self.classes.dtype.kind in "iu" and self.n_groups > 5)
            )

    def take(self, rows: Ints) -> "Design":
        subjects = pd.factorize(self.subjects[rows])[0]
        covariates = self.covariates and self.covariates.take(rows)
        return replace(self, groups=self.groups[rows], subjects=subjects, covariates=covariates)

    @cached_property
    def _present(self) -> Mask:
        present = np.zeros((self.n_subjects, self.n_groups), bool)
        present[self.subjects, self.groups] = True
        return present

    @property
    def subjects_per_group(self) -> Ints:
        counts: Ints = self._present.sum(axis=0)
        return counts

    @cached_property
    def _strata(self) -> list[Ints]:
        """The subjects, by the set of groups in which they have samples."""
        strata = pd.factorize(np.unique(self._present, axis=0, return_inverse=True)[1].ravel())[0]
        return [np.flatnonzero(strata == stratum) for stratum in range(strata.max() + 1)]

    def subsample(self, share: float, rng: np.random.Generator) -> Ints:
        """Return the rows of this share of each stratum's subjects."""
        chosen = np.zeros(self.n_subjects, bool)
        for stratum in self._strata:
            chosen[rng.permutation(stratum)[: int(np.ceil(share * len(stratum)))]] = True
        return np.flatnonzero(chosen[self.subjects])

    def folds(self, count: int, rng: np.random.Generator) -> list[Ints]:
        """Return the rows held out in each fold."""
        smallest = self.subjects_per_group.min()
        if smallest < count:
            raise InputError(
                f"Cross-validation needs {count} samples or subjects in each group, and one has "
                f"{smallest}. Use another criterion."
            )
        dealt = np.concatenate([rng.permutation(stratum) for stratum in self._strata])
        fold = np.argsort(dealt) % count
        return [np.flatnonzero(fold[self.subjects] == index) for index in range(count)]


def _encode(labels: Any, n_samples: int, name: str) -> tuple[Ints, NDArray[Any]]:
    values = np.asarray(labels)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.shape != (n_samples,):
        raise InputError(
            f"{name} has shape {values.shape}, but there are {n_samples} samples. Give one label "
            "for each."
        )
    codes, classes = pd.factorize(values)
    if (codes < 0).any():
        raise InputError(
            f"{name} is missing for sample {np.argmin(codes) + 1}. Label that sample, or drop it."
        )
    return codes, np.asarray(classes)
