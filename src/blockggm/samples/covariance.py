"""A covariance whose samples are not available."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from blockggm.data import Covariance
from blockggm.errors import InputError
from blockggm.numerics.arrays import Floats, Ints
from blockggm.samples.checks import refuse_variables
from blockggm.samples.design import Design
from blockggm.samples.preparation import Preparation, Settings
from blockggm.samples.sample import Sample


@dataclass(frozen=True)
class Moments(Sample):
    matrix: Floats
    size: int

    block_size = 1
    n_units = 0
    factor = None

    @property
    def n_variables(self) -> int:
        return len(self.matrix)

    @property
    def group_sizes(self) -> Ints:
        return np.array([self.size])

    @property
    def covariance(self) -> Floats:
        return self.matrix

    @property
    def rows(self) -> NoReturn:
        raise InputError(
            "Resampling or validating needs the samples themselves. Pass them, not a covariance."
        )

    def diagonal_blocks(self) -> Floats:
        return self.matrix.diagonal()[:, None, None]

    def by_group(self) -> list[Sample]:
        return [self]

    def subsample(self, share: float, rng: np.random.Generator) -> Sample:
        return self.rows

    def folds(self, count: int, rng: np.random.Generator) -> list[tuple[Sample, Sample]]:
        return self.rows


def prepare_covariance(
    data: Covariance, design: Design, settings: Settings
) -> tuple[Sample, Preparation]:
    if design.covariates:
        raise InputError("`covariates` need the samples themselves. Pass them, not a covariance.")
    if settings.nonparanormal is True or settings.measurement in ("ordinal", "counts"):
        raise InputError(
            "Ranks, items and counts need the samples themselves. Pass them, not a covariance."
        )
    deviations = np.sqrt(data.matrix.diagonal())
    refuse_variables(deviations == 0, data.names, "constant")
    order = np.argsort(data.matrix**2 @ deviations**-2 / deviations**2, kind="stable")
    scale = deviations[order] if settings.standardize else np.ones(len(order))
    covariance = data.matrix[np.ix_(order, order)] / np.outer(scale, scale)
    preparation = Preparation(data.names, order, scale, np.zeros((1, len(order))))
    return Moments(covariance, data.n_samples), preparation
