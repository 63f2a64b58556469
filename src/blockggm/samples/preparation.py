"""How a sample relates to the user's data: the way there for new samples, and the way back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

import numpy as np
from scipy import sparse

from blockggm.errors import InputError
from blockggm.numerics.arrays import Floats, Ints, score_indices
from blockggm.samples.checks import refuse_variables
from blockggm.samples.covariates import Adjustment, Covariates, slopes_on
from blockggm.samples.curves.bases import BasisKind
from blockggm.samples.design import Design
from blockggm.samples.scores import Scores, group_means
from blockggm.steps import Step, step

Matrix = TypeVar("Matrix", Floats, sparse.csr_array)
Measurement = Literal["auto", "continuous", "ordinal", "counts"]


@dataclass(frozen=True)
class Settings:
    """The estimators' parameters of the same names, and what the estimator will do.

    Only an estimator that `is_automatic` lets the data choose its own treatment.
    """

    is_automatic: bool = False
    permutes_rows: bool = False
    standardize: bool = True
    nonparanormal: bool | Literal["auto"] = "auto"
    measurement: Measurement = "auto"
    repair: bool = True
    n_components: int | Literal["auto"] = "auto"
    n_basis: int | Literal["auto"] = "auto"
    basis: BasisKind = "bspline"

    @property
    def repairs(self) -> bool:
        return self.is_automatic and self.repair

    @property
    def chooses_ranks(self) -> bool:
        return self.is_automatic and self.nonparanormal == "auto"


@dataclass(frozen=True)
class Preparation:
    """Variables are solved in an `order` set by their values, so that the order of the user's
    columns cannot change a result. `scale` and `means` are in that order. It lacks the
    variables that were left out.

    Attributes
    ----------
    scale, means : arrays of shape (pM,) and (n_groups, pM)
    lone_precisions : array of shape (len(names),)
        The reciprocal variances of the variables that were left out, if any were.
    kind, to_scores : type, callable
        The container that new samples come in, and what turns them and their groups into scores.
    attributes, findings : dict
        The fitted attributes, and the fields of `Findings`, that only this kind of data has.
    """

    names: list[str]
    order: Ints
    scale: Floats
    means: Floats
    steps: list[Step] = field(default_factory=list)
    n_missing: int = 0
    kind: type = object
    to_scores: Callable[[Any, Ints], Floats] | None = None
    attributes: dict[str, Any] = field(default_factory=dict)
    findings: dict[str, Any] = field(default_factory=dict)
    adjustment: Adjustment | None = None
    lone_precisions: Floats | None = None

    @property
    def block_size(self) -> int:
        return len(self.scale) // len(self.order)

    @property
    def is_signed(self) -> bool:
        """Whether a connection has a sign. That of a principal component is arbitrary."""
        return "n_components" not in self.findings

    @property
    def positions(self) -> Ints:
        """Where each of the user's variables is in `order`, if none was left out."""
        return np.argsort(self.order)

    def by_variable(self, values: Floats) -> Floats:
        """Return a row for each variable in the user's order, which is 0 if it was left out."""
        restored = np.zeros((len(self.names), *values.shape[1:]), values.dtype)
        restored[self.order] = values
        return restored

    def restore(self, matrix: Matrix) -> Matrix:
        """Return a matrix over variables, or over scores, in the user's order."""
        size = matrix.shape[0] // len(self.order)
        target, shape = score_indices(self.order, size), (size * len(self.names),) * 2
        if isinstance(matrix, np.ndarray):
            restored = np.zeros(shape, matrix.dtype)
            restored[np.ix_(target, target)] = matrix
            return restored
        entries = matrix.tocoo()
        return sparse.csr_array((entries.data, (target[entries.row], target[entries.col])), shape)

    def in_units(self, precision: sparse.csr_array, is_change: bool = False) -> sparse.csr_array:
        """Return a precision matrix, or a difference of two, in the user's order and units."""
        entries = precision.tocoo()
        values = entries.data / (self.scale[entries.row] * self.scale[entries.col])
        restored = self.restore(sparse.csr_array((values, entries.coords), entries.shape))
        if is_change or self.lone_precisions is None:
            return restored
        return sparse.csr_array(restored + sparse.diags_array(self.lone_precisions))

    def log_likelihood(self, loss: float) -> float:
        """Turn tr(SΘ) − log det Θ on the scores into a mean log-likelihood in the data's units."""
        return float(-(loss + np.log(2 * np.pi * self.scale**2).sum()) / 2)

    def transform(self, data: Any, design: Design, covariates: Any = None) -> Scores:
        """Return the scores of new samples, centred and scaled as the fitted ones were.

        Without `covariates`, the samples are taken to have the fitted samples' mean ones.
        """
        if self.to_scores is None or not isinstance(data, self.kind):
            raise InputError("Scoring needs samples of the kind that the model was fitted on.")
        values = self.to_scores(data, design.groups).reshape(len(design.groups), -1)
        if self.adjustment and covariates is not None:
            coded = Covariates.of(covariates, len(values), self.adjustment.coding)
            values = values - self.adjustment.effects(coded)
        centred = (values - self.means[design.groups]) / self.scale
        return Scores.completed(centred, self.block_size, design)


def standardised(
    values: Floats, names: list[str], order: Ints, design: Design, settings: Settings, what: str
) -> tuple[Scores, Preparation]:
    """Centre, complete and scale values of shape (n, p) or (n, p, M). `what` names one of them."""
    flat, groups, steps = values.reshape(len(values), -1), design.groups, []
    adjustment = None
    if covariates := design.covariates:
        adjustment = Adjustment(
            covariates.take(groups[:0]),
            covariates.matrix.mean(axis=0),
            slopes_on(covariates.matrix, flat, groups),
        )
        adjusted = flat - adjustment.effects(covariates)
        before, after = (np.nanvar(own, axis=0).reshape(len(order), -1) for own in (flat, adjusted))
        explained = after.sum(axis=1) < 1e-16 * before.sum(axis=1)
        refuse_variables(explained, [names[j] for j in order], "determined by the covariates")
        flat, steps = adjusted, [step("covariates", names=covariates.names)]
    size, means = flat.shape[1] // len(order), group_means(flat, groups)
    scores = Scores.completed(flat - means[groups], size, design)
    scores = replace(scores, spare_share=1 - design.n_adjusted / len(flat))
    if (omitted := scores.imputation_covariance) is not None:
        offsets = group_means(scores.values, groups)
        scores, means = replace(scores, values=scores.values - offsets[groups]), means + offsets
        missing = np.isnan(flat[:, ::size])
        steps.append(step("missing", count=missing.sum(), what=what, share=missing.mean()))
    scale = np.ones(flat.shape[1])
    if settings.standardize:
        scale = np.repeat(np.sqrt(np.einsum("paa->p", scores.diagonal_blocks()) / size), size)
        omitted = None if omitted is None else omitted / np.outer(scale, scale)
        scores = replace(scores, values=scores.values / scale, imputation_covariance=omitted)
    return scores, Preparation(names, order, scale, means, steps, adjustment=adjustment)
