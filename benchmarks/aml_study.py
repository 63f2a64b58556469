"""The GRAB paper's study of 500 genes in acute myeloid leukaemia.

Prints the likelihood of the held-out patients, how well the two cohorts agree on the blocks, the
Reactome pathways that those are enriched for, and the genes that lie in several blocks.
"""

from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import study
from module_peers import PEERS, as_blocks, partitions
from scipy import stats

from blockggm import GRAB, GraphicalLasso, Table
from blockggm.evaluation import ClusterGraphicalLasso, block_f1

N_BLOCKS = 10
ALPHAS = (0.3, 0.2, 0.1)
LEVEL = 0.05
SMALLEST_PATHWAY = 5
PAPER_GENES = ("FLT3", "NPM1", "TET2", "DNMT3A")

MODELS = {
    "GRAB": GRAB(n_blocks=N_BLOCKS),
    "Graphical lasso": GraphicalLasso(),
    "Cluster graphical lasso": ClusterGraphicalLasso(n_blocks=N_BLOCKS),
}
VARIANTS = {"Defaults": {}, "n_blocks=10": {"n_blocks": 10}, "n_blocks=20": {"n_blocks": 20}}


def load(part, n_genes):
    """The two cohorts were measured on different scales, so each is standardised alone."""
    data = np.load(study.REAL_DATA / "aml" / f"{part}.npz")
    return Table(stats.zscore(data["X"][:, :n_genes].astype(float)), data["names"][:n_genes])


def held_out(alpha, method, n_genes):
    model = MODELS[method].set_params(alpha=alpha, n_resamples=0).fit(load("train", n_genes))
    return model.score(load("test", n_genes)), model.graph_.n_edges


def find_blocks(variant, part, n_genes):
    """Return each method's blocks in each of its settings. The peers aim at as many as GRAB has."""
    genes = load(part, n_genes)
    grab = GRAB(n_resamples=0, **VARIANTS[variant]).fit(genes).blocks_
    settings = partitions(genes.values, len(grab))
    peers = [[as_blocks(labels, genes.names) for labels in own] for own in settings]
    return dict(zip(["GRAB", *PEERS], [[grab], *peers], strict=True))


def enrichment(blocks, pathways):
    """Count the pathways and the blocks with a significant overlap, among annotated genes."""
    members = np.array([pathways.index.isin(block) for block in blocks], int)
    p_values = stats.hypergeom.sf(
        members @ pathways.to_numpy() - 1,
        len(pathways),
        pathways.sum().to_numpy(),
        members.sum(axis=1, keepdims=True),
    )
    significant = stats.false_discovery_control(p_values, axis=None).reshape(p_values.shape) < LEVEL
    return significant.any(axis=0).sum(), significant.any(axis=1).sum()


def load_pathways(genes):
    """Return a 0/1 table of the annotated genes by the distinct pathways large enough to test."""
    table = pd.read_csv(study.REAL_DATA / "aml" / "reactome.csv.gz")
    table = table[table.gene.isin(genes)]
    pathways = pd.crosstab(table.gene, table.id).clip(upper=1)
    return pathways.loc[:, pathways.sum() >= SMALLEST_PATHWAY].T.drop_duplicates().T


def print_blocks(runs, pathways):
    """Each peer is shown at its best setting for each figure."""
    print(f"Enrichment among {len(pathways)} annotated genes and {pathways.shape[1]} pathways\n")
    rows = []
    for variant, (first, second) in runs.items():
        counts = [f"{len(cohort['GRAB'][0])}" for cohort in (first, second)]
        figures = []
        for method in first:
            agreement = max(map(block_f1, first[method], second[method]))
            enriched = np.max([enrichment(blocks, pathways) for blocks in first[method]], axis=0)
            figures.append([f"{agreement:.2f}", *map(str, enriched)])
        rows.append([variant, ", ".join(counts), *map(" / ".join, zip(*figures, strict=True))])
    print(f"Each cell is {' / '.join(['GRAB', *PEERS])}\n")
    header = ["GRAB's settings", "Blocks", "Agreement", "Enriched pathways", "Enriched blocks"]
    study.print_table(header, rows)


def print_shared_genes(runs):
    rows = []
    for variant, (first, _) in runs.items():
        counts = Counter(gene for block in first["GRAB"][0] for gene in block)
        several = sum(count > 1 for count in counts.values())
        rows.append([variant, len(counts), several, *(counts[gene] for gene in PAPER_GENES)])
    print("Genes in blocks, and the number of blocks of those that the paper names\n")
    study.print_table(["GRAB's settings", "In any", "In several", *PAPER_GENES], rows)


def main():
    options = study.parser(__doc__).parse_args()
    if not study.REAL_DATA.is_dir():
        raise SystemExit("The AML data is not in ../shared/data/aml.")
    cache = study.start(options, "aml_study")
    n_genes = 120 if options.quick else 500

    def run(function, firsts, seconds):
        cases = product(firsts, seconds, [n_genes])
        results = iter(study.run(function, cases, cache, options.jobs))
        return {first: [next(results) for _ in seconds] for first in firsts}

    print("Mean log-likelihood of a held-out patient (edges)\n")
    rows = [
        [str(alpha), *(f"{score:.1f} ({n_edges:,})" for score, n_edges in fits)]
        for alpha, fits in run(held_out, ["auto", *ALPHAS], MODELS).items()
    ]
    study.print_table(["alpha", *MODELS], rows)
    runs = run(find_blocks, VARIANTS, ["train", "test"])
    print_blocks(runs, load_pathways(load("train", n_genes).names))
    print_shared_genes(runs)


if __name__ == "__main__":
    main()
