"""NumPy and MATLAB files."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from blockggm.data import Layout, read_dataset
from blockggm.errors import InputError

X = np.arange(24.0).reshape(4, 2, 3)
ARRAYS = {"X": X, "y": [1.0, 1.0, 2.0, 2.0], "names": ["007", "β-catenin"], "t": [0, 0.5, 2]}
SAVERS = {
    "a.npz": lambda path: np.savez(path, **ARRAYS),
    "chars.mat": lambda path: savemat(path, ARRAYS),
    "cells.mat": lambda path: savemat(path, {**ARRAYS, "names": np.array(ARRAYS["names"], object)}),
}


@pytest.mark.parametrize("name", SAVERS)
def test_an_archive_needs_no_layout(tmp_path, name):
    SAVERS[name](tmp_path / name)
    dataset = read_dataset([tmp_path / name])
    assert_array_equal(dataset.data.values, X)
    assert (dataset.data.names, dataset.data.times.tolist()) == (ARRAYS["names"], ARRAYS["t"])
    assert dataset.labels.tolist() == ["1", "1", "2", "2"]


def test_a_bare_array_can_be_transposed_and_cut(tmp_path):
    np.save(tmp_path / "a.npy", X[0])
    data = read_dataset([tmp_path / "a.npy"], Layout(transpose=True, drop=("x0",))).data
    assert (data.names, data.values.tolist()) == (["x1"], [[3], [4], [5]])


def test_groups_may_have_different_grids(tmp_path):
    np.savez(tmp_path / "a.npz", X=X[:1], names=["u", "v"], t=[0, 1, 2])
    np.savez(tmp_path / "b.npz", X=X[:1, :, :2], names=["v", "u"], t=[0, 3])
    data = read_dataset([tmp_path / "a.npz", tmp_path / "b.npz"]).data
    assert data.times.tolist() == [0, 1, 2, 3]
    assert_array_equal(data.values[:, 0], [[0, 1, 2, np.nan], [3, np.nan, np.nan, 4]])


def test_a_covariance_must_be_declared(tmp_path):
    np.save(path := tmp_path / "a.npy", np.eye(3) + 1)
    with pytest.raises(InputError, match="`covariance=N`"):
        read_dataset([path])
    data = read_dataset([path], Layout(covariance=9, drop=("x1",))).data
    assert (data.names, data.matrix.tolist()) == (["x0", "x2"], [[2, 1], [1, 2]])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": X, "names": np.array(["a", "b"], object)}, "Python objects are never loaded"),
        ({"X": X, "y": [1, 2]}, "2 group entries for 4 samples"),
        ({"X": X, "y": [1, 2, np.nan, 1]}, "Sample 3 of .* has no group"),
        ({"X": X, "t": [0, 1, 1]}, "same time twice"),
        ({"first": X, "second": X}, "Save the data as X"),
    ],
)
def test_a_faulty_archive_is_explained(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_dataset([tmp_path / "a.npz"])


@pytest.mark.parametrize("name", ["a.npz", "a.mat", "a.xlsx", "a.parquet", "a.csv.gz"])
def test_a_damaged_file_is_bad_input(write, name):
    with pytest.raises(InputError, match=f"Cannot read .*{name}"):
        read_dataset([write(b"PK\x03\x04 cut short", name)])


def test_arrays_import_no_optional_library(tmp_path):
    np.savez(tmp_path / "a.npz", **ARRAYS)
    code = (
        "import sys; from blockggm.data import *; as_data([[1, 2]]); read_dataset(sys.argv[1:]);"
        "assert not {'pandas', 'polars', 'xarray', 'mne', 'skfda', 'anndata'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "a.npz"], check=True)
