import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from blockggm import load


@pytest.fixture(autouse=True)
def doses(blockggm):
    """With the dose, b – c and c – d grow from negative to positive, and f's amplitude triples."""
    rng, dose = np.random.default_rng(0), np.repeat([0, 100, 200], 150)
    values = rng.normal(size=(450, 6))
    for j in (2, 3):
        values[:, j] += (dose / 150 - 0.6) * values[:, j - 1]
    values[:, 5] *= 3 ** (dose / 200)
    table = pd.DataFrame(values, columns=list("abcdef")).assign(dose=dose)
    table.to_csv("doses.csv", index=False)
    table[dose != 100].to_csv("ends.csv", index=False)


def test_subnetworks_and_amplitudes_are_told_and_saved(blockggm):
    shown = blockggm("diff ends.csv --group dose --resamples 0 --fdr 0.01 --out out").stdout
    result = load("out")
    assert re.search(r"\n +1 +\d +0\.005\d* +\d +[bcd], [bcd], [bcd]", shown)
    assert float(re.search(r"\nf +([\d.]+)", shown)[1]) == pytest.approx(3, rel=0.2)
    assert "standard deviation in '200' over that in '0'" in shown
    assert "partial correlation in '200' minus that in '0'" in shown
    own = result.edges[result.group_columns].diff(axis=1).iloc[:, 1]
    assert result.edges["weight"].tolist() == pytest.approx(own.tolist(), abs=0.2)
    for name in ("subnetworks", "amplitudes"):
        pd.testing.assert_frame_equal(pd.read_csv(f"out/{name}.csv"), getattr(result, name))
    assert "Subnetwork 1 (p = 0.005)" in Path("out/subnetworks.svg").read_text(encoding="utf-8")


def test_a_difference_among_three_groups_has_no_sign(blockggm):
    shown = blockggm("diff doses.csv --group dose --resamples 0 --fdr 0.01 --out out").stdout
    assert "differ among '0', '100' and '200' (p = 0.005), in 2 connections" in shown
    assert "positively" not in shown + Path("out/network.svg").read_text(encoding="utf-8")
    assert ">100<" in Path("out/groups.svg").read_text(encoding="utf-8")


def test_a_band_gives_coherences_without_a_sign(blockggm):
    series = np.random.default_rng(0).normal(size=(20, 400, 4))
    series[10:, 1:, 1] += series[10:, :-1, 0]  # A quarter of a cycle later, at 10 Hz.
    np.savez("eeg.npz", series=np.vstack(series), lengths=[400] * 20, y=np.repeat(["a", "b"], 10))
    for command in ("diff", "network"):
        shown = blockggm(f"{command} eeg.npz --rate 40 --band 8:12 --resamples 0 --out out").stdout
        assert re.search(r"x0 +x1 +0\.[3-7]", shown)
        assert re.search("A weight is the [^.]* partial coheren", shown)
        assert "positive" not in (shown + Path("out/report.html").read_text("utf-8")).lower()


def test_a_trait_is_named_and_its_weights_are_slopes(blockggm):
    shown = blockggm("diff doses.csv --trait dose --resamples 0 --fdr 0.01 --out out").stdout
    assert "The network changes with 'dose' (p = 0.005), in 2 connections" in shown
    assert "more positively related where 'dose' is high" in shown
    assert "group" not in shown
    assert float(re.search(r"\nf +([\d.]+)", shown)[1]) ** 200 == pytest.approx(3, rel=0.2)
    assert load("out").trait == "dose"
    assert load("out").edges["weight"].between(0.003, 0.01).all()
