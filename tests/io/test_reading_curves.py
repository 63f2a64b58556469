"""Curves from long tables, wide tables and folders."""

import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from blockggm.data import Layout, read_dataset
from blockggm.errors import InputError
from blockggm.io.grids import rows_by_curve

ROLES = {"sample": "trial", "time": "time", "variable": "channel", "value": "uv"}
VALUES = np.arange(24).reshape(3, 2, 4) / 4
TIMES = [0, 1, 2.5, 14]
INDEX = pd.MultiIndex.from_product(
    [["007", "7", "NA"], ["Cz", "NA"], TIMES], names=["trial", "channel", "time"]
)
LONG = pd.DataFrame({"uv": VALUES.ravel()}, INDEX).reset_index()
LONG["group"] = LONG.trial.map({"007": "a", "7": "b", "NA": "a"})
WIDE = LONG.pivot(index=["trial", "group", "time"], columns="channel", values="uv").reset_index()


def assert_are_the_curves(dataset):
    assert dataset.data.names == ["Cz", "NA"]
    assert_array_equal(dataset.data.values, VALUES)
    assert_array_equal(dataset.data.times, TIMES)
    assert dataset.ids.tolist() == ["007", "7", "NA"]
    assert dataset.labels.tolist() == ["a", "b", "a"]


def test_shuffled_long_and_wide_tables_agree(read):
    long, wide = (frame.sample(frac=1, random_state=0).to_csv() for frame in (LONG, WIDE))
    assert_are_the_curves(read(long, group="group", **ROLES))
    assert_are_the_curves(read(wide, group="group", time="time"))


def test_a_folder_holds_a_file_for_each_sample(tmp_path, write):
    for trial, rows in WIDE.groupby("trial"):
        order = ["time", "NA", "Cz"] if trial == "7" else ["Cz", "NA", "time"]
        write(rows[order].to_csv(index=False), f"{trial}.csv")
    write("", ".DS_Store")
    labels = write("id,group\nNA,a\n7,b\n007,a\n", "labels.csv")
    assert_are_the_curves(read_dataset([tmp_path], Layout(labels=labels)))


def test_files_without_times_count_their_rows(tmp_path, write):
    write("a,b\n1,5\n4,2\n3,3\n", "ill/s1.csv")
    write("a,b\n7,8\n2,9\n", "well/s1.csv")
    dataset = read_dataset([tmp_path / "ill", tmp_path / "well"], Layout(curves=True))
    assert dataset.labels.tolist() == ["ill", "well"]
    assert dataset.data.times.tolist() == [0, 1, 2]
    assert_array_equal(dataset.data.values[:, 0], [[1, 4, 3], [7, 2, np.nan]])


def dated(form, days=TIMES):
    dates = pd.Timestamp("2024-01-02") + pd.to_timedelta(days, unit="D")
    return WIDE.assign(time=np.resize(dates.strftime(form), len(WIDE))).to_csv(index=False)


@pytest.mark.parametrize(
    "form", ["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M", "%d %b %Y %H:%M"]
)
def test_dates_are_times(read, form):
    assert_are_the_curves(read(dated(form), time="time", group="group"))


def test_dates_in_a_workbook_are_times(tmp_path):
    dates = pd.Timestamp("2024-01-02") + pd.to_timedelta(WIDE.time, unit="D")
    WIDE.assign(time=dates).to_excel(tmp_path / "a.xlsx", index=False)
    assert_are_the_curves(read_dataset([tmp_path / "a.xlsx"], Layout(time="time", group="group")))


def test_samples_recorded_on_different_days_each_start_at_zero(read):
    days = np.add.outer([0, 30, 90], np.array(TIMES) / 86400).ravel()
    assert_allclose(read(dated("%Y-%m-%d %H:%M:%S.%f", days), time="time").data.times, TIMES)


def test_clock_times_are_seconds(read):
    content = "id,t,a,b\n1,9:59:59.5,1,2\n1,10:00,3,5\n"
    assert read(content, time="t").data.times.tolist() == [35999.5, 36000]


