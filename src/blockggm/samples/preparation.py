"""How a sample relates to the user's data: the way there for new samples, and the way back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.polynomial import Polynomial
from scipy import sparse

from blockggm.data import Table
from blockggm.errors import InputError
from blockggm.numerics.arrays import Floats, Ints, score_indices
from blockggm.samples.checks import refuse_variables
from blockggm.samples.covariates import Adjustment, Covariates
from blockggm.samples.curves.bases import BasisKind
from blockggm.samples.design import Design
from blockggm.samples.gains import fitted_variances
from blockggm.samples.scores import Scores, group_means
from blockggm.samples.sparse_scores import strips
from blockggm.steps import Step, step

Matrix = TypeVar("Matrix", Floats, sparse.csr_array)
Measurement = Literal["auto", "continuous", "ordinal", "counts"]


@dataclass(frozen=True)
class Settings:
    """The estimators' parameters of the same names, and what the estimator will do.

    Only an estimator that `is_automatic` lets the data choose its own treatment.
    """

    is_automatic: bool = False
    compares: bool = False
    standardize: bool = True
    nonparanormal: bool | Literal["auto"] = "auto"
    measurement: Measurement = "auto"
    repair: bool = True
    band: tuple[float, float] | None = None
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
    gains, log_variances : arrays of shape (n_groups, pM) and (n, p)
        For a comparison: each group's amplitude relative to `scale`, and each sample's evidence.
    lone_precisions : array of shape (len(names),)
        The reciprocal variances of the variables that were left out, if any were.
    loadings : list of arrays of shape (pM, k)
        Each group's hidden factors, which the sample is without.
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
    confounders: Covariates | None = None
    lone_precisions: Floats | None = None
    trait_terms: list[Polynomial] = field(default_factory=list)
    gains: Floats | None = None
    log_variances: Floats | None = None
    loadings: list[Floats] = field(default_factory=list)
    is_signed: bool = True  # as the sample says

    @property
    def block_size(self) -> int:
        return len(self.scale) // len(self.order)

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
        centred = np.vstack(list(self.centred(data, design, covariates)))
        return Scores.completed(centred, self.block_size, design)

    def centred(self, data: Any, design: Design, covariates: Any = None) -> Iterator[Floats]:
        """Yield what `transform` returns, with the gaps left in: in strips, if it is sparse."""
        if self.to_scores is None:
            raise InputError(
                "A model of recordings or of a covariance has no scores for samples. Fit it to a "
                "table or to time-locked curves for those."
            )
        if not isinstance(data, self.kind):
            raise InputError("Scoring needs samples of the kind that the model was fitted on.")
        matrix = self._regressors(design, covariates)
        for rows, part in _parts(data):
            groups = design.groups[rows]
            values = self.to_scores(part, groups).reshape(len(groups), -1)
            if self.adjustment:
                values = self.adjustment.removed(values, matrix[rows], groups)
            centred = (values - self.means[groups]) / self.scale
            yield centred if self.gains is None else centred / self.gains[groups]

    def _regressors(self, design: Design, covariates: Any) -> Floats:
        """Return the covariates and the trait's terms, with NaN for what is not given."""
        if not self.adjustment:
            return np.zeros((len(design.groups), 0))
        matrix = np.full((len(design.groups), self.adjustment.means.shape[1]), np.nan)
        if covariates is not None and self.confounders:
            coded = Covariates.of(covariates, len(matrix), self.confounders).matrix
            matrix[:, : coded.shape[1]] = coded
        if design.trait is not None:
            terms = np.column_stack([term(design.trait) for term in self.trait_terms])
            matrix[:, -terms.shape[1] :] = terms
        return matrix


def _parts(data: Any) -> Iterator[tuple[slice, Any]]:
    if (entries := getattr(data, "sparse_values", None)) is None:
        yield slice(None), data
        return
    for rows in strips(*entries.shape):
        yield rows, Table(entries[rows], data.names)


def standardised(
    values: Floats, names: list[str], order: Ints, design: Design, settings: Settings, what: str
) -> tuple[Scores, Preparation]:
    """Centre, complete and scale values of shape (n, p) or (n, p, M). `what` names one of them."""
    flat, groups, steps = values.reshape(len(values), -1), design.groups, []
    adjustment, size = None, flat.shape[1] // len(order)
    if covariates := design.covariates:
        adjustment = Adjustment.fitted(flat, covariates, groups)
        adjusted = adjustment.removed(flat, covariates.matrix, groups)
        _refuse_explained(flat, adjusted, [names[j] for j in order], design)
        flat, confounders = adjusted, design.confounders
        steps = [step("covariates", names=confounders.names)] if confounders else []
        steps += [step("trait_means")] * design.has_trait
    means = group_means(flat, groups)
    centred, gains, log_variances = flat - means[groups], None, None
    if settings.compares:
        # Sides that balance the covariates need residuals that are equally large on both.
        centred /= np.sqrt(design.spare_shares)[:, None]
        variances, log_variances = fitted_variances(centred, design, size)
        if settings.standardize:
            relative = np.sqrt(variances / np.exp(np.log(variances).mean(axis=0))).repeat(size, 1)
            centred, gains = centred / relative, group_means(relative, groups)
            centred -= group_means(centred, groups)[groups]
    scores = Scores.completed(centred, size, design, may_be_wide=not settings.compares)
    scores = replace(scores, spare_share=1 - design.n_adjusted / len(flat))
    if not scores.is_complete:
        offsets = group_means(scores.values, groups)
        scores, means = replace(scores, values=scores.values - offsets[groups]), means + offsets
        missing = np.isnan(flat[:, ::size])
        steps.append(step("missing", count=missing.sum(), what=what, share=missing.mean()))
    scale = np.ones(flat.shape[1])
    if settings.standardize:
        scale = np.repeat(np.sqrt(np.einsum("paa->p", scores.diagonal_blocks()) / size), size)
        scores = scores.scaled(1 / scale)
    return scores, Preparation(
        names,
        order,
        scale,
        means,
        steps,
        adjustment=adjustment,
        confounders=design.confounders and design.confounders.take(groups[:0]),
        trait_terms=design.trait_terms,
        gains=gains,
        log_variances=log_variances,
    )


def _refuse_explained(values: Floats, adjusted: Floats, names: list[str], design: Design) -> None:
    for group in range(design.n_groups):
        before, after = (
            np.nanvar(own[design.groups == group], axis=0).reshape(len(names), -1).sum(axis=1)
            for own in (values, adjusted)
        )
        fault = f"determined by the covariates{design.describe(group)}"
        refuse_variables(after < 1e-16 * before, names, fault)
