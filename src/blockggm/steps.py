"""What was done to reach a result, as data, and the sentence that says so."""

from collections.abc import Iterable
from dataclasses import dataclass
from string import Formatter
from typing import Any

import numpy as np

from blockggm.errors import counted, quoted
from blockggm.references import REFERENCES

# Where a step's sentence is shown.
NOTES, EXPLANATION, METHODS = "notes", "explanation", "methods"

# In a sentence, {n:#edge} is "2 edges", {names:list} quotes names, and {key:cite} is a citation.
_MODELS = {
    "graphical_lasso": "The model was the graphical lasso ({glasso:cite}).",
    "functional_graphical_lasso": (
        "The model was the functional graphical lasso ({functional:cite})."
    ),
    "grab": (
        "The model was GRAB, which learns a network together with its overlapping blocks "
        "({grab:cite})."
    ),
    "dtrace": (
        "The model was the lasso-penalised D-trace estimator of the difference between two "
        "precision matrices ({dtrace:cite})."
    ),
    "fudge": (
        "The model was FuDGE, which estimates the difference between two functional graphs "
        "directly ({fudge:cite})."
    ),
    "joint": "The model was the joint graphical lasso ({joint:cite}).",
    "coupling": "The groups had the {kind} coupling, with a penalty of {alpha:.4g}.",
    "penalty_weights": "Prior weights scaled each pair's penalty and its share of the error rate.",
    "refit": (
        "The neighbourhoods ({neighbourhoods:cite}) were selected stepwise by the same tests. A "
        "test had the larger of the Gaussian and the sandwich variance. Weights were estimated "
        "without a penalty, given the neighbours of both variables."
    ),
    "local_precision": (
        "In a connected component of more than {most:,} columns, the precision matrix averaged the "
        "neighbourhood regressions, with its diagonal raised if it was not positive definite."
    ),
    "group_tests": (
        "Each edge was compared between the groups by Cochran's Q ({cochran:cite}) on Fisher's z, "
        "at a false discovery rate of {fdr:g}. An edge counted as shared unless the groups "
        "differed and one lacked it or had the opposite sign."
    ),
    "permuted": (
        "The overall test used {count} permutations of whole subjects, within the levels of any "
        "factors, and each pair's difference in correlation."
    ),
    "flipped": "The overall test used {count} sign flips of whole subjects' residuals.",
    "joined": (
        "It combined the most extreme pair with the network-based statistic ({nbs:cite}): the mass "
        "of each connected set of pairs with p < {level:.2g}, whose p-value is family-wise."
    ),
    "gains": (
        "Each variable was scaled by its standard deviation given its neighbours, separately on "
        "each side of the comparison, so that amplitude is no change."
    ),
    "linear_model": "Each pair's connection was regressed on the design, over the subjects.",
    "connectomes": (
        "Each recording gave its partial correlations from a ridge-regularised inverse. The "
        "ridges were set by the recordings' effective lengths to equal one of {ridge:.2g} without "
        "noise ({ridge_equivalence:cite})."
    ),
    "overlap": "The comparison was balanced for {names:list} by overlap weights ({overlap:cite}).",
    "trait_means": "The means were adjusted for the trait by a polynomial of up to third degree.",
    "trait": "A weight is the change of a connection per unit of the trait.",
    "several_groups": "Each group was compared with the rest, and the evidence was summed.",
    "ranks": "Values were replaced by the normal scores of their ranks ({nonparanormal:cite}).",
    "standardized": "Variables were standardised.",
    "unstandardized": "Variables were not standardised.",
    "stability": (
        "An edge's stability is the share of {count} random halves of the data in which it was "
        "found again ({stability:cite})."
    ),
}
_TABLES = {
    "wild_rows": (
        "{count:#sample} lay several times as far out as any other, and went unused: number "
        "{rows:numbers}."
    ),
    "copies": "{count:#sample} repeated another exactly, beyond chance, and went unused.",
    "rare": (
        "{count:#variable} had one value in nearly every sample, too little variation to show an "
        "edge, and went unused: {names:list}."
    ),
    "totals": (
        "{count:#variable} followed exactly from others, as a total does, and went unused: "
        "{names:list}."
    ),
    "not_normal": (
        "Ranks were used, because the Shapiro–Francia test found {count:#variable} far from "
        "normal: {names:list}."
    ),
    "items": "The values were taken as ordered categories, and replaced by their normal scores.",
    "counts": (
        "The values were taken as counts or proportions. They were replaced by their logarithms, "
        "less what each sample's depth explains."
    ),
    "latent": (
        "The correlations were those of the continuous values behind the observed ones, in a "
        "Gaussian copula."
    ),
    "partly_latent": (
        "The correlations were moved {share:.0%} of the way to those of the continuous values "
        "behind the observed ones, as far as was needed to keep indirect edges out."
    ),
    "attenuated": (
        "Weights are those of the observed values, and so smaller than those of the continuous "
        "values behind them."
    ),
    "indirect": "An edge may be indirect, through a variable that is measured only roughly.",
    "series": (
        "Rows depended on the rows before them. Each variable was freed of its trend and "
        "prewhitened by an autoregression, which used up {count:#sample}."
    ),
    "serial_effect": "Nearby rows stayed alike, so the tests counted {effect:.2f} of them as one.",
    "row_blocks": "Nearby rows stayed alike, so the tests kept stretches of {length} together.",
    "factors": (
        "The network was fitted together with {count:#hidden factor} by maximum likelihood, and "
        "is that given the factors. They carry {share:.0%} of the variance."
    ),
    "low_rank": (
        "The precision matrix was a sparse one less one of low rank, for {count:#hidden factor} "
        "({latent:cite}). The penalty on the trace of the latter was {beta:.4g}."
    ),
    "factor_count": "The number of hidden factors was chosen by EBIC ({ebic:cite}).",
    "subjects": (
        "Small sets of rows were alike beyond chance, and were taken as repeated samples of "
        "{count:#subject}."
    ),
    "sparse": (
        "The table was kept sparse, and was not searched for wild, copied or dependent rows, or "
        "for totals."
    ),
    "drift": "Several variables drifted down the rows, so each was freed of its quadratic trend.",
}
_DATA = _TABLES | {
    "components": (
        "Curves were fitted on {n_basis} {functions} and reduced to {n_components:#component} "
        "each, which keep {explained:.0%} of the variance net of white noise."
    ),
    "covariates": "The means were adjusted for {names:list} by least squares.",
    "as_recordings": (
        "The curves are ongoing series that no few components can hold, so they were analysed as "
        "recordings."
    ),
    "recordings": (
        "Each channel of the {count:#recording} was prewhitened by an AR(1) filter and "
        "standardised. Tests allow for the serial dependence that is left, and for how subjects "
        "vary."
    ),
    "band": (
        "Connections are partial coherences from {low:g} to {high:g} Hz, by Welch's method "
        "({coherence:cite})."
    ),
    "scrubbed": "{count:,} values were missing, and left out, in recordings {numbers:list}.",
    "flat": (
        "{names:list} did not vary, or was mostly missing, in recordings {numbers:list}, and "
        "counts as missing there."
    ),
    "pieces": (
        "With one subject, {count} stretches of time were the units, so the result is of that "
        "subject alone."
    ),
    "scan_covariates": "The connections were adjusted for {names:list} by least squares.",
    "sample_gains": "The samples differ in amplitude, so each was divided by its own gain.",
    "rotation": (
        "Only covariances were given. Permutations and resamples used Gaussian samples that have "
        "exactly those ({rotation:cite})."
    ),
    "gaps": (
        "{count:,} points of the curves were missing. Each curve was fitted to the points it has, "
        "and follows its variable's usual shapes in the gaps."
    ),
    "common_times": (
        "Only times from {start:g} to {stop:g} were used: the rest were not observed in every "
        "group."
    ),
    "missing": (
        "{count:,} {what} ({share:.1%}) were missing. No sample was dropped: each was replaced by "
        "its expectation given the rest of its sample, and the covariances allow for the "
        "uncertainty, by the EM algorithm ({em:cite})."
    ),
}
_REMARKS = {
    "shared_subjects": "If rows share a subject, give `groups`.",
    "known_subjects": "If the subjects are known, give them as `groups`.",
    "no_ranks": "Ranks apply to tables, so `nonparanormal=True` was not used on these curves.",
    "dominant": (
        "Just {count:#principal component} carried {share:.0%} of the variance. If hidden factors "
        "such as batches are the cause, many edges are theirs: set `n_factors=auto`, or give "
        "the known ones as `covariates`."
    ),
    "degenerate": (
        "{count} of {total} resamples had a constant variable or no solution, and count for no "
        "stability."
    ),
    "saturated": (
        "The samples are too few to allow for more neighbours of {count:#variable}, so some edges "
        "may be indirect, and others missed. More samples, or fewer `n_components`, would help."
    ),
    "ongoing": (
        "These curves look like ongoing series, of which a few components hold little. As "
        "`Recordings` they would be used whole."
    ),
    "stars_ended": (
        "So few samples give no graph that StARS finds unstable, so it stopped where a tenth of "
        "the unconnected pairs pass the penalty by chance. Expect many false edges."
    ),
    "general_factor": (
        "One general factor runs through the variables. It is no block, and the blocks were found "
        "beside it."
    ),
    "empty_modules": "{count} of the {total} blocks asked for attracted no variable.",
}
_CHOICES = {
    "given_alpha": "The penalty alpha = {alpha:.4g} was given.",
    "given_size": (
        "The penalty alpha = {alpha:.4g} gives the largest graph with at most {most:#edge}. These "
        "are the strongest candidates; they were not tested one by one."
    ),
    "information": "The penalty alpha = {alpha:.4g} has the lowest {criterion}.",
    "ebic": "The penalty alpha = {alpha:.4g} has the lowest EBIC ({ebic:cite}).",
    "cv": (
        "The penalty alpha = {alpha:.4g} predicts held-out samples best ({n_folds}-fold "
        "cross-validation)."
    ),
    "scv": (
        "The penalty alpha = {alpha:.4g} has the least held-out loss in selective cross-validation."
    ),
    "stars": (
        "The penalty alpha = {alpha:.4g} gives the densest graph that is stable under subsampling "
        "(StARS; {stars:cite})."
    ),
    "edge_tests": (
        "Each pair was tested for conditional independence by likelihood ratios in the regressions "
        "of both variables on their neighbours; {count:#edge} passed at a false discovery rate of "
        "{fdr:g} ({bh:cite})."
    ),
    "permutation": "The networks {verdict} (permutation test, p = {p_value:.3g}).",
    "subnetworks": "The changes form {count:#significant subnetwork}.",
    "change_tests": (
        "Each pair was tested for a change, given the other changes, by its score in the "
        "unpenalised D-trace loss with a sandwich variance; {count:#edge} passed at a false "
        "discovery rate of {fdr:g}, in forward selection ({forward:cite})."
    ),
    "connectome_tests": (
        "Each pair had an F test with a sandwich variance over subjects, with and without what the "
        "ridge spreads to it from far clearer changes; {count:#edge} passed at a false discovery "
        "rate of {fdr:g} ({bh:cite})."
    ),
    "amplitudes": "The amplitude of {count:#variable} {verb}, which is no change of connection.",
    "variances": "The own covariance of {count:#variable} differs, which is no edge.",
    "n_modules": "The data supports {count:#block}.",
    "enrichment": (
        "Each set was tested for over-representation in each block by the hypergeometric test "
        "among the measured variables, with q-values over all those tests ({bh:cite})."
    ),
    "module_prior": (
        "Memberships were inferred by belief propagation, from the variables' correlations with "
        "the blocks' scores and from their edges. Pairs within blocks were favoured with a "
        "strength of {strength:.2g}, each by the evidence of the other pairs alone."
    ),
}
_ADVICE = {
    "few_edges": (
        "These samples can name only partial correlations above about {least:.2f}. To see more, "
        "raise `fdr`, or set `n_edges` for untested candidates."
    ),
    "candidates": "No edge can be named. To see the strongest candidates, set `n_edges=10`.",
    "crowded": "No more can be tested at once, and more probably differ: set `n_edges`.",
}
_SENTENCES = {
    name: (sentence, shown)
    for sentences, shown in (
        (_MODELS, [METHODS]),
        (_DATA, [NOTES, METHODS]),
        (_REMARKS, [NOTES]),
        (_CHOICES, [EXPLANATION, METHODS]),
        (_ADVICE, [EXPLANATION]),
    )
    for name, sentence in sentences.items()
}


