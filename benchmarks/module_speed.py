"""GRAB's whole default fit: beside the default network at 20,000 genes, and glassoFast on p53.

Each fit runs as one job. At 20,000 genes, times are processor seconds.
"""

import resource
import time

import numpy as np
import study
from glasso_peers import glassofast, real_table
from timing import best_time

from blockggm import GRAB, GraphicalLasso
from blockggm.evaluation import block_f1, simulate_factors


def cost(estimator, table):
    start = time.process_time()
    model = estimator(n_jobs=1).fit(table)
    return time.process_time() - start, model


def main():
    quick = study.parser(__doc__).parse_args().quick
    GRAB().fit(simulate_factors(10, 1600, 100)[0])  # compiles the kernels
    genes = real_table("breast_p53.npz")
    S = np.corrcoef(genes, rowvar=False)
    peer = glassofast(S, 0.3 * (1 - np.eye(len(S))), 1e300, "default")[1]
    seconds = best_time(lambda: GRAB(n_jobs=1).fit(genes))
    header = ["GRAB on p53, s", "glassoFast solves"]
    study.print_table(header, [[seconds, seconds / peer]], 1)

    table, blocks = simulate_factors(*((20, 2000) if quick else (100, 20_000)), 300, 0, 0.2, 1000)
    network, (seconds, model) = cost(GraphicalLasso, table)[0], cost(GRAB, table)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    row = [seconds, seconds / network, peak, len(model.blocks_), block_f1(model.blocks_, blocks)]
    study.print_table(["GRAB, s", "Default networks", "Peak, GB", "Blocks", "Block F1"], [row], 2)


if __name__ == "__main__":
    main()
