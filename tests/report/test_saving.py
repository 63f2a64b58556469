import json
import os
import shutil
import stat
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from blockggm import Graph, InputError, JointGraphicalLasso, load, save
from blockggm.report.folder import digest, replace_files
from blockggm.report.methods import describe


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def folder(saved, tmp_path):
    return Path(shutil.copytree(saved, tmp_path / "result"))


def test_a_result_loads_back_exactly(awkward, saved):
    result = load(saved)
    assert result.steps == awkward.findings_.steps
    assert result.graph.names == awkward.graph_.names
    pd.testing.assert_frame_equal(result.edges, awkward.graph_.edges, check_exact=True)
    pd.testing.assert_frame_equal(result.blocks, awkward.block_strengths_, check_exact=True)
    assert np.array_equal(result.matrices[0].toarray(), awkward.precision_)


def test_every_column_of_every_graph_loads_back(tmp_path):
    values = np.random.default_rng(0).normal(size=(400, 5)).cumsum(axis=1)
    values[200:, 0] *= -1
    fitted = JointGraphicalLasso(n_resamples=3).fit(values, np.repeat(["a/b", "c"], 200)).findings_
    save(fitted, tmp_path)
    loaded = load(tmp_path)
    assert loaded.edges["reversed"].sum() == 1
    written = nx.to_pandas_edgelist(nx.read_graphml(tmp_path / "graph.graphml"))
    written = written.sort_values("weight", key=abs, ascending=False, ignore_index=True)
    pd.testing.assert_frame_equal(written, loaded.edges, check_like=True, check_exact=True)
    assert {"degree_sd", "strength in c"} < set(loaded.nodes)
    for group in (None, "a/b", "c"):
        for table in ("edges", "nodes"):
            both = (getattr(each.graph_of(group), table) for each in (fitted, loaded))
            pd.testing.assert_frame_equal(*both, check_exact=True)


def test_a_result_too_large_for_a_dense_matrix_loads_back(saved, tmp_path):
    weights = sparse.diags_array(np.linspace(0.1, 0.9, 50), offsets=99_950, shape=(100_000,) * 2)
    graph, precision = Graph([f"g{j}" for j in range(100_000)], weights), sparse.csr_array(weights)
    save(replace(load(saved), graph=graph, blocks=None, matrices=[precision]), tmp_path)
    result = load(tmp_path)
    pd.testing.assert_frame_equal(result.edges, graph.edges, check_exact=True)
    assert (result.matrices[0] != precision).nnz == 0


def test_the_stored_result_of_format_1_still_loads():
    """It is JointGraphicalLasso(n_edges=8, n_components=2) on simulate_changes(4, 8, 60)."""
    result = load(Path(__file__).with_name("format1"))
    assert (result.model, result.classes, result.n_samples) == (
        "JointGraphicalLasso",
        ["0", "1"],
        120,
    )
    assert list(result.edges) == [
        "source",
        "target",
        "weight",
        "shared",
        "weight in 0",
        "weight in 1",
    ]
    assert (result.kind, result.graph.n_edges) == ("joint", 8)
    assert result.explanation in describe(result)[0]
    assert describe(result)[1][0].startswith("Danaher")
    assert result.surface("x0", "x1", group=1).shape == (101, 101)


@pytest.mark.parametrize(("file", "column"), [("edges", "target"), ("blocks", "variable")])
def test_names_stay_text_in_csv_files(saved, file, column):
    table = pd.read_csv(saved / f"{file}.csv", dtype=str, keep_default_na=False)
    assert (
        table[column].tolist()
        == getattr(load(saved), file)[column].replace("=1+1", "'=1+1").tolist()
    )


def test_names_stay_text_in_graphml_and_figures(awkward, saved):
    graph = nx.read_graphml(saved / "graph.graphml")
    assert list(graph) == awkward.graph_.names
    assert graph.edges["007", "NA"]["weight"] == awkward.graph_.adjacency[4, 3]
    rows = awkward.block_strengths_.query("variable == 'NA'")
    assert graph.nodes["NA"]["blocks"].split() == list(map(str, rows["block"]))
    assert dict(graph.nodes(data="degree")) == dict(graph.degree)
    for figure in ("network", "matrix", "memberships"):
        assert set(graph) <= set(ElementTree.parse(saved / f"{figure}.svg").getroot().itertext())


