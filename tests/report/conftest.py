import numpy as np
import pytest

from blockggm import GRAB, JointGraphicalLasso, Table, save

NAMES = ["<b>x</b>", "=1+1", "$a_b$", "NA", "007", "7", "β-catenin", "</script>", 'a,"b"', "基因"]


@pytest.fixture(scope="session")
def awkward():
    """Two blocks, and all 45 edges, among names that programs like to interpret."""
    rng = np.random.default_rng(0)
    values = np.repeat(rng.normal(size=(300, 2)), 5, axis=1) + rng.normal(size=(300, 10))
    return GRAB(1e-5, n_blocks=2, n_resamples=2).fit(Table(values, NAMES))


@pytest.fixture(scope="session")
def saved(awkward, tmp_path_factory):
    folder = tmp_path_factory.mktemp("result")
    save(awkward, folder)
    return folder


@pytest.fixture(scope="session")
def joint():
    """A chain in two groups. CCL1 – CCL2 is reversed, and only 'sick' links the last."""
    values = np.random.default_rng(0).normal(size=(900, 60))
    for j in range(1, 59):
        values[:, j] += 0.6 * values[:, j - 1]
    values[400:, 0] *= -1
    values[400:, 59] += values[400:, 58]
    table = Table(values, [f"CCL{j}" for j in range(1, 61)])
    labels = np.repeat(["healthy controls", "sick"], [400, 500])
    return JointGraphicalLasso(fdr=0.001, n_resamples=2).fit(table, labels)
