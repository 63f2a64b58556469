"""The default edge tests beside the criteria that choose a penalty."""

import numpy as np
import study

from blockggm import GraphicalLasso
from blockggm.evaluation import count_edges, simulate_modules
from blockggm.evaluation.changes import draw_gaussian

# The rules were designed on seeds below 200.
FIRST_SEED = 5000
CRITERIA = ["fdr", "ebic", "bic", "cv", "stars"]


def found_network(shape, n, criterion, seed):
    rng, p = np.random.default_rng(seed), 100
    links = {
        "random": np.triu(rng.random((p, p)) < 3 / p, 1),
        "band": np.eye(p, k=1) + np.eye(p, k=2) / 2,
        "hubs": np.triu(np.arange(p)[:, None] == np.arange(p) // 10 * 10, 1),
        "modules": np.triu(simulate_modules("chain", 8, p, seed=seed).edges) * -1.0,
        "none": np.zeros((p, p)),
    }[shape] * 0.3
    links = links + links.T
    precision = links + (0.2 - np.linalg.eigvalsh(links)[0]) * np.eye(p)
    model = GraphicalLasso(criterion=criterion, n_resamples=0).fit(draw_gaussian(precision, n, rng))
    return summarised(model.graph_, links != 0)


def summarised(graph, truth):
    counts = count_edges(graph, truth)
    return counts.f1, counts.false, graph.n_edges


def f1_and_false_share(results):
    f1, false, reported = np.reshape(results, (-1, 3)).mean(axis=0)
    return f1, false / max(reported, 1e-9)


def report_criteria(repeat):
    rows = []
    for shape in ("random", "band", "hubs", "modules", "none"):
        for n in (100, 1000):
            results = [repeat(found_network, 3, shape, n, criterion) for criterion in CRITERIA]
            cells = [
                f"{result[:, 2].mean():.1f} edges"
                if shape == "none"
                else "{:.2f} ({:.0%})".format(*f1_and_false_share(result))
                for result in results
            ]
            rows.append([shape, n, *cells])
    study.print_table(["Graph", "n", *CRITERIA], rows)


if __name__ == "__main__":
    study.main(__doc__, "criteria", FIRST_SEED, [report_criteria])
