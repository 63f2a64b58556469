"""The latent graphical lasso against GGLasso's ADMM, at equal objective."""

import contextlib
import io

import numpy as np
import study
from gglasso.solver.single_admm_solver import ADMM_SGL
from tables import drawn, factors
from timing import time_at_accuracy

from blockggm.solvers import latent_graphical_lasso

ACCURACY = 1e-6
TOLERANCES = 10.0 ** np.arange(-3, -10, -1)


def cases(is_quick):
    """Yield a name, a correlation matrix, and the penalties on the edges and on the trace."""
    sizes = [(100, 1000, 0.03, 0.3), (300, 1000, 0.05, 0.8), (500, 250, 0.1, 2.5)]
    for p, n, *penalties in sizes[: 1 if is_quick else None]:
        _, x, rng = drawn("random", p, n, 0)
        yield f"Three factors, n = {n}", np.corrcoef(factors(x, rng).T), *penalties
    if not is_quick and study.REAL_DATA.exists():
        genes = np.load(study.REAL_DATA / "aml" / "train.npz")["X"]
        yield "Leukaemia genes", np.corrcoef(genes.T), 0.15, 5.0


def compared(name, S, alpha, beta):
    def ours(tol):
        return latent_graphical_lasso(S, alpha, beta, tol).estimate[:2]

    def theirs(tol):
        with contextlib.redirect_stdout(io.StringIO()):
            found, _ = ADMM_SGL(
                S, alpha, np.eye(len(S)), tol=tol, rtol=tol, max_iter=5000, latent=True, mu1=beta
            )
        return found["Theta"], found["L"]

    def is_accurate(parts):
        theta, low_rank = parts
        spectrum = np.linalg.eigvalsh(theta - low_rank)
        if spectrum[0] <= 0:
            return False
        penalty = alpha * 2 * np.abs(np.triu(theta, 1)).sum() + beta * np.trace(low_rank)
        objective = np.vdot(S, theta - low_rank) - np.log(spectrum).sum() + penalty
        return objective - best.objective <= ACCURACY * abs(best.objective)

    best = latent_graphical_lasso(S, alpha, beta, 1e-9)
    sizes = np.count_nonzero(np.triu(best.estimate.sparse, 1)), best.estimate.loadings.shape[1]
    own, peer = (time_at_accuracy(each, TOLERANCES, is_accurate) for each in (ours, theirs))
    return [name, len(S), *sizes, own, peer, f"{peer / own:.0f}×"]


if __name__ == "__main__":
    options = study.parser(__doc__).parse_args()
    study.print_table(
        ["Data", "p", "Edges", "Rank", "Seconds", "GGLasso", "Ratio"],
        (compared(*case) for case in cases(options.quick)),
    )
