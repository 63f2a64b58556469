"""Hidden factors that move many variables at once, fitted together with the tested network.

The covariance is Θ⁻¹ + BBᵀ. Given Θ, the likeliest B lies along the leading eigenvectors of SΘ.
Shrinking the rows along those, to the variance that Θ gives them, leaves the covariance S − BBᵀ.
The usual tests on these rows give the next graph, and so the next Θ.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import comb
from typing import Literal

import numpy as np
from scipy import sparse, special

from blockggm.errors import InputError, counted
from blockggm.inference.likelihood import refitted_precision
from blockggm.inference.network import tested_network
from blockggm.inference.prior import Prior
from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.spectra import Excess, any_axes, leading_excess
from blockggm.samples.covariance import Moments
from blockggm.samples.sample import Sample
from blockggm.samples.sparse_scores import SparseScores

_MOST_AUTOMATIC = 20
_SPARE_AXES, _DEPTH = 2, 4
_MOST_ROUNDS, _REFITS = 12, 3
_ROUGH_GAP = 1e-5
# The rounds end once they change no more than this share of the edges.
_SETTLED = 0.02
# Sparse networks alone seldom give a component that passes both of these.
_ABOVE_CHANCE, _DOMINANT_SHARE = 3.0, 0.04
_VARIABLES_PER_FACTOR, _MOST_DOMINANT = 12, 5


@dataclass(frozen=True)
class FactorFit:
    """`rest` is the sample without the `hidden` factors, and `precision` its Θ on `pairs`."""

    hidden: Excess
    rest: Sample
    pairs: Ints
    precision: sparse.csr_array

    @property
    def count(self) -> int:
        return len(self.hidden.ratios)


def most_factors(sample: Sample) -> int:
    """With more, a sparse matrix and one of low rank could stand in for each other."""
    return min(sample.n_variables, int(sample.effective_sizes.sum())) // 4


def require_room(sample: Sample, count: int) -> None:
    if count > (most := most_factors(sample)):
        raise InputError(
            f"{sample.n_variables:,} variables and {sample.n_samples:,} samples can tell at most "
            f"{counted(most, 'hidden factor')} from a network. Lower `n_factors`."
        )


def fitted_factors(
    sample: Sample, count: int | Literal["auto"], prior: Prior, fdr: float
) -> FactorFit:
    """With "auto", start from all that could be factors, and drop the weakest while EBIC falls."""
    variances, none = sample.diagonal_blocks().ravel(), np.zeros((0, 2), int)
    most = min(most_factors(sample), _MOST_AUTOMATIC) if count == "auto" else count
    least_gain = _cost(sample, sample.n_variables) if count == "auto" else 0.0
    lone = sparse.csr_array(sparse.diags_array(1 / variances))
    fit = FactorFit(_excess(sample, lone, np.zeros((len(variances), 0)), most), sample, none, lone)
    fit = _alternated(sample, _refitted(sample, fit, least_gain), least_gain, prior, fdr)
    while count == "auto" and fit.count:
        start = _refitted(sample, replace(fit, hidden=fit.hidden.of(slice(-1))), least_gain)
        fewer = _alternated(sample, start, least_gain, prior, fdr)
        if _ebic(sample, fewer) > _ebic(sample, fit):
            break
        fit = fewer
    return fit


def _alternated(
    sample: Sample, fit: FactorFit, least_gain: float, prior: Prior, fdr: float
) -> FactorFit:
    for _ in range(_MOST_ROUNDS):
        before, pairs = fit, tested_network(fit.rest, prior, fdr).edges.pairs
        fit = _refitted(sample, replace(fit, pairs=pairs), least_gain)
        old, new = (own @ [sample.n_variables, 1] for own in (before.pairs, pairs))
        n_changed = len(np.setxor1d(old, new))
        is_still = n_changed <= _SETTLED * len(pairs) and fit.count == before.count
        if is_still or not before.count:
            break
    return fit


def _refitted(sample: Sample, fit: FactorFit, least_gain: float) -> FactorFit:
    """Raise the likelihood on the same graph, by turns in Θ and in B."""
    hidden, rest = fit.hidden, fit.rest
    for _ in range(_REFITS if fit.count else 1):
        rest = deflated(sample, hidden)
        precision = refitted_precision(rest, fit.pairs, _ROUGH_GAP).estimate
        hidden = _excess(sample, precision, hidden.axes, len(hidden.ratios))
        hidden = hidden.of(hidden.gains > least_gain)
    return FactorFit(hidden, deflated(sample, hidden), fit.pairs, precision)


def _ebic(sample: Sample, fit: FactorFit) -> float:
    """Return the extended BIC for each sample, in which an edge also pays for its place."""
    from scipy.sparse.linalg import splu

    pivots = splu(sparse.csc_array(fit.precision), "MMD_AT_PLUS_A", 0).U.diagonal()
    loss = _trace(fit.rest, fit.precision) - np.log(np.abs(pivots)).sum()
    loss += np.log(fit.hidden.ratios).sum()
    p, n_edges = sample.n_variables, len(fit.pairs)
    log_graphs = -np.log1p(comb(p, 2)) - special.betaln(comb(p, 2) - n_edges + 1, n_edges + 1)
    loss += 2 * log_graphs / sample.effective_sizes.sum()
    return float(loss + _cost(sample, n_edges + fit.count * p))


def _trace(sample: Sample, precision: sparse.csr_array) -> float:
    if (factor := sample.factor) is None:
        return float((precision * sample.covariance).sum())
    return float(np.vdot(precision @ factor.T, factor.T))


def _cost(sample: Sample, n_parameters: int) -> float:
    n = sample.effective_sizes.sum()
    return float(n_parameters * np.log(n) / n)


def _excess(sample: Sample, precision: sparse.csr_array, axes: Floats, count: int) -> Excess:
    start = any_axes(len(axes), count + _SPARE_AXES)
    start[:, : axes.shape[1]] = axes
    return leading_excess(_times_covariance(sample), precision, start, _DEPTH).of(slice(count))


def _times_covariance(sample: Sample) -> Callable[[Floats], Floats]:
    factor = sample.factor
    return sample.covariance.__matmul__ if factor is None else lambda x: factor.T @ (factor @ x)


def dominant_components(sample: Sample) -> Floats:
    """Return the shares of the variance in the few components that stand far above the rest."""
    p, variances = sample.n_variables, sample.diagonal_blocks().ravel()
    if not (most := min(p // _VARIABLES_PER_FACTOR, _MOST_DOMINANT)):
        return np.zeros(0)
    lone = sparse.csr_array(sparse.diags_array(1 / variances))
    ratios = _excess(sample, lone, np.zeros((p, 0)), most).ratios
    # Marchenko and Pastur's edge: the largest eigenvalue among independent variables.
    chance = (1 + np.sqrt(p / sample.effective_sizes.sum())) ** 2
    return ratios[ratios > max(_ABOVE_CHANCE * chance, _DOMINANT_SHARE * p)] / p


def loss_of_factors(precision: sparse.csr_array, loadings: Floats, sample: Sample) -> float:
    """Return what these factors add to tr(SΘ) − log det Θ, by Woodbury's identity."""
    filters = precision @ loadings
    inner = np.eye(loadings.shape[1]) + loadings.T @ filters
    explained = np.linalg.solve(inner, filters.T @ _times_covariance(sample)(filters))
    return float(np.linalg.slogdet(inner)[1] - np.trace(explained))


