import re
import shlex
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from blockggm import load
from blockggm.evaluation import simulate_changes


def pairs(edges):
    return set(edges["source"] + edges["target"])


def test_diff_finds_the_change_and_says_which_way_it_goes(blockggm):
    run = blockggm("diff table.csv --group arm --out out")
    edges = pd.read_csv("out/edges.csv")
    assert pairs(edges) == {"ae"}
    assert edges["weight"][0] > 0
    assert "more positively related in 'b'" in run.stdout
    assert "The networks differ between 'a' and 'b' (p = 0.005)" in run.stdout


def test_no_difference_is_said_with_its_p_value_and_a_way_on(blockggm):
    run = blockggm("diff table.csv --group arm --drop a,e")
    assert re.search(r"No significant difference .* \(p = [\d.]+\)", run.stdout)
    assert "--edges 10" in run.stdout
    assert "may be chance" in blockggm("diff table.csv --group arm --drop a,e --edges 1").stdout


def test_joint_tells_shared_edges_from_specific_ones(blockggm):
    run = blockggm("joint table.csv --group arm --coupling fused --alpha 0.2 --out out")
    edges = load("out").edges
    assert pairs(edges[edges["shared"]]) == {"bc"}
    assert pairs(edges[edges["weight in a"] == 0]) == {"ae"}
    assert "2 connections among 5 variables, of which both groups share 1." in run.stdout


def test_a_reversed_edge_is_told_and_saved_as_such(blockggm):
    table = pd.read_csv("table.csv")
    table.loc[table["arm"] == "b", "c"] *= -1
    table.to_csv("table.csv", index=False)
    run = blockggm("joint table.csv --group arm --fdr 0.01 --out out")
    edges = load("out").edges
    assert pairs(edges[edges["reversed"]]) == {"bc"}
    assert "both groups share 0; 1 is reversed." in run.stdout
    assert "Reversed: 1 edge" in run.stdout
    assert pd.read_csv("out/nodes.csv")["degree in a"].tolist() == [0, 1, 1, 0, 0]


@pytest.mark.parametrize("flags", ["", "--drop e"])
def test_penalty_weights_keep_a_pair_in_or_out(blockggm, flags):
    Path("prior.csv").write_text(
        ",d,c,b,a,e\nd,,,,,\nc,1,,,,\nb,1,Inf,,,\na,0,1,1,,\ne,1,1,1,inf,\n"
    )
    blockggm(f"network table.csv --fdr 0.001 --penalty-weights prior.csv --out out {flags}")
    assert pairs(load("out").edges) == {"ad"}


def test_the_recorded_command_gives_the_same_files(blockggm):
    line = "blocks table.csv --blocks 2 --edges 2 --no-standardize --drop d --quiet --out 'my out'"
    assert blockggm(line).stdout == ""
    result, before = load("my out"), Path("my out/summary.json").read_bytes()
    assert result.settings["standardize"] is False
    assert set(result.blocks.groupby("block")["variable"].agg(frozenset)) == {
        frozenset("ae"),
        frozenset("bc"),
    }
    assert blockggm(result.command.removeprefix("blockggm ")).exit_code == 0
    assert Path("my out/summary.json").read_bytes() == before


def test_curves_and_covariances_get_their_own_estimators(blockggm):
    study = simulate_changes(model=4, n_variables=8, n_samples=40)
    np.savez("curves.npz", X=study.curves.values, y=study.labels)
    pd.read_csv("table.csv").drop(columns="arm").corr().to_csv("matrix.csv")
    assert "FuDGE was" in blockggm("diff curves.npz --edges 2 --components 2").stdout
    pooled = blockggm("network curves.npz --edges 2 --components 2").stdout
    assert "FunctionalGraphicalLasso was" in pooled
    assert "samples were pooled" in pooled
    assert "Found 2 connections" in blockggm("network matrix.csv --covariance 600").stdout
    assert "--ranks applies to tables" in blockggm("network curves.npz --ranks").stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("network absent.csv", "does not exist"),
        ("network table.csv --edges -1", "--edges is -1"),
        ("network table.csv --edges 1 --alpha 0.1", "Give only one"),
        ("network table.csv --fdr 10", "--fdr is 10"),
        ("network table.csv --fdr 0.2 --criterion cv", "Give only one"),
        ("network table.csv --penalty-weights table.csv", "not a square matrix"),
        ("network table.csv --criterion best", "--criterion is 'best'"),
        ("network table.csv --components 2", "--components applies to curves"),
        ("network table.csv --group arm", "Use 'diff'"),
        ("network table.csv --variable arm", "both --variable and --value"),
        ("network table.csv --positions table.csv", "Add --out"),
        ("network table.csv --positions table.csv --out out", "The positions lack x or y"),
        ("network table.csv --out table.csv/out", "is not a folder"),
        ("blocks table.csv --blocks 9 --out out", "more blocks"),
        ("diff table.csv", "needs samples in groups"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(blockggm, line, cause):
    run = blockggm(line)
    assert (run.exit_code, run.stdout, run.stderr.count("\n")) == (1, "", 1)
    assert cause in run.stderr
    assert not Path("out").exists()


def test_an_unreachable_scheduler_is_named(blockggm):
    pytest.importorskip("distributed")
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        run = blockggm(f"network table.csv --scheduler {address}")
    assert run.exit_code == 1
    assert f"No Dask scheduler answers at '{address}'" in run.stderr


def test_names_do_not_drive_the_terminal(blockggm):
    pd.read_csv("table.csv").rename(columns={"b": "[red]b", "c": "c\x1b[2J"}).to_csv("odd.csv")
    shown = blockggm("network odd.csv --edges 1").stdout
    assert re.search(r"\[red\]b +c\\x1b\[2J", shown)


def test_the_demo_finds_what_it_planted(blockggm):
    shown = blockggm("demo").stdout
    assert len(re.findall("yes +yes", shown)) == 4
    assert "mean radius" in shown


def test_electrodes_with_no_position_are_mentioned(blockggm, real_data):
    eeg = shlex.quote(str(real_data / "eeg"))
    flags = f"--edges 20 --components 5 --positions {eeg}/positions.csv"
    blockggm(f"diff {eeg}/subjects114_alpha.npz {flags} --out out")
    assert load("out").graph.n_edges == 20
    assert "with no position" in Path("out/network.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("command", ["blocks", "diff --group arm", "joint --group arm"])
def test_a_result_with_no_edges_is_saved_too(blockggm, command):
    assert blockggm(f"{command} table.csv --columns a,b,d --out out").exit_code == 0
    assert load("out").edges.empty
    assert Path("out/edges.csv").read_text().startswith('"source","target","weight"')


def test_the_note_on_hidden_factors_names_a_flag_that_removes_them(blockggm):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 16)) + rng.normal(size=(300, 1))
    pd.DataFrame(values).add_prefix("g").to_csv("genes.csv", index=False)
    assert "--factors auto" in " ".join(blockggm("network genes.csv --resamples 0").stdout.split())
    blockggm("network genes.csv --resamples 0 --factors auto --out out")
    assert load("out").graph.n_edges == 0
