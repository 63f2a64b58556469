"""Newton's method on a whole small problem, for when ill-conditioning makes the sweeps crawl.

The penalty is a sum of norms ‖y‖ of linear functions of Θ. Each is smoothed to √(‖y‖² + μ²), and μ
falls towards zero. Each also keeps its own estimate of its gradient, which allows full steps near
the kinks: the primal-dual method of Chan, Golub and Mulet (1999).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.linalg import log_determinant
from blockggm.solvers.glasso.blockwise.groups import Groups
from blockggm.solvers.glasso.blockwise.penalty import FUSED, GROUP_LASSO, Penalty

# In units of each entry's own scale.
_SMOOTHINGS = 30.0 ** -np.arange(0, 9)
_MOST_STEPS = 25
_MOST_HALVINGS = 40


class Point(NamedTuple):
    """Θ, a feasible W, and the fusions' share of W − S for each two groups q > r."""

    precision: Floats
    dual: Floats
    links: Floats
    n_steps: int


def count_unknowns(groups: Groups, penalty: Penalty) -> int:
    size, n_blocks = groups.block_size, int(np.isfinite(penalty.sparsity).sum())
    return len(groups.weights) * (n_blocks * size**2 + len(penalty.sparsity) * size) // 2


def newton_points(groups: Groups, penalty: Penalty, dual: Floats) -> Iterator[Point]:
    """Yield the solutions of ever less smoothed problems. `dual` is a positive definite W."""
    problem = _Smoothed(groups, penalty)
    guesses = np.linalg.inv(dual * np.eye(dual.shape[1])), np.linalg.inv(dual)
    starts = (guess[:, problem.rows, problem.columns].ravel() for guess in guesses)
    x = min(starts, key=lambda start: problem.objective(start, 0.0))
    slopes: Floats = np.zeros(len(problem.labels))
    for smoothing in _SMOOTHINGS:
        widths = smoothing * problem.scales(x)
        for n_steps in range(1, _MOST_STEPS + 1):  # noqa: B007
            x, slopes, decrement = problem.step(x, slopes, widths)
            if decrement < 0.1 * smoothing:
                break
        yield problem.point(x, slopes, n_steps)


