"""A covariance whose samples are not available."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from blockggm.data import Covariance, Table
from blockggm.errors import InputError, quoted
from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.memory import require_memory
from blockggm.samples.checks import refuse_variables
from blockggm.samples.design import Design
from blockggm.samples.preparation import Preparation, Settings
from blockggm.samples.sample import Sample

# The share of the variance that rounding a published matrix may put outside its rank.
_ROUNDED = 0.02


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


def refuse_row_treatments(design: Design, settings: Settings) -> None:
    if design.covariates:
        raise InputError("`covariates` need the samples themselves. Pass them, not a covariance.")
    if settings.nonparanormal is True or settings.measurement in ("ordinal", "counts"):
        raise InputError(
            "Ranks, items and counts need the samples themselves. Pass them, not a covariance."
        )


def prepare_covariance(
    data: Covariance, design: Design, settings: Settings
) -> tuple[Sample, Preparation]:
    refuse_row_treatments(design, settings)
    deviations = np.sqrt(data.matrix.diagonal())
    refuse_variables(deviations == 0, data.names, "constant")
    order = np.argsort(data.matrix**2 @ deviations**-2 / deviations**2, kind="stable")
    scale = deviations[order] if settings.standardize else np.ones(len(order))
    covariance = data.matrix[np.ix_(order, order)] / np.outer(scale, scale)
    preparation = Preparation(data.names, order, scale, np.zeros((1, len(order))))
    return Moments(covariance, data.n_samples), preparation


def rows_behind(given: Any, labels: Any) -> tuple[Table, NDArray[Any]] | None:
    """Turn a list or a dictionary of covariances into rows that have exactly those, with labels.

    Given their covariance, Gaussian rows are a uniformly random rotation of any others that have
    it. So these rows can be permuted and resampled in place of the real ones.
    """
    if isinstance(given, Mapping):
        given, labels = list(given.values()), list(given) if labels is None else labels
    if not isinstance(given, list | tuple) or {type(each) for each in given} != {Covariance}:
        return None
    classes, names = np.asarray(range(len(given)) if labels is None else labels), given[0].names
    if classes.shape != (len(given),):
        raise InputError(f"Give one label for each of the {len(given)} covariances.")
    sizes, parts = [each.n_samples for each in given], []
    require_memory(
        64.0 * sum(sizes) * len(names), "Comparing these covariances", "Use fewer variables"
    )
    for number, each in enumerate(given, 1):
        if unshared := sorted(set(names) ^ set(each.names)):
            raise InputError(
                f"Only one of covariances 1 and {number} has {quoted(unshared)}. Give all the same "
                "variables."
            )
        places = pd.Index(each.names).get_indexer(names)
        refuse_variables(each.matrix.diagonal() == 0, each.names, "constant")
        parts.append(_rows_with(each.matrix[np.ix_(places, places)], each.n_samples, number))
    return Table(np.vstack(parts), names), np.repeat(classes, sizes)


def _rows_with(covariance: Floats, count: int, seed: int) -> Floats:
    deviations = np.sqrt(covariance.diagonal())
    variances, axes = np.linalg.eigh(covariance / np.outer(deviations, deviations))
    rank = min(count - 1, len(variances))
    if variances[:-rank].sum() > _ROUNDED * len(variances):
        raise InputError(
            f"Covariance {seed} has a higher rank than {count} samples can give. Check its "
            "`n_samples`."
        )
    roots = (axes * np.sqrt(variances.clip(0)) * np.where((axes**3).sum(axis=0) < 0, -1, 1))[
        :, -rank:
    ]
    noise = np.random.default_rng(seed).normal(size=(count, rank))
    rows: Floats = np.linalg.qr(noise - noise.mean(axis=0))[0] @ roots.T * deviations * count**0.5
    return rows
