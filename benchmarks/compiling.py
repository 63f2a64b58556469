"""How long the first run of each model takes to compile, and that the second one does not."""

import os
import subprocess
import sys
import tempfile

import study
from timing import timed

SETUP = """
import numpy as np
from blockggm import *
curves = np.random.default_rng(0).normal(size=(120, 12, 40)).cumsum(axis=2)
curves[:, 1:] += curves[:, :-1]
table, y = curves[:, :, 9], np.arange(120) % 2
"""
FITS = [
    "GraphicalLasso().fit(table)",
    "GRAB().fit(table)",
    "FuDGE(level=1).fit(curves, y)",
    "GraphicalLasso(0.1).fit(table)",
    "FunctionalGraphicalLasso().fit(curves)",
    "JointGraphicalLasso().fit(table, y)",
]


def run(fit, cache):
    """Return the time in a new process, and whether it said that it compiled."""
    command, settings = [sys.executable, "-c", SETUP + fit], os.environ | {"NUMBA_CACHE_DIR": cache}
    seconds, done = timed(
        lambda: subprocess.run(command, env=settings, check=True, capture_output=True)
    )
    return seconds, b"Compiling" in done.stderr


def report_compiling(quick):
    rows = []
    for fit in FITS[: 1 if quick else None]:
        with tempfile.TemporaryDirectory() as cache:
            (first, said), (second, said_again) = run(fit, cache), run(fit, cache)
        assert (said, said_again) == (True, False)
        rows.append([f"`{fit}`", f"{first:.0f} s", f"{second:.1f} s"])
    study.print_table(["Program", "First run", "Later runs"], rows)
