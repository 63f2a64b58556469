"""From the raw files of the UCI EEG Database (Henri Begleiter) to a graph on the scalp.

    python examples/eeg_changes.py TRIALS_FOLDER POSITIONS.csv scalp.png

The folder holds files such as co2a0000364.rd.000.gz. The positions are channel, x and y.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal

from blockggm import Curves, FuDGE
from blockggm.report import plot_network

RATE = 256
GROUPS = {"a": "alcoholic", "c": "control"}


def read_trial(path):
    """Return the voltages, with a row per channel and a column per time."""
    rows = pd.read_csv(path, sep=r"\s+", comment="#", names=["trial", "channel", "time", "volts"])
    return rows.pivot(index="channel", columns="time", values="volts").drop(["X", "Y", "nd"])


folder, positions, picture = sys.argv[1:]
paths = sorted(Path(folder).rglob("co*.rd.*"))
trials = [read_trial(path) for path in paths]
labels = [GROUPS[path.name[3]] for path in paths]

alpha_band = signal.butter(4, [8, 12.5], "bandpass", fs=RATE, output="sos")
curves = Curves(signal.sosfiltfilt(alpha_band, trials), trials[0].index, np.arange(RATE) / RATE)

# These are untested candidates: shuffled labels give as many. To test them, drop n_edges and pass
# each trial's subject as `groups`, which takes several subjects in each group.
changes = FuDGE(n_edges=12).fit(curves, labels)
print(changes.graph_.edges)
plot_network(changes, positions=positions).figure.savefig(picture)
