"""The functional and joint graphical lasso against GGLasso's solvers, at equal objective."""

import contextlib
import io
import signal
import sys
import warnings
from dataclasses import dataclass
from functools import partial
from unittest import mock

import numpy as np
import study
from gglasso.solver import admm_solver, functional_sgl_admm
from gglasso.solver.admm_solver import ADMM_MGL
from gglasso.solver.functional_sgl_admm import ADMM_FSGL
from gglasso.solver.ppdna_solver import warmPPDNA
from scipy.sparse.csgraph import connected_components
from timing import time_at_accuracy, timed

from blockggm import FunctionalGraphicalLasso
from blockggm.solvers import graphical_lasso, joint_graphical_lasso

ACCURACY = 1e-6
TOLERANCES = 10 ** np.arange(-3, -10, -0.5)


@dataclass(frozen=True)
class Case:
    """A problem in GGLasso's terms: groups count equally, and no penalty is on the diagonal."""

    model: str
    S: np.ndarray  # one covariance for each group
    sparsity: float
    coupling: float = 0.0
    block_size: int = 1

    def norms(self, theta):
        p, size = theta.shape[1] // self.block_size, self.block_size
        return np.linalg.norm(theta.reshape(-1, p, size, p, size), axis=(2, 4)) * (1 - np.eye(p))

    def objective(self, theta):
        try:
            log_determinant = 2 * np.log(np.linalg.cholesky(theta).diagonal(0, 1, 2)).sum()
        except np.linalg.LinAlgError:
            return np.inf
        tied = np.diff(theta, axis=0) if self.model == "fused" else theta
        coupled = np.linalg.norm(self.norms(tied), axis=0).sum()
        penalty = self.sparsity * self.norms(theta).sum() + self.coupling * coupled
        return np.vdot(self.S, theta) - log_determinant + penalty

    def ours(self, tol):
        if self.model == "functional":
            return graphical_lasso(self.S[0], self.sparsity, self.block_size, tol).estimate[None]
        # Our loss is the groups' mean, and GGLasso's their sum.
        penalties = self.sparsity / len(self.S), self.coupling / len(self.S), self.model
        return joint_graphical_lasso(self.S, *penalties, tol=tol, fuse_diagonal=False).estimate

    def admm(self):
        if self.model == "functional":
            S = self.S[0]
            ADMM_FSGL(S, self.sparsity, self.block_size, np.eye(len(S)), max_iter=5000)
        else:
            ADMM_MGL(*self._arguments(), max_iter=5000)

    def ppdna(self, tol):
        return warmPPDNA(*self._arguments(), eps=tol)[0]["Theta"]

    def _arguments(self):
        start = np.array([np.eye(self.S.shape[1])] * len(self.S))
        kind = {"group": "GGL", "fused": "FGL"}[self.model]
        return self.S, self.sparsity, self.coupling, kind, start


def cases(quick):
    """Yield each model at a penalty that splits the graph, and at one that leaves it connected."""
    curves = np.load(study.REAL_DATA / "eeg/subjects114.npz")["X"]
    # With no edges allowed, a fit only prepares the scores.
    model = FunctionalGraphicalLasso(n_components=5, n_edges=0).fit(curves)
    eeg = model._new_sample(curves).covariance[None]
    tumours = np.load(study.REAL_DATA / "breast_p53.npz")
    probes, labels = tumours["X"][:, :300], tumours["y"]
    p53 = np.array([np.corrcoef(probes[labels == own], rowvar=False) for own in np.unique(labels)])
    for alpha in [2.5] if quick else [2.5, 0.5]:
        yield "EEG, p = 64, M = 5", Case("functional", eeg, alpha, block_size=5)
    for model in () if quick else ("group", "fused"):
        for alpha in (0.6, 0.25):
            yield "p53, p = 300", Case(model, p53, alpha, 0.1)


def within(seconds, solve, tol):
    """Raise TimeoutError from a solver that has already lost to its sibling."""

    def give_up(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        return solve(tol)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def admm_time(case, accurate):
    """Time ADMM up to its first accurate iterate, which no choice of tolerance could improve on."""
    module = functional_sgl_admm if case.model == "functional" else admm_solver
    residuals, checks = module.ADMM_stopping_criterion, []

    def stop_when_accurate(omega, previous, theta, *rest):
        checks.append(timed(lambda: accurate(theta.reshape(case.S.shape))))
        limit = np.inf if checks[-1][1] else -1
        return *residuals(omega, previous, theta, *rest)[:2], limit, limit

    with mock.patch.object(module, "ADMM_stopping_criterion", stop_when_accurate):
        seconds, _ = timed(case.admm)
    return seconds - sum(spent for spent, _ in checks) if checks[-1][1] else np.inf


def peer_times(case, accurate):
    """Return the time of each of GGLasso's solvers. It has only ADMM for the functional model."""
    small = Case(case.model, case.S[:, :10, :10].copy(), 0.1, case.coupling, case.block_size)
    small.admm()  # GGLasso compiles in every process, which is not timed.
    times = {"ADMM": admm_time(case, accurate)}
    if case.model != "functional":
        small.ppdna(1e-5)
        with contextlib.suppress(TimeoutError):
            ppdna = partial(within, times["ADMM"], case.ppdna)
            times["PPDNA"] = time_at_accuracy(ppdna, TOLERANCES[::2], accurate)
    return times


def compare(data, case):
    best = case.ours(1e-11)
    least, edges = case.objective(best), case.norms(best).any(axis=0)

    def accurate(theta):
        return case.objective((theta + theta.mT) / 2) <= least + ACCURACY * abs(least)

    own = time_at_accuracy(case.ours, TOLERANCES, accurate)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        times = peer_times(case, accurate)
    solver = min(times, key=times.get)
    penalties = f"{case.sparsity}, {case.coupling}" if case.coupling else str(case.sparsity)
    graph = edges.sum() // 2, connected_components(edges)[0]
    seconds = f"{1000 * own:.0f} ms", f"{times[solver]:.1f} s ({solver})"
    row = [case.model, data, penalties, *graph, *seconds, f"{times[solver] / own:.0f}×"]
    print(*row, sep=" | ", file=sys.stderr)
    return row


def report_family(quick):
    header = ["Model", "Data", "Penalties", "Edges", "Components", "blockggm", "GGLasso", "Ratio"]
    study.print_table(header, [compare(*case) for case in cases(quick)])
