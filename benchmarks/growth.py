"""How the time of everything else grows when its input is ten times as large."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import study
from timing import best_time

import blockggm
from blockggm.data import read_dataset


def chain(n, p):
    values = np.random.default_rng(0).normal(size=(n, p))
    for j in range(1, p):
        values[:, j] += 0.6 * values[:, j - 1] * (j % 10 > 0)
    return values


def with_gaps(values):
    return np.where(np.random.default_rng(1).random(values.shape) < 0.1, np.nan, values)


def fitting(model, values):
    return partial(model.fit, values, np.arange(len(values)) % 2)


def smoothing(n, p, folder):
    curves = np.random.default_rng(0).normal(size=(n, p, 100)).cumsum(axis=2)
    return fitting(blockggm.FuDGE(1e6, n_components=3), with_gaps(curves))


def missing_values(n, p, folder):
    return fitting(blockggm.GraphicalLasso(1.0), with_gaps(chain(n, p)))


def selection(n, p, folder):
    return fitting(blockggm.GraphicalLasso(n_resamples=0), chain(n, p))


def permutations(n, p, folder):
    return fitting(blockggm.DifferentialNetwork(1e6, n_permutations=199), chain(n, p))


def stability(n, p, folder):
    return fitting(blockggm.GraphicalLasso(0.3, n_resamples=20), chain(n, p))


def adjusted_difference(n, p, folder):
    values, sites = chain(n, p), {"site": np.arange(n) % 3}
    values[::2, 5] += values[::2, 0]
    return partial(fitting(blockggm.DifferentialNetwork(), values), covariates=sites)


def difference_of_recordings(n, p, folder):
    series = np.split(chain(20 * n, p), n // 10)
    for own in series[::2]:
        own[:, 5] += own[:, 0]
    return partial(
        blockggm.DifferentialNetwork().fit, blockggm.Recordings(series), np.arange(n // 10) % 2
    )


def counts(n, p, folder):
    rng = np.random.default_rng(2)
    rates = np.exp(3 + chain(n, p) / 2 + rng.normal(0, 0.7, (n, 1)))
    return fitting(blockggm.GraphicalLasso(), rng.poisson(rates))


def hidden_factors(n, p, folder):
    rng = np.random.default_rng(3)
    values = chain(n, p) + rng.normal(size=(n, 2)) @ rng.normal(size=(2, p))
    return fitting(blockggm.GraphicalLasso(n_factors="auto"), values)


def command_line(n, p, folder):
    reading(n, p, folder)
    command = [sys.executable, "-m", "blockggm", "network", folder / "x.csv", "--out", folder / "o"]
    return partial(subprocess.run, command, check=True, capture_output=True)


def reading(n, p, folder):
    pd.DataFrame(chain(n, p)).add_prefix("gene").round(4).to_csv(folder / "x.csv", index=False)
    return partial(read_dataset, [folder / "x.csv"])


def figures_and_report(n, p, folder):
    model = blockggm.GRAB(0.3, n_blocks=10).fit(chain(n, p))
    return partial(blockggm.save, model, folder / "out")


def seconds(job, n, p):
    with tempfile.TemporaryDirectory() as folder:
        return best_time(job(n, p, Path(folder)))


def report_growth(quick):
    jobs = [smoothing, missing_values, selection, permutations, stability, reading]
    jobs += [adjusted_difference, difference_of_recordings, counts, hidden_factors, command_line]
    n, p = (50, 20) if quick else (200, 100)
    rows = []
    for job in [*jobs, figures_and_report]:
        seconds(job, 50, 20)  # Loads the libraries and the compiled code.
        usual, longer, wider = (seconds(job, *size) for size in ((n, p), (10 * n, p), (n, 10 * p)))
        name = job.__name__.replace("_", " ").capitalize()
        rows.append([name, f"{usual:.3f} s", f"{longer / usual:.1f}×", f"{wider / usual:.1f}×"])
    study.print_table(["Job", f"n = {n}, p = {p}", "10 times n", "10 times p"], rows)
