"""Dempster's covariance selection: the Gaussian maximum likelihood estimate on a given graph.

Its inverse W is the completion, of largest determinant, of the covariances on the graph. Each step
maximises that over one variable's row, with successive over-relaxation.
"""

import numpy as np
from scipy import sparse

from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.compiled import add_rows, kernel
from blockggm.numerics.linalg import log_determinant
from blockggm.numerics.small import gather, gather_workspace, invert
from blockggm.solvers.solution import Solution

_MOST_SWEEPS = 2048
_MOST_RELAXATION = 1.85


def covariance_selection(
    covariance: Floats, graph: sparse.csr_array, tol: float
) -> Solution[sparse.csr_array]:
    """`graph` is symmetric, over variables. The residual is the duality gap for each score."""
    order, count = len(covariance), graph.shape[0]
    size, whole = order // count, np.ones(2 * [order // count])
    pattern = sparse.csr_array(sparse.kron(graph, whole, format="csr"))
    own = sparse.csr_array(sparse.kron(sparse.eye_array(count), whole, format="csr"))
    starts, neighbours = pattern.indptr.astype(int), pattern.indices.astype(int)
    completed, slopes = covariance.copy(), np.zeros(pattern.nnz)
    workspace = gather_workspace(np.diff(starts).max() + 1)
    conditional, gap, due = np.ones((count, 1, 1)) * np.eye(size), np.inf, tol * order
    for sweeps in range(1, _MOST_SWEEPS + 1):
        before = conditional.copy()
        # The slower the convergence proves, the more over-relaxation pays.
        relaxation = min(2 - 3 / (sweeps + 2), _MOST_RELAXATION)
        _sweep(
            completed, covariance, starts, neighbours, workspace, slopes, conditional, relaxation
        )
        # The gap is of the order of what a sweep still changes, and costs far more to find.
        change = np.abs(np.linalg.slogdet(conditional)[1] - np.linalg.slogdet(before)[1]).sum()
        if change > np.sqrt(due) and sweeps % 64:
            continue
        filters = sparse.eye_array(order) - sparse.csr_array(
            (slopes, neighbours, starts), own.shape
        )
        own.data[:] = np.linalg.inv(conditional).ravel()
        rows = own @ filters
        precision: sparse.csr_array = sparse.csr_array((rows + rows.T) / 2)
        primal = (precision * covariance).sum() - log_determinant(precision.toarray())
        gap = (primal - order - log_determinant(completed)) / order
        if gap <= tol:
            break
        due = change**2 * min(max(0.5 * tol / gap, 1e-4), 0.25)
    if not np.isfinite(gap):
        precision = sparse.csr_array(sparse.diags_array(1 / covariance.diagonal()))
    return Solution(precision, bool(gap <= tol), sweeps, max(float(gap), 0.0), float(primal))


@kernel
def _sweep(
    completed: Floats,
    covariance: Floats,
    starts: Ints,
    neighbours: Ints,
    workspace: Floats,
    slopes: Floats,
    conditional: Floats,
    relaxation: float,
) -> None:
    """Also write each score's `slopes` on its neighbours, and each variable's residual variance."""
    size, row = conditional.shape[1], np.empty(len(completed))
    for j in range(len(conditional)):
        first = j * size
        others = neighbours[starts[first] : starts[first + 1]]
        inverse = gather(workspace, completed, others)
        invert(inverse, len(others))
        for a in range(size):
            own = slopes[starts[first + a] : starts[first + a + 1]]
            for k in range(len(others)):
                own[k] = 0
                for l in range(len(others)):
                    own[k] += inverse[k, l] * covariance[first + a, others[l]]
            for i in range(len(row)):
                row[i] = 0
            add_rows(row, completed, others, own, len(others))
            for b in range(size):
                conditional[j, a, b] = covariance[first + a, first + b] - row[first + b]
                row[first + b] = covariance[first + a, first + b]
            for i in range(len(row)):
                completed[first + a, i] += relaxation * (row[i] - completed[first + a, i])
            for i in range(len(row)):
                completed[i, first + a] = completed[first + a, i]
