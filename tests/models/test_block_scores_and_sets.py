import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from typer.testing import CliRunner

from blockggm import GRAB, InputError, load
from blockggm.cli.app import app
from blockggm.io.gene_sets import read_gene_sets

RNG = np.random.default_rng(0)
FACTORS = RNG.normal(size=(400, 2))
LOADINGS = np.array([[1] * 9 + [-1] * 3 + [0] * 18, [0] * 12 + [1] * 8 + [0] * 10])
GENES = pd.DataFrame(FACTORS @ LOADINGS + RNG.normal(size=(400, 30)) + 5).add_prefix("g")
GENES.index = [f"patient {k}" for k in range(400)]
SETS = {
    "<b>first</b>": ["g0", "g1", "g2", "g3", "g4", "g5", "g6", "unmeasured"],
    "second": ["g12", "g13", "g14", "g15", "g16", "g29"],
    "scattered": ["g0", "g12", "g25", "g26"],
    "too small": ["g0", "g1"],
}


@pytest.fixture(scope="module")
def model():
    return GRAB(n_resamples=0).fit(GENES[:300])


def test_scores_follow_the_factors_in_new_samples(model):
    fitted, new = model.transform(GENES[:300]), model.transform(GENES[300:])
    np.testing.assert_allclose([fitted.mean(axis=0), fitted.std(axis=0)], [[0, 0], [1, 1]], 0, 1e-9)
    assert np.corrcoef(new.T, FACTORS[300:].T).diagonal(2).min() > 0.9
    np.testing.assert_allclose(model.transform(GENES[300:301]), new[:1])
    assert set(model.block_strengths_.query("sign < 0").variable) == {"g9", "g10", "g11"}
    table = model.findings_.block_scores.set_index("sample")
    assert table.index.tolist() == GENES.index[:300].tolist()
    np.testing.assert_allclose(table, fitted)


def test_a_sample_with_gaps_is_scored_by_the_members_it_has(model):
    whole, gappy = model.transform(GENES[300:]), GENES[300:].copy()
    gappy.iloc[:, ::2] = np.nan
    scores = model.transform(gappy)
    assert np.abs(np.polyfit(whole[:, 0], scores[:, 0], 1) - [1, 0]).max() < 0.1
    np.testing.assert_allclose(model.transform(gappy[:1]), scores[:1])


def test_scores_are_adjusted_for_covariates():
    batch = pd.DataFrame({"batch": np.tile(["a", "b"], 200)})
    shifted = GENES + 3.0 * (batch.to_numpy() == "b")
    scores = GRAB(n_resamples=0).fit_transform(shifted, covariates=batch)
    assert np.corrcoef(scores.T, FACTORS.T).diagonal(2).min() > 0.9


def test_blocks_are_features_in_a_pipeline():
    pipeline = make_pipeline(GRAB(n_resamples=0), LogisticRegression()).set_output(
        transform="pandas"
    )
    ill = FACTORS[:, 1] > 0
    assert pipeline.fit(GENES[:300], ill[:300]).score(GENES[300:], ill[300:]) > 0.8
    assert pipeline[0].transform(GENES[:2]).columns.tolist() == ["block_1", "block_2"]


def test_enrichment_is_fishers_test_with_q_values_over_all_tests(model):
    p_values = {}
    for block, members in enumerate(model.blocks_, 1):
        for name in list(SETS)[:3]:
            counts = pd.crosstab(GENES.columns.isin(members), GENES.columns.isin(SETS[name]))
            p_values[block, name] = stats.fisher_exact(counts, alternative="greater").pvalue
    expected = pd.DataFrame({"p_value": p_values})
    expected["q_value"] = stats.false_discovery_control(expected["p_value"])
    table = model.enrichment(SETS).set_index(["block", "set"])
    assert table.index.tolist() == [(1, "<b>first</b>"), (2, "second")]
    np.testing.assert_allclose(table[["p_value", "q_value"]], expected.loc[table.index])
    assert set(table["members"].iloc[1].split(", ")) == set(SETS["second"][:5])
    assert table["fold"].iloc[0] == pytest.approx(30 / 12)


@pytest.mark.parametrize(
    ("sets", "message"),
    [
        ({"a": ["G0", "G1", "G2"]}, "No set has 3 .* name 'G0'.* are 'g0'"),
        ({"a": "g0"}, "Give a list"),
        ([["g0"]], "Give a dict"),
        ("nowhere.gmt", "does not exist"),
    ],
)
def test_unusable_sets_are_refused(model, sets, message):
    with pytest.raises(InputError, match=message):
        model.enrichment(sets)


def test_gmt_files_as_they_come(tmp_path):
    path, text = tmp_path / "sets.gmt.gz", "é\t\tg0\tg1\t\t\r\n\r\nb\tabout b\t g2 \r\n"
    path.write_bytes(gzip.compress(text.encode("utf-16")))
    assert read_gene_sets(path) == {"é": ["g0", "g1"], "b": ["g2"]}
    for faulty, message in (("a,,g0\n", "Line 1"), ("a\t\tg0\na\t\tg1\n", "two different sets")):
        (path := tmp_path / "sets.gmt").write_text(faulty)
        with pytest.raises(InputError, match=message):
            read_gene_sets(path)


def test_the_command_saves_scores_and_enrichment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    GENES.rename_axis("sample").to_csv("genes.csv")
    lines = ["\t".join([name, "", *members]) for name, members in SETS.items()]
    (tmp_path / "sets.gmt").write_text("\n".join(lines))
    words = "blocks genes.csv --gene-sets sets.gmt --resamples 0 --out out"
    run = CliRunner().invoke(app, words, catch_exceptions=False)
    assert "Found 2 sets over-represented in 2 blocks" in run.stdout
    assert pd.read_csv("out/enrichment.csv")["set"].tolist() == ["<b>first</b>", "second"]
    assert pd.read_csv("out/block_scores.csv")["sample"].tolist() == GENES.index.tolist()
    assert load("out").enrichment["overlap"].tolist() == [7, 5]
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;first" in page
    assert "highest scores: patient" in page
