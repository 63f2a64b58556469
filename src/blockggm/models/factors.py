"""What the models that allow for hidden factors share."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from blockggm.errors import InputError
from blockggm.inference.factors import (
    dominant_components,
    fitted_factors,
    require_room,
    without_each_groups_factors,
)
from blockggm.inference.prior import Prior
from blockggm.numerics.arrays import Floats
from blockggm.samples.covariance import Moments
from blockggm.samples.preparation import Preparation
from blockggm.samples.sample import Sample
from blockggm.samples.scores import Scores
from blockggm.samples.sparse_scores import SparseScores
from blockggm.steps import step


@dataclass(eq=False, repr=False, kw_only=True)
class FactorParameters:
    """The parameter of the networks of tables that can allow for hidden factors."""

    n_factors: int | Literal["auto"] = 0

    def _without_factors(
        self, sample: Sample, preparation: Preparation, prior: Prior, fdr: float, remarks: bool
    ) -> tuple[Sample, Preparation]:
        """Take each group's factors out of its rows. If none are asked for, `remarks` on any."""
        steps, none = [], np.zeros((len(preparation.scale), 0))
        is_table = isinstance(sample, Scores | SparseScores | Moments) and sample.is_signed
        if not self.n_factors:
            if remarks and is_table and len(shares := dominant_components(sample)):
                steps = [step("dominant", count=len(shares), share=shares.sum())]
            return sample, replace(
                preparation, steps=preparation.steps + steps, loadings=[none] * sample.n_groups
            )
        if not is_table:
            raise InputError("`n_factors` applies to tables. Leave it out.")
        groups = sample.by_group()
        for group in groups:
            require_room(group, 0 if self.n_factors == "auto" else self.n_factors)
        fits = [fitted_factors(group, self.n_factors, prior, fdr) for group in groups]
        loadings = [fit.hidden.loadings for fit in fits]
        explained = np.array([(own**2).sum() for own in loadings]) @ sample.group_sizes
        share = explained / (sample.diagonal_blocks().sum() * sample.n_samples)
        steps = [step("factors", count=max(fit.count for fit in fits), share=share)]
        steps += [step("factor_count")] * (self.n_factors == "auto")
        return without_each_groups_factors(sample, fits), replace(
            preparation, steps=preparation.steps + steps, loadings=loadings
        )


def loadings_in_units(loadings: Floats, preparation: Preparation) -> Floats:
    """A factor's sign is arbitrary, so its largest standardised loading is made positive."""
    if not loadings.size:
        return np.zeros((len(preparation.names) * preparation.block_size, 0))
    largest = loadings[np.abs(loadings).argmax(axis=0), np.arange(loadings.shape[1])]
    return preparation.by_variable(loadings * np.sign(largest) * preparation.scale[:, None])
