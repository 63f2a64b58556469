"""Two examples that need no file or network."""

import pandas as pd
from sklearn.datasets import load_breast_cancer

from blockggm import GRAB, FuDGE, Table
from blockggm.cli.interrupts import working
from blockggm.cli.summary import print_summary, print_table, say
from blockggm.evaluation import simulate_changes
from blockggm.findings import findings_of
from blockggm.graph import Graph
from blockggm.report import wording


def run_demo() -> None:
    _changes()
    _modules()
    say("On your own data: blockggm network FILE --out DIR. See blockggm --help for more.", "bold")


def _changes() -> None:
    say("1. What changed? Two simulated groups of curves, with planted changes.\n", "bold cyan")
    with working():
        study = simulate_changes(model=4, n_variables=20, n_samples=200)
        result = findings_of(FuDGE().fit(study.curves, study.labels))
    planted = Graph(study.curves.names, study.changed).edges[["source", "target"]]
    both = pd.merge(planted.assign(planted="yes"), result.edges.assign(found="yes"), how="outer")
    say(wording.finding(result), "bold")
    say(f"{wording.data(result)} {result.explanation}")
    columns = ["source", "target", "planted", "found", "weight", "stability"]
    print_table(both.fillna({"planted": "no", "found": "no"})[columns], "edges")


def _modules() -> None:
    say("2. Which modules? Measurements of cell nuclei in real breast tumours.\n", "bold cyan")
    with working():
        tumours = load_breast_cancer()
        model = GRAB().fit(Table(tumours.data, tumours.feature_names))
    print_summary(findings_of(model))
