"""What a table's values measure, and the scale on which they are Gaussian."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from blockggm.errors import InputError
from blockggm.numerics.arrays import Floats, Ints, Mask
from blockggm.samples.preparation import Settings
from blockggm.samples.tables.counts import (
    LogRatios,
    has_depth,
    is_closed,
    looks_counted,
    looks_divided,
)
from blockggm.samples.tables.latent import MOST_VARIABLES, hermite_coefficients, uncorrected
from blockggm.samples.tables.marginals import Marginals
from blockggm.samples.tables.repairs import Part, members
from blockggm.steps import Step, step

# A floor or a ceiling that holds this share of the samples makes a variable as coarse as an item.
_CROWDED = 0.2
# Undoing more attenuation than this would leave the tests no power.
_LEAST_RELIABILITY = 0.2

Transform = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Scale:
    """Each group's transforms, in the order in which they apply."""

    stages: list[Sequence[Transform]] = field(default_factory=list)

    def __call__(self, values: Floats, groups: Ints) -> Floats:
        for transforms in self.stages:
            values = values.copy()
            for group in np.unique(groups):
                values[groups == group] = transforms[group](values[groups == group])
        return values


@dataclass(frozen=True)
class Measured:
    """The values on their `scale`. If they are coarse, `coefficients` tie them to latent ones."""

    values: Floats
    scale: Scale = field(default_factory=Scale)
    steps: list[Step] = field(default_factory=list)
    coefficients: list[Floats] | None = None


def measurement_of(part: Part, settings: Settings) -> str:
    if settings.measurement != "auto":
        return settings.measurement
    if not settings.is_automatic or settings.nonparanormal is False:
        return "continuous"
    values, marginals = part.values, part.marginals
    if is_closed(values, marginals) or looks_divided(values, marginals):
        return "counts"
    if looks_counted(values, marginals):
        if any(has_depth(values[rows]) for rows in members(part.design)):
            return "counts"
        return "continuous"
    return "ordinal" if _coarse(marginals).sum() > max(values.shape[1] / 10, 1) else "continuous"


def as_ranks(part: Part, why: list[Step]) -> Measured:
    scale = Scale([[own.normal_scores for own in part.marginals]])
    return Measured(scale(part.values, part.design.groups), scale, [*why, step("ranks")])


def as_items(part: Part) -> Measured:
    ranked, rows = as_ranks(part, []), members(part.design)
    # Ties shrink the scores, and by more in a group that is nearer the floor.
    spreads = [np.nanstd(ranked.values[own], axis=0) for own in rows]
    scale = Scale([*ranked.scale.stages, [own.__rtruediv__ for own in spreads]])
    values = ranked.values / np.array(spreads)[part.design.groups]
    if values.shape[1] > MOST_VARIABLES:
        return Measured(values, scale, [step("items"), *uncorrected()])
    return Measured(
        values, scale, [step("items")], [hermite_coefficients(values[own]) for own in rows]
    )


def as_counts(part: Part, settings: Settings) -> Measured:
    if (least := min(own.quantile(0).min() for own in part.marginals)) < 0:
        raise InputError(
            f"The table holds {least:g}, so it is not of counts or proportions. Pass the values "
            "before any logarithm or centring, or set `measurement=continuous`."
        )
    rows = members(part.design)
    ratios = [LogRatios.fitted(part.values[own]) for own in rows]
    scale = Scale([ratios])
    values = scale(part.values, part.design.groups)
    coefficients = [
        np.sqrt((1 - own.noise / np.nanvar(values[group], axis=0)).clip(_LEAST_RELIABILITY))[None]
        for own, group in zip(ratios, rows, strict=True)
    ]
    steps = [step("counts")]
    if settings.nonparanormal is True:
        ranked = as_ranks(Part(values, part.design, part.variables), steps)
        values, scale, steps = ranked.values, Scale([ratios, *ranked.scale.stages]), ranked.steps
    return Measured(values, scale, steps, coefficients)


def _coarse(marginals: list[Marginals]) -> Mask:
    crowded = [own.n_commonest > np.maximum(_CROWDED * own.counts, 4) for own in marginals]
    coarse: Mask = np.any([own.has_few_levels for own in marginals] + crowded, axis=0)
    return coarse
