"""Recordings, and studies as they lie on disk."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from blockggm import Curves, InputError, Recordings
from blockggm.data import Layout, as_data, read_dataset

REGIONS = ["V1", "M1", "PCC"]
SCANS = [np.random.default_rng(n).normal(size=(n, 3)).round(4) for n in (12, 15, 11)]
PEOPLE = "participant_id\tsite\tage\nsub-01\tNYU\t9\nsub-02\tKKI\t12.5\nsub-10\tNYU\t11\n"


def text(values, header=REGIONS, sep="\t"):
    return pd.DataFrame(values).to_csv(sep=sep, header=header, index=False, na_rep="n/a")


def assert_are_the_scans(data, scans=SCANS):
    assert isinstance(data, Recordings)
    for found, expected in zip(data.series, scans, strict=True):
        assert_array_equal(found, expected)


@pytest.mark.parametrize(
    "name",
    [
        "sub-{:02}/func/sub-{:02}_task-rest_atlas-4S156_timeseries.tsv",
        "Outputs/Pitt_{:07}_rois_aal.1D",
        "{:03}/session_1/rest_1/aal.txt",
        "NYU/{:07}/sfnwmrda{:07}_session_1_rest_1_aal_TCs.1D",
    ],
)
def test_files_are_matched_to_participants(tmp_path, write, name):
    for number, scan in zip((1, 2, 10), SCANS, strict=True):
        write(text(scan), name.format(number, number))
    write("a\tb\n1.5\t2\n", "sub-01/func/sub-01_task-rest_desc-confounds_timeseries.tsv")
    write("{}", "dataset_description.json")
    write(PEOPLE, "participants.tsv")
    layout = Layout(labels="participants.tsv", group="site", adjust=("age",))
    study = read_dataset([tmp_path], layout)
    assert_are_the_scans(study.data)
    assert (study.data.names, study.subjects) == (REGIONS, None)
    assert study.labels.tolist() == ["NYU", "KKI", "NYU"]
    assert study.covariates.to_dict("list") == {"age": [9, 12.5, 11]}


def test_a_folder_of_arrays_with_a_trait(tmp_path, write):
    for number, scan in zip((1, 2, 10), SCANS, strict=True):
        np.save(tmp_path / f"sub-{number}.npy", scan)
    layout = Layout(labels=write(PEOPLE, "people.tsv"), trait="age", sampling_rate=0.5)
    study = read_dataset([tmp_path], layout)
    assert_are_the_scans(study.data)
    assert (study.labels.tolist(), study.data.sampling_rate) == ([9, 12.5, 11], 0.5)


def test_runs_belong_to_their_subject(tmp_path, write):
    for name, scan in zip(["sub-01_run-1", "sub-01_run-2", "sub-02_run-1"], SCANS, strict=True):
        write(text(scan), f"{name}.tsv")
    study = read_dataset([tmp_path], Layout(labels=write(PEOPLE, "participants.tsv"), group="site"))
    assert study.subjects.tolist() == ["sub-01", "sub-01", "sub-02"]
    assert study.labels.tolist() == ["NYU", "NYU", "KKI"]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["sub-01_atlas-aal", "sub-01_atlas-msdl"], "two files for the sample 'sub-01'"),
        (["scan_1_2", "scan_10_7"], "could belong to any of 'sub-01', 'sub-02'"),
        (["sub-01", "sub-03"], "no label for the sample.* 'sub-03'"),
    ],
)
def test_an_ambiguous_or_missing_match_is_refused(tmp_path, write, names, cause):
    for name in names:
        write(text(SCANS[0]), f"{name}.tsv")
    with pytest.raises(InputError, match=cause):
        read_dataset([tmp_path], Layout(labels=write(PEOPLE, "participants.tsv"), group="site"))


@pytest.mark.parametrize("header", [REGIONS, False])
def test_scrubbed_frames_and_a_lost_region_stay_missing(tmp_path, write, header):
    scans = [scan.copy() for scan in SCANS]
    scans[0][[0, 4, 5]] = scans[1][:, 1] = scans[2][:, 0] = np.nan
    for number, scan in enumerate(scans):
        write(text(scan, header, " "), f"s{number}.1D")
    assert_are_the_scans(read_dataset([tmp_path]).data, [scans[0][1:], *scans[1:]])


def test_afni_tables_lose_their_file_and_brick_columns(tmp_path, write):
    for number, scan in enumerate(SCANS):
        bricks = {"File": "rest.nii.gz", "Sub-brick": [f"{k}[?]" for k in range(len(scan))]}
        table = pd.DataFrame(bricks).join(pd.DataFrame(scan).add_prefix("Mean_"))
        write(table.to_csv(sep="\t", index=False), f"s{number}.1D")
    assert_are_the_scans(read_dataset([tmp_path]).data)


def test_one_file_holds_one_recording_or_several(read, tmp_path):
    assert_are_the_scans(read(text(SCANS[0]), recordings=True).data, SCANS[:1])
    table = pd.DataFrame(np.vstack(SCANS), columns=REGIONS)
    table["scan"] = np.repeat(list("abc"), list(map(len, SCANS)))
    assert_are_the_scans(read(table.to_csv(index=False), recordings=True, sample="scan").data)
    np.savez(tmp_path / "a.npz", series=np.vstack(SCANS), lengths=[12, 15, 11], age=[9, 8, 7])
    study = read_dataset([tmp_path / "a.npz"], Layout(trait="age"))
    assert_are_the_scans(study.data)
    assert study.labels.tolist() == [9, 8, 7]


def test_times_that_are_skipped_become_missing_rows(read):
    table = pd.DataFrame(SCANS[0], columns=REGIONS).assign(time=np.arange(12) * 0.72).round(4)
    expected = np.where(np.isin(range(12), [3, 4])[:, None], np.nan, SCANS[0])
    found = read(table.drop([3, 4])[::-1].to_csv(index=False), recordings=True)
    assert_are_the_scans(found.data, [expected])
    with pytest.raises(InputError, match="uneven"):
        read(table.assign(time=np.arange(12) ** 1.5).to_csv(index=False), recordings=True)


def test_a_list_of_unequal_arrays_is_recordings_and_is_not_copied():
    single = [scan.astype(np.float32) for scan in SCANS]
    for scans in (SCANS, single):
        assert all(map(np.shares_memory, as_data(scans).series, scans))
    assert isinstance(as_data([scan[:10] for scan in SCANS]), Curves)
    frames = [pd.DataFrame(scan, columns=REGIONS) for scan in SCANS]
    assert_are_the_scans(as_data([frames[0], frames[1][REGIONS[::-1]], frames[2]]))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([scan.T for scan in SCANS],), "a row for each time"),
        (([SCANS[0], SCANS[1] * np.inf],), "recording 2, row 1"),
        (([],), "no recordings"),
        ((SCANS, None, 0), "`sampling_rate` is 0"),
    ],
)
def test_faulty_recordings_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Recordings(*arguments)


def test_what_mne_marks_as_bad_is_missing():
    mne = pytest.importorskip("mne")
    info = mne.create_info([*REGIONS, "STI"], 10, ["eeg"] * 3 + ["stim"])
    raws = [mne.io.RawArray(np.c_[s, s[:, 0]].T, info.copy(), verbose=False) for s in SCANS[:2]]
    raws[0].set_annotations(mne.Annotations(0.2, 0.3, "BAD_blink"))
    raws[1].info["bads"] = ["M1"]
    expected = [scan.copy() for scan in SCANS[:2]]
    expected[0][2:5] = expected[1][:, 1] = np.nan
    assert_are_the_scans(as_data(raws), expected)
    assert (as_data(raws[1]).names, as_data(raws[1]).sampling_rate) == (["V1", "PCC"], 10)
