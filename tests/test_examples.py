import runpy
from pathlib import Path

import pytest
from matplotlib import pyplot

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run_example(monkeypatch, tmp_path):
    """Run a script as its docstring says, check its picture, and return its variables."""

    def run(script, *inputs):
        picture = tmp_path / "picture.png"
        monkeypatch.setattr("sys.argv", [script, *map(str, inputs), str(picture)])
        variables = runpy.run_path(str(EXAMPLES / script), run_name="__main__")
        assert pyplot.imread(picture)[..., :3].std() > 0.02
        return variables

    pyplot.switch_backend("agg")
    yield run
    pyplot.close("all")


def test_raw_eeg_files_become_a_scalp_graph(run_example, real_data):
    found = run_example("eeg_changes.py", real_data / "eeg/raw", real_data / "eeg/positions.csv")
    assert found["trials"][0].loc["FP1", 0] == -8.921
    assert found["curves"].values.shape == (6, 61, 256)
    assert list(found["changes"].classes_) == ["alcoholic", "control"]
    assert 10 <= found["changes"].graph_.n_edges <= 12


def test_the_genes_that_depend_on_sex_share_a_module(run_example, real_data):
    blocks = run_example("gene_modules.py", real_data / "aml/train.npz")["modules"].blocks_
    assert any({"XIST", "RPS4Y1", "KDM5D", "DDX3Y"} <= set(block) for block in blocks)


def test_scanning_sites_differ_and_shuffled_ones_do_not(run_example, real_data, tmp_path):
    found = run_example("fmri_sites.py", real_data / "fmri/adhd200.npz", tmp_path / "report")
    assert found["changes"].graph_.n_edges > 1000
    assert (found["control"].graph_.n_edges, found["control"].p_value_ > 0.05) == (0, True)
    assert (tmp_path / "report" / "report.html").exists()
