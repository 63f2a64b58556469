"""The manual's commands, run as they stand on small studies with one planted change."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from blockggm import load

MANUAL = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")


def follow(blockggm, title):
    block = re.search(rf"\*\*{title}\.\*\*.*?```sh\n(.*?)```", MANUAL, re.S)[1]
    for line in block.replace("\\\n", "").splitlines():
        run = blockggm(f"{line.removeprefix('blockggm ')} --resamples 0 --fdr 0.01")
        assert run.exit_code == 0, run.stderr


def pairs(edges):
    return set(zip(edges["source"], edges["target"], strict=True))


def linked(*shape):
    """Return values whose first two variables are linked in the second half of the samples."""
    values = np.random.default_rng(0).normal(size=shape)
    half = values[shape[0] // 2 :]
    half[:, 1] = 0.8 * half[:, 0] + 0.6 * half[:, 1]
    return values, np.repeat(["control", "patient"], shape[0] // 2)


def test_genes(blockggm):
    values, labels = linked(200, 24)
    ids, batches = [f"S{k}" for k in range(200)], np.arange(200) % 2
    counts = np.random.default_rng(1).poisson(np.exp(6 + values / 2 + batches[:, None]))
    pd.DataFrame(counts, ids).add_prefix("G").T.to_csv("counts.tsv", sep="\t", index_label="gene")
    pd.DataFrame({"diagnosis": labels, "batch": batches}, ids).to_csv("samples.csv")
    follow(blockggm, "Genes")
    assert pairs(load("changes").edges) == pairs(load("modules").edges) == {("G0", "G1")}


def test_a_questionnaire(blockggm):
    values, labels = linked(300, 9)
    items = pd.DataFrame(np.digitize(values, [-1, 0, 1]), columns=[f"Q{k}" for k in range(1, 10)])
    items.assign(age=np.random.default_rng(1).integers(18, 80, 300), arm=labels).to_csv(
        "survey.csv"
    )
    follow(blockggm, "A questionnaire")
    assert pairs(load("network").edges) == {("Q1", "Q2")}
    assert pairs(load("arms").edges.query("not shared")) == {("Q1", "Q2")}


def test_resting_fmri(blockggm):
    (series, labels), rng = linked(24, 6, 200), np.random.default_rng(1)
    regions = pd.DataFrame(rng.uniform(-50, 50, (6, 3)), [f"R{k}" for k in range(6)], list("xyz"))
    regions.to_csv("atlas.csv")
    for number, own in enumerate(series, 1):
        (folder := Path(f"study/sub-{number:03}/func")).mkdir(parents=True)
        scan = pd.DataFrame(own.T[: 200 - number] * rng.uniform(1, 9, 6), columns=regions.index)
        scan.to_csv(folder / f"sub-{number:03}_task-rest_timeseries.tsv", sep="\t", index=False)
    people = {"participant_id": range(1, 25), "diagnosis": labels, "site": ["A", "B"] * 12}
    people = pd.DataFrame(people).assign(age=rng.integers(8, 20, 24))
    people[::-1].to_csv("study/participants.tsv", sep="\t", index=False)
    follow(blockggm, "Resting fMRI")
    assert pairs(load("brain").edges) == {("R0", "R1")}
    assert load("brain").edges["weight"][0] > 0
    page = Path("brain/report.html").read_text(encoding="utf-8")
    assert "24 recordings of 6 channels" in page
    assert "partial correlation in &#39;patient&#39; minus that in &#39;control&#39;" in page
    assert "From behind" in page


def test_time_locked_eeg(blockggm):
    names, times = ["Fz", "Cz", "C3", "C4"], np.arange(0, 600, 20)
    heights, labels = linked(200, 4, 1)
    curves = heights * np.exp(-(((times - 300) / 60) ** 2))
    curves += np.random.default_rng(1).normal(0, 0.05, curves.shape)
    rows = pd.MultiIndex.from_product([range(100), (1, 2), times], names=["person", "trial", "ms"])
    table = pd.DataFrame(curves.swapaxes(1, 2).reshape(-1, 4), rows, names)
    table.assign(arm=labels.repeat(len(times))).to_csv("epochs.csv")
    Path("electrodes.csv").write_text("name,x,y\nFz,0,1\nCz,0,0\nC3,-1,0\nC4,1,0\n")
    follow(blockggm, "Time-locked EEG")
    assert pairs(load("scalp").edges) == {("Fz", "Cz")}
    page = Path("scalp/report.html").read_text(encoding="utf-8")
    assert re.search(r"peaks at (29|30)\d ms in Fz", page)
