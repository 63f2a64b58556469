"""The description of each parameter and attribute, written once and filled into the docstrings."""

import re
from collections.abc import Callable
from inspect import cleandoc, signature
from textwrap import fill
from typing import TypeVar

from blockggm.references import REFERENCES

Class = TypeVar("Class", bound=type)

# Each entry is a name and its type, and then what it means. Attributes end in an underscore.
_SHARED = """
alpha : float or "auto"
    The penalty. A number gives the penalised estimate, with no tests of its edges.
n_edges : int or None
    Instead of `alpha`: find the largest penalised graph with at most so many edges.
fdr : float
    The false discovery rate of the default graph: the expected share of its edges that are false.
standardize : bool
    Scale each variable, so that its units do not matter.
band : (low, high) or None
    For recordings: use partial coherence in this band of hertz, which also finds lagged coupling.
n_resamples : int or "auto"
    The number of random halves of the subjects that measure stability. "auto" resamples only
    when neither `alpha` nor `n_edges` is given.
tol : float
    The bound on the solver's certificate, `residual_`.
random_state : int, RandomState or None
    Seeds permutations, subsamples and random starts.
n_jobs : int or None
    The number of permutations, folds or subsamples to run at once. It never changes a result.
    None follows joblib's configuration, or else uses the cores if the repeats are long enough.
verbose : bool
    Show progress bars.
criterion : {"fdr", "ebic", "bic", "aic", "cv", "stars"}
    How `alpha="auto"` chooses the graph: by the false discovery rate, an information criterion,
    cross-validation or stability selection.
penalize_diagonal : bool
    Penalise the diagonal of the precision matrix too.
penalty_weights : array or DataFrame of shape (p, p), or None
    Prior knowledge: multiplies each pair's penalty, and divides its share of the error rate. 0
    keeps a pair in and infinity keeps it out. A data frame is matched by name; what it lacks is 1.
nonparanormal : bool or "auto"
    Replace a table's values by the normal scores of their ranks. "auto" does so if a variable is
    far from normal, and neither `alpha` nor `n_edges` is given.
measurement : {"auto", "continuous", "ordinal", "counts"}
    What a table's values are. Items get latent correlations; counts and proportions are freed of
    their depth. "auto" is "continuous" with `alpha`, `n_edges` or `nonparanormal=False`.
repair : bool
    Leave out a table's wild and copied rows, its rare variables and its totals, and prewhiten rows
    that are a series. This never happens with `alpha` or `n_edges`.
n_factors : int or "auto"
    The number of hidden factors, such as unrecorded batches, that move many of a table's
    variables at once. They are fitted together with the network, and give no edges.
n_components : int or "auto"
    For curves: M, the number of functional principal components of each variable.
n_basis : int or "auto"
    For curves: L, the number of basis functions fitted to each curve.
basis : {"bspline", "fourier"}
    For curves: the kind of those functions.
graph_ : Graph
    The edges. A weight is a partial correlation or, for curves, the norm of the pair's block of
    the standardised precision matrix. By default edges have p-values, q-values and intervals.
findings_ : Result
    All that a report or a saved result is made from, with the `steps` that were applied.
alpha_ : float
    The penalty. For tested edges it is the one that is about as strict as the tests were.
converged_ : bool
    Whether the solver reached `tol`.
residual_ : float
    The certificate: the relative duality gap or, for a difference, the largest violation of the
    optimality conditions.
n_iter_ : int
    The solver's sweeps, or GRAB's rounds.
selection_ : DataFrame
    The penalties that were tried: alpha, n_edges and the criterion's score.
explanation_ : str
    What was chosen, and why.
notes_ : list of str
    What was done to the data.
n_samples_ : int
    The number of samples.
n_missing_ : int
    The number of missing values.
n_degenerate_ : int
    The number of subsamples that could not be fitted.
n_features_in_ : int
    The number of variables, p.
feature_names_in_ : array of shape (p,)
    Their names, if they have any.
"""
NETWORK = """
sparse_precision_ : sparse array of shape (pM, pM)
    The precision matrix, in the data's units: by default the maximum likelihood estimate on the
    graph. M is 1 for a table.
precision_ : array of shape (pM, pM)
    The same as a dense array, which is made when first read.
covariance_ : array of shape (pM, pM)
    Its inverse, which is computed when first read.
"""
CURVES = """
n_components_ : int
    For curves: M.
n_basis_ : int
    For curves: L.
basis_ : callable
    For curves: maps T times to the eigenfunctions, of shape (p, T, M).
"""


def documented(*entries: str, cites: str) -> Callable[[Class], Class]:
    """Add numpydoc's Parameters, Attributes and References. `entries` add to the shared ones."""
    found = re.findall(r"^(\w+) : (.*)\n((?: .*\n)+)", "".join([_SHARED, *entries]), re.M)
    described = {name: (kind, text) for name, kind, text in found}

    def fill_in(estimator: Class) -> Class:
        parameters = [
            f"{name} : {described[name][0]}, default={given.default!r}\n{described[name][1]}"
            for name, given in signature(estimator).parameters.items()
        ]
        attributes = [
            f"{name} : {kind}\n{text}"
            for name, (kind, text) in described.items()
            if name[-1] == "_"
        ]
        works = [
            fill(f".. [{number}] {REFERENCES[key]}", 96, subsequent_indent="   ") + "\n"
            for number, key in enumerate(cites.split(), 1)
        ]
        sections = {"Parameters": parameters, "Attributes": attributes, "References": works}
        filled = [f"{title}\n{'-' * len(title)}\n{''.join(own)}" for title, own in sections.items()]
        summary, *examples = re.split(r"\n(?=Examples\n)", cleandoc(estimator.__doc__ or ""))
        estimator.__doc__ = "\n".join([summary.rstrip() + "\n", *filled, *examples])
        return estimator

    return fill_in