def test_trials_may_be_numbered_afresh_for_each_subject(read):
    content = "who,trial,t,a\nx,1,0,1\nx,1,1,2\ny,1,0,3\ny,1,1,5\n"
    dataset = read(content, subject="who", sample="trial", time="t")
    assert dataset.subjects.tolist() == ["x", "y"]
    assert dataset.data.values.tolist() == [[[1, 2]], [[3, 5]]]


def changed(row, column, text):
    frame = LONG.astype(object)
    frame.loc[row - 2, column] = text
    return frame.to_csv(index=False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (changed(4, "time", 0), "rows 2 and 4 both have sample '007', time '0', variable 'Cz'"),
        (LONG.drop(columns="group").assign(group="a").to_csv() + "9,7,Cz,20,1,5,a\n", "Row 26 of"),
        (changed(5, "uv", "noisy"), "row 5, column 'uv' holds 'noisy'"),
        (changed(5, "time", "late"), "row 5, column 'time' holds 'late'"),
        (changed(5, "time", ""), "row 5, column 'time' has no time"),
        (changed(5, "group", "b"), "row 5, column 'group' holds 'b', but the same sample has 'a'"),
        (changed(5, "channel", "CZ"), "row 5, column 'channel' holds 'CZ' where other rows"),
    ],
)
def test_a_fault_in_a_long_table_is_reported_with_its_place(read, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(content, group="group", **ROLES)


def test_a_doubtful_date_is_refused(read):
    with pytest.raises(InputError, match="day or the month could come first"):
        read(dated("%d/%m/%Y", [0, 1, 2, 3]), time="time")


def test_curves_are_not_taken_for_a_table(read):
    with pytest.raises(InputError, match="For curves, give `sample` and `time`"):
        read(LONG.to_csv())


def test_a_variable_can_be_dropped_from_a_long_table(read):
    data = read(changed(2, "uv", "noisy"), drop=("Cz",), **ROLES).data
    assert_array_equal(data.values, VALUES[:, 1:])


@pytest.mark.parametrize(("varies", "shape"), [((9, 1, 5), (9, 5)), ((9, 4, 5), (9, 4, 5))])
def test_uneven_times_are_not_spread_over_one_grid(read, varies, shape):
    index = pd.MultiIndex.from_product([range(9), range(4), range(5)], names=INDEX.names)
    times = np.broadcast_to(np.random.default_rng(0).random(varies), (9, 4, 5)).ravel()
    frame = index.to_frame(index=False).assign(time=times, uv=1.0)
    data = read(frame.to_csv(), **ROLES).data
    assert (data.values.shape, data.times.shape) == ((9, 4, 5), shape)


def test_vast_padding_is_refused_before_it_is_allocated():
    curves = np.r_[np.zeros(100_000, int), np.arange(100_000)]
    with pytest.raises(InputError, match=r"80\.0 GB"):
        rows_by_curve(curves, np.arange(200_000.0), 100_000)


CELLS = st.tuples(st.sampled_from(["007", "7", "NA"]), st.sampled_from("abc"), st.integers(0, 30))


@given(
    st.dictionaries(CELLS, st.integers(-999, 999).map(lambda n: n / 4), min_size=1), st.booleans()
)
def test_every_observation_lands_at_its_sample_variable_and_time(observed, european):
    rows = [(*cell, value) for cell, value in observed.items()]
    frame = pd.DataFrame(rows, columns=[*INDEX.names, "uv"])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.csv")
        frame.to_csv(path, index=False, **({"sep": ";", "decimal": ","} if european else {}))
        dataset = read_dataset([path], Layout(**ROLES))
    values, times = dataset.data.values, dataset.data.times
    times = np.broadcast_to(times[:, None] if times.ndim == 2 else times, values.shape)
    assert observed == {
        (dataset.ids[i], dataset.data.names[j], times[i, j, k]): values[i, j, k]
        for i, j, k in np.argwhere(~np.isnan(values))
    }