@dataclass(frozen=True)
class Step:
    """One thing that was done. It keeps its own wording, so a saved one reads the same for ever."""

    name: str
    values: dict[str, Any]
    sentence: str
    shown: list[str]
    references: list[str]


class _Wording(Formatter):
    def format_field(self, value: Any, format_spec: str) -> Any:
        if format_spec.startswith("#"):
            return counted(value, format_spec[1:])
        if format_spec == "numbers":
            return quoted(value).replace("'", "")
        if format_spec in ("list", "cite"):
            return quoted(value) if format_spec == "list" else value.cited
        return format(value, format_spec)


def step(name: str, /, **values: Any) -> Step:
    """Record a step.

    >>> step("n_modules", count=1).sentence
    'The data supports 1 block.'
    """
    (template, shown), wording = _SENTENCES[name], _Wording()
    cited = [str(REFERENCES[key]) for key in REFERENCES if f"{{{key}:cite}}" in template]
    sentence = wording.vformat(template, (), REFERENCES | values)
    return Step(name, {key: plain(each) for key, each in values.items()}, sentence, shown, cited)


def sentences(steps: Iterable[Step], place: str) -> list[str]:
    return [each.sentence for each in steps if place in each.shown]


def plain(value: Any) -> Any:
    """Return a value that strict JSON can hold."""
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not np.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else type(value).__name__
