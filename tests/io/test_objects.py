"""The objects that users hold, from the real libraries."""

import anndata
import mne
import numpy as np
import pandas as pd
import polars as pl
import pytest
import skfda
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import estimator_checks

from blockggm.data import Table, as_data
from blockggm.errors import InputError

NAMES = ["007", "β-catenin"]
TABLE = np.array([[1, 2.5], [np.nan, 4], [5, 0]])
CURVES = np.arange(24.0).reshape(3, 2, 4)
TIMES = np.arange(4) / 100
FRAME = pd.DataFrame(TABLE, columns=NAMES)
ARRAY = xr.DataArray(CURVES, {"channel": NAMES, "time": TIMES}, ["epoch", "channel", "time"])


def epochs():
    kinds = ["eeg", "eeg", "eeg", "stim", "eog"]
    info = mne.create_info([*NAMES, "broken", "trigger", "eye"], 100, kinds)
    info["bads"] = ["broken"]
    return mne.EpochsArray(np.hstack([CURVES, np.ones((3, 3, 4))]), info, verbose=False)


TABLES = {
    "pandas": lambda: FRAME,
    "pandas, nullable": lambda: FRAME.convert_dtypes(),
    "pandas, objects": lambda: FRAME.astype(object),
    "polars": lambda: pl.DataFrame({"007": [1, None, 5], "β-catenin": TABLE[:, 1]}),
    "polars, lazy": lambda: pl.from_numpy(TABLE, NAMES).lazy(),
    "xarray": lambda: xr.DataArray(TABLE.T, {"gene": NAMES}, ["gene", "mouse"]),
    "anndata": lambda: anndata.AnnData(sparse.csr_matrix(TABLE), var=pd.DataFrame(index=NAMES)),
}
CURVE_SETS = {
    "xarray": lambda: ARRAY,
    "xarray, reordered": lambda: ARRAY.transpose("time", "channel", "epoch"),
    "xarray, dates": lambda: ARRAY.assign_coords(
        time=pd.date_range("2024", periods=4, freq="10ms")
    ),
    "xarray, dataset": lambda: ARRAY.to_dataset("channel"),
    "mne": epochs,
    "scikit-fda": lambda: skfda.FDataGrid(CURVES.swapaxes(1, 2), TIMES, coordinate_names=NAMES),
}


@pytest.mark.parametrize("kind", TABLES)
def test_tables_keep_their_names(kind):
    table = as_data(TABLES[kind]())
    assert table.names == NAMES
    assert_array_equal(table.values, TABLE)


@pytest.mark.parametrize("kind", CURVE_SETS)
def test_curves_keep_their_names_and_times(kind):
    curves = as_data(CURVE_SETS[kind]())
    assert curves.names == NAMES
    assert_array_equal(curves.values, CURVES)
    assert_allclose(curves.times, TIMES)


def test_epochs_without_brain_channels_keep_the_others():
    info = mne.create_info(NAMES, 100)
    assert as_data(mne.EpochsArray(CURVES, info, verbose=False)).names == NAMES


def test_an_array_is_not_copied():
    assert as_data(CURVES).values is CURVES


def test_masked_entries_are_missing():
    assert_array_equal(as_data(np.ma.masked_equal(np.nan_to_num(TABLE, nan=-9), -9)).values, TABLE)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(("name", "cells"), [("group", ["a", "b", "a"]), ("sample_id", [1, 2, 3])])
def test_a_column_that_is_no_measurement_is_named(library, name, cells):
    with pytest.raises(InputError, match=f"'{name}' hold"):
        as_data(library({"a": [1.0, 2.0, 4.0], name: cells}))


@given(st.integers(2, 12), st.integers(0, 99), st.sampled_from([1e-12, 1.0, 1e9]))
def test_a_covariance_is_caught_and_square_data_is_not(size, seed, unit):
    samples = np.random.default_rng(seed).random((size, size)) * unit
    assert_array_equal(as_data(samples).values, samples)
    matrix = np.cov(samples).astype(np.float32)
    with pytest.raises(InputError, match=r"Covariance\(matrix, n_samples\)"):
        as_data(matrix)
    assert_array_equal(as_data(Table(matrix)).values, matrix)


def test_a_triangle_is_caught_but_missing_values_are_not():
    assert as_data([[1, np.nan], [2, 3]]).values.shape == (2, 2)
    with pytest.raises(InputError, match=r"Covariance\(matrix, n_samples\)"):
        as_data(np.where(np.tri(3), np.eye(3) + 1, np.nan))


class Validating(BaseEstimator):
    def fit(self, X, y=None):
        as_data(X)
        return self


@pytest.mark.parametrize(
    "check",
    [
        "check_complex_data",
        "check_dtype_object",
        "check_estimators_empty_data_messages",
        "check_fit1d",
    ],
)
def test_errors_satisfy_scikit_learn(check):
    getattr(estimator_checks, check)("Validating", Validating())