def test_a_new_result_removes_stale_files_and_spares_the_users(saved, folder):
    (folder / "notes.txt").write_text("mine")
    save(load(Path(__file__).with_name("format1")), folder)
    assert not (folder / "blocks.csv").exists()
    assert (folder / "surfaces.svg").exists()
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["edges.csv", "summary.json", "surfaces.svg"])
def test_a_file_that_the_user_wrote_or_edited_is_not_overwritten(awkward, folder, name):
    (folder / name).write_text("{}")
    before = contents(folder)
    with pytest.raises(InputError, match=name):
        save(awkward, folder)
    assert contents(folder) == before


@pytest.mark.parametrize("step", range(11))
def test_an_interruption_at_any_step_restores_the_earlier_result(folder, monkeypatch, step):
    before, rename, steps = contents(folder), Path.rename, iter(range(100))

    def interrupted(source, target):
        rename(source, target)
        if next(steps) == step:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        replace_files(folder, {"summary.json": b"new", "edges.csv": b"new"})
    assert contents(folder) == before


def test_a_kill_at_any_step_leaves_a_result_and_a_rerun_clears_up(saved, folder, monkeypatch):
    newer = contents(Path(__file__).with_name("format1"))
    newer["edges.csv"] = newer["surfaces.svg"] = b"new"
    summary = json.loads(newer["summary.json"])
    summary["files"] = {
        name: digest(newer[name]) for name in ("edges.csv", "surfaces.svg", "arrays.npz")
    }
    newer = {name: newer[name] for name in summary["files"]}
    newer["summary.json"] = json.dumps(summary).encode()

    def kills(folder):
        """Return a copy of the folder as it stood after each change to it."""
        copies = []

        def copying(change, *arguments, **options):
            change(*arguments, **options)
            copies.append(shutil.copytree(folder, f"{folder}-{len(copies)}"))

        with monkeypatch.context() as patch:
            for name in ("fsync", "rename", "unlink"):
                patch.setattr(os, name, partial(copying, getattr(os, name)))
            replace_files(folder, newer)
        return [Path(copy) for copy in copies]

    once = kills(folder)
    halfway = [copy for copy in once if not (copy / "summary.json").exists()]
    assert len(halfway) > 8
    twice = kills(Path(shutil.copytree(halfway[2], folder.with_name("again"))))
    models = []
    for copy in once + twice:
        models.append(load(copy).model)
        replace_files(copy, contents(saved))
        assert contents(copy) == contents(saved)
    assert models == sorted(models)
    assert (models[0], models[-1]) == ("GRAB", "JointGraphicalLasso")


def test_results_are_staged_with_ordinary_permissions(folder, monkeypatch):
    """On Windows, a file keeps those of the folder that it was made in."""
    (ordinary := folder / "ordinary").mkdir()
    modes, rename = set(), Path.rename

    def watched(source, target):
        modes.add(stat.S_IMODE(source.parent.stat().st_mode) if source.parent != folder else None)
        rename(source, target)

    monkeypatch.setattr(Path, "rename", watched)
    replace_files(folder, {"summary.json": b"new"})
    assert modes == {None, stat.S_IMODE(ordinary.stat().st_mode)}


@pytest.mark.parametrize("version", [1, 2])
def test_damage_to_any_entry_of_the_summary_is_named(saved, tmp_path, version):
    source = saved if version == 2 else Path(__file__).with_name("format1")
    path = Path(shutil.copytree(source, tmp_path / "result")) / "summary.json"
    text = path.read_text()
    summary = json.loads(text)
    damaged = [text[:200], "", json.dumps(summary | {"variables": summary["variables"][:2]})]
    for name in summary.keys() - {"finding", "n_edges"}:
        damaged.append(json.dumps(summary | {name: [[7]]}))
    for name in ("format_version", "variables", "settings", "n_samples", "alpha"):
        damaged.append(json.dumps({key: summary[key] for key in summary.keys() - {name}}))
    for text in damaged:
        path.write_text(text)
        with pytest.raises(InputError, match="damaged"):
            load(path.parent)


def test_a_summary_without_the_optional_fields_loads(saved, folder):
    summary = json.loads((folder / "summary.json").read_text())
    for name in ("group_sizes", "n_subjects", "time_unit", "trait"):
        del summary[name]
    (folder / "summary.json").write_text(json.dumps(summary))
    pd.testing.assert_frame_equal(load(folder).edges, load(saved).edges)


def test_a_damaged_newer_or_absent_result_is_refused(folder):
    with pytest.raises(InputError, match=r"no summary\.json"):
        load(folder.parent)
    (folder / "arrays.npz").write_bytes(b"")
    with pytest.raises(InputError, match="damaged"):
        load(folder)
    summary = json.loads((folder / "summary.json").read_text()) | {"format_version": 99}
    (folder / "summary.json").write_text(json.dumps(summary))
    with pytest.raises(InputError, match="Upgrade"):
        load(folder)
