"""Whole fits that cost far more than the default one on complete data, as multiples of it."""

from functools import partial

import numpy as np
import study
from scipy.signal import lfilter
from timing import timed

from blockggm import FunctionalGraphicalLasso, GraphicalLasso, JointGraphicalLasso


def chain(rng, n, p):
    return lfilter([0.866], [1, -0.5], rng.normal(size=(n, p)))


def jobs(scale):
    """Yield each job's name, the job, and the default fit of the same data."""
    rng = np.random.default_rng(0)
    whole = chain(rng, 300, 10_000 // scale)
    gappy = np.where(rng.random(whole.shape) < 0.01, np.nan, whole)
    fit = GraphicalLasso().fit
    yield f"1% missing, 300 × {whole.shape[1]:,}", partial(fit, gappy), partial(fit, whole)

    p = 1000 // scale
    few = rng.normal(size=(10, 3)) @ rng.normal(size=(3, p)) + rng.normal(size=(10, p))
    stars = GraphicalLasso(criterion="stars").fit
    yield f"StARS, 10 × {p:,}", partial(stars, few), partial(fit, few)

    groups = chain(rng, 2000, 20), np.arange(2000) % 50
    fused, usual = JointGraphicalLasso(n_edges=25, coupling="fused"), JointGraphicalLasso()
    name = "Fused, 25 edges, 50 groups of 40 × 20"
    yield name, partial(fused.fit, *groups), partial(usual.fit, *groups)

    eeg = np.load(study.REAL_DATA / "eeg" / "subjects114.npz")["X"][:, :: 2 * scale]
    validated, usual = FunctionalGraphicalLasso(criterion="cv"), FunctionalGraphicalLasso()
    name = f"Cross-validation, EEG, {eeg.shape[1]} channels"
    yield name, partial(validated.fit, eeg), partial(usual.fit, eeg)


def report_costly(quick):
    for _, *runs in jobs(5):  # Loads the compiled code.
        for run in runs:
            run()
    rows = []
    for name, job, default in jobs(5 if quick else 1):
        seconds = timed(job)[0]
        rows.append([name, f"{seconds:.1f} s", f"{seconds / timed(default)[0]:.1f}"])
    study.print_table(["Fit", "Time", "Default fits"], rows)
