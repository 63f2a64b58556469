"""Whole default fits at the scale of a genome, in products XᵀX of the same table."""

import resource
from functools import partial

import numpy as np
import study
from scale import in_own_process
from scipy.linalg import blas
from timing import best_time, timed

from blockggm import GRAB, DifferentialNetwork, GraphicalLasso

N_SAMPLES = 300
_LARGEST_GRAM = 20_000


def genes(p, n_parents, rng):
    """Each gene depends on a few of the hundred before it."""
    columns = rng.normal(size=(p, N_SAMPLES))
    parents = np.arange(p)[:, None] - rng.integers(1, 101, (p, n_parents))
    for j in range(1, p):
        own = parents[j][parents[j] >= 0]
        columns[j] += 0.6 * rng.choice([-1, 1], len(own)) @ columns[own]
        columns[j] /= columns[j].std()
    return np.ascontiguousarray(columns.T)


def gram_seconds(p):
    """Time BLAS alone, on one triangle. A larger product's time is scaled, as it would not fit."""
    size = min(p, _LARGEST_GRAM)
    table = np.random.default_rng(0).standard_normal((N_SAMPLES, size), np.float32)
    out = np.ones((size, size), np.float32, order="F")
    product = partial(blas.ssyrk, 1, table.T, c=out, overwrite_c=True)
    return min(best_time(product) for _ in range(2)) * (p / size) ** 2


def default_fit(job, p, n_parents):
    rng = np.random.default_rng(7000)
    table, labels = genes(p, n_parents, rng), np.arange(N_SAMPLES) % 2
    model = {"GRAB": GRAB, "difference": DifferentialNetwork}.get(job, GraphicalLasso)()
    if job == "difference":
        table[::2, 0:400:10] += table[::2, 200:600:10]
    if job == "network, 1% missing":
        table[rng.random(table.shape) < 0.01] = np.nan
    model.fit(table[:, :2000], labels)  # compiles
    seconds = timed(lambda: model.fit(table, labels))[0]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return model.graph_.n_edges, seconds, peak


JOBS = [
    ("network", 20_000, 1),
    ("network", 20_000, 6),
    ("GRAB", 20_000, 1),
    ("difference", 20_000, 1),
    ("network", 10_000, 1),
    ("network, 1% missing", 10_000, 1),
    ("network", 100_000, 1),
]

if __name__ == "__main__":
    arguments = study.parser(__doc__)
    arguments.add_argument("--only", nargs="+", type=int, default=range(len(JOBS)), metavar="ROW")
    options, rows = arguments.parse_args(), []
    for job, p, n_parents in (JOBS[row] for row in options.only):
        p //= 10 if options.quick else 1
        n_edges, seconds, peak = in_own_process(default_fit, job, p, n_parents)
        rows.append(
            [job, p, n_edges, seconds, round(seconds / in_own_process(gram_seconds, p)), peak]
        )
    study.print_table(["Default", "Variables", "Edges", "Seconds", "Products", "GB"], rows, 2)