class _Smoothed:
    """The unknowns, x, are each group's entries on and below the diagonal that are not barred."""

    def __init__(self, groups: Groups, penalty: Penalty) -> None:
        self.covariances, self.weights = groups.covariances, np.array(groups.weights)
        n_groups, width, _ = self.covariances.shape
        variables = np.arange(width) // groups.block_size
        self.barred = np.isinf(penalty.sparsity)[np.ix_(variables, variables)]
        self.rows, self.columns = np.nonzero(np.tril(~self.barred))
        places = np.full((width, width), -1)
        places[self.rows, self.columns] = places[self.columns, self.rows] = range(len(self.rows))
        entries = np.flatnonzero(places >= 0)
        mirror = np.ones(len(entries)), (entries, places.ravel()[entries])
        one = sparse.csr_array(mirror, (width**2, len(self.rows)))
        # From x to all entries, and from those to each y.
        self.spread = sparse.csr_array(sparse.block_diag([one] * n_groups))
        self.terms, self.labels = _terms(penalty, n_groups, variables)
        self.arguments = self.terms @ self.spread
        used = np.ones(len(self.labels)), (self.labels, np.arange(len(self.labels)))
        self.summing = sparse.csr_array(used, (self.labels.max(initial=-1) + 1, len(self.labels)))

    def scales(self, x: Floats) -> Floats:
        """Return for each norm the least size that a partial correlation of 1 would give it."""
        roots = np.sqrt(np.einsum("qii->qi", self._matrices(x)))
        sizes = abs(self.terms) @ (roots[:, :, None] * roots[:, None]).ravel()
        scales = np.full(self.summing.shape[0], np.inf)
        np.minimum.at(scales, self.labels, np.where(sizes > 0, sizes, np.inf))
        return np.where(np.isinf(scales), 1, scales)

    def _matrices(self, x: Floats) -> Floats:
        return (self.spread @ x).reshape(self.covariances.shape)

    def _norms(self, y: Floats, smoothing: Floats | float = 0.0) -> Floats:
        return np.sqrt(self.summing @ y**2 + smoothing**2)

    def objective(self, x: Floats, smoothing: Floats | float) -> float:
        groups = zip(self.covariances, self._matrices(x), strict=True)
        losses = [np.vdot(S, theta) - log_determinant(theta) for S, theta in groups]
        return float(self.weights @ losses + self._norms(self.arguments @ x, smoothing).sum())

    def step(self, x: Floats, slopes: Floats, smoothing: Floats) -> tuple[Floats, Floats, float]:
        """Return the next x and gradients of the norms, and the squared Newton decrement."""
        dual, y = np.linalg.inv(self._matrices(x)), self.arguments @ x
        norms = self._norms(y, smoothing)[self.labels]
        normals = y / norms
        residuals = self.weights[:, None, None] * (self.covariances - dual)
        gradient = self.spread.T @ residuals.ravel() + self.arguments.T @ normals
        move = -_solve(self._hessian(dual, slopes, normals, norms), gradient)
        decrement, before = -float(gradient @ move), self.objective(x, smoothing)
        change = self.arguments @ move / norms
        slopes = normals + change - slopes * (self.summing @ (normals * change))[self.labels]
        slopes /= np.maximum(self._norms(slopes), 1)[self.labels]
        rounding = 1e-13 * (abs(before) + dual.shape[1])
        for share in 0.5 ** np.arange(_MOST_HALVINGS):
            gain = before - self.objective(x + share * move, smoothing)
            if gain > 1e-4 * share * decrement - rounding:
                return x + share * move, slopes, decrement
        return x, slopes, 0.0

    def _hessian(self, dual: Floats, slopes: Floats, normals: Floats, norms: Floats) -> Floats:
        """Only the upper triangle is complete."""
        arguments = sparse.diags_array(norms**-0.5) @ self.arguments
        left, right = ((self.summing * own) @ arguments for own in (slopes, normals))
        along = left.T @ right
        hessian: Floats = (arguments.T @ arguments - (along + along.T) / 2).toarray()
        count, copies = len(self.rows), np.where(self.rows == self.columns, 0.5, 1.0)
        for q, (W, weight) in enumerate(zip(dual, self.weights, strict=True)):
            own = hessian[q * count : (q + 1) * count, q * count : (q + 1) * count]
            first, second = 2 * weight * W.take(self.rows, 1) * copies, W.take(self.columns, 1)
            for a, (i, k) in enumerate(zip(self.rows, self.columns, strict=True)):
                own[a, a:] += copies[a] * (
                    first[i, a:] * second[k, a:] + first[k, a:] * second[i, a:]
                )
        return hessian

    def point(self, x: Floats, slopes: Floats, n_steps: int) -> Point:
        precision, shape = self._matrices(x), self.covariances.shape
        dual = (
            self.covariances + (self.terms.T @ slopes).reshape(shape) / self.weights[:, None, None]
        )
        dual[:, self.barred] = np.linalg.inv(precision)[:, self.barred]
        links = (slopes * abs(self.terms).max(axis=1).toarray().ravel())[dual.size :]
        return Point(precision, (dual + dual.mT) / 2, links.reshape(-1, *shape[1:]), n_steps)


def _terms(penalty: Penalty, n_groups: int, variables: Ints) -> tuple[sparse.csr_array, Ints]:
    """Return the map from all entries to the y, and the norm that each of its rows belongs to."""
    among, count = np.ix_(variables, variables), len(penalty.sparsity)
    blocks = np.arange(count**2).reshape(count, count)[among].ravel()
    sparsity = np.nan_to_num(penalty.sparsity, posinf=0)[among].ravel()
    coupling = np.where(np.eye(count), penalty.diagonal_coupling, penalty.coupling)[among].ravel()
    each = np.eye(n_groups)
    own = (count**2 * np.arange(n_groups)[:, None] + blocks).ravel()
    if penalty.kind is GROUP_LASSO:
        mixing, shared = each, np.tile(blocks, n_groups)
    else:
        mixing = np.subtract(*each[np.array(np.tril_indices(n_groups, -1))])
        within = blocks if penalty.kind == FUSED else np.arange(len(blocks))
        shared = ((within.max() + 1) * np.arange(len(mixing))[:, None] + within).ravel()
    parts = (each, sparsity), (mixing, coupling)
    terms = sparse.vstack([sparse.kron(a, sparse.diags_array(b), "csr") for a, b in parts])
    return sparse.csr_array(terms), np.concatenate([own, own.max() + 1 + shared])


def _solve(hessian: Floats, gradient: Floats) -> Floats:
    """Damp the system just as far as rounding requires."""
    diagonal = hessian.diagonal().copy()
    for damping in 100.0 ** np.arange(-8, 1):
        np.fill_diagonal(hessian, diagonal * (1 + damping))
        factor, failed = linalg.lapack.dpotrf(hessian.T, lower=True, clean=False)
        if not failed:
            return linalg.cho_solve((factor, True), gradient, check_finite=False)
    return gradient / diagonal
