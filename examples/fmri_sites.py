"""From resting fMRI scans to a report: which connections differ between two scanning sites?

    python examples/fmri_sites.py adhd200.npz REPORT_FOLDER brain.png

The file holds scans of the ADHD-200 Consortium, preprocessed by the Neuro Bureau: `series`, which
`lengths` splits, the regions' `names` and `xyz`, and each scan's `site` and `age`.
"""

import sys

import numpy as np

from blockggm import DifferentialNetwork, Recordings, save
from blockggm.report import plot_network

file, folder, picture = sys.argv[1:]
data = dict(np.load(file))
series = np.split(data["series"].astype(np.float32), np.cumsum(data["lengths"])[:-1])
chosen = np.flatnonzero(data["site"] != "NeuroIMAGE")
scans = Recordings([series[k] for k in chosen], data["names"])
sites, ages = data["site"][chosen], {"age": data["age"][chosen]}

changes = DifferentialNetwork().fit(scans, sites, covariates=ages)
shuffled = np.random.default_rng(0).permutation(sites)
control = DifferentialNetwork().fit(scans, shuffled, covariates=ages)
for name, model in (("Real", changes), ("Shuffled", control)):
    print(f"{name} labels: p = {model.p_value_}, {model.graph_.n_edges} edges")

positions = dict(zip(data["names"], data["xyz"], strict=True))
save(changes, folder, positions=positions)
plot_network(changes, positions=positions, max_edges=60).figure.savefig(picture, dpi=110)