def without_each_groups_factors(sample: Sample, fits: list[FactorFit]) -> Sample:
    if sample.n_groups == 1:
        return fits[0].rest
    scores, rests = sample.rows, [fit.rest.rows for fit in fits]
    values, omitted = np.empty_like(scores.values), [rest.imputation_covariance for rest in rests]
    for group, rest in enumerate(rests):
        values[scores.design.groups == group] = rest.values
    known = [own for own in omitted if own is not None]
    return replace(
        scores,
        values=values,
        imputation_covariance=np.concatenate(known) if known else None,
        spare_share=min(rest.spare_share for rest in rests),
    )


def deflated(sample: Sample, hidden: Excess) -> Sample:
    """Return the sample of one group, with the variance of these factors taken out."""
    if not len(hidden.ratios):
        return sample
    pulls = (hidden.axes * (1 - np.maximum(hidden.ratios, 1) ** -0.5)).T
    # Each factor takes a sample's worth, and a share of what each end of a pair could show.
    spare = (1 - len(pulls) / sample.n_samples) * (1 - len(pulls) / sample.n_variables) ** 2

    def shrunk(rows: Floats) -> Floats:
        return rows - rows @ hidden.filters @ pulls

    if isinstance(sample, Moments):
        matrix = shrunk(shrunk(sample.matrix).T)
        return Moments((matrix + matrix.T) / 2, round(spare * sample.size))
    if isinstance(sample, SparseScores):
        rest = sample.less(sample.times(hidden.filters), pulls)
        return replace(rest, spare_share=spare * sample.spare_share)
    scores = sample.rows
    omitted = scores.imputation_covariance
    return replace(
        scores,
        values=shrunk(scores.values),
        imputation_covariance=None if omitted is None else shrunk(shrunk(omitted).mT),
        spare_share=spare * scores.spare_share,
    )
