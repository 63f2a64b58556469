"""What repositories, pipelines and survey tools write, and the columns that describe samples."""

import datetime
import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from blockggm import InputError
from blockggm.data import Layout, as_data, read_dataset

VALUES = [[1.5, 4], [2.5, 7], [0.5, 3]]
SERIES = """!Series_title\t"A study"

!Sample_title\t"one"\t"two"\t"three"
!Sample_characteristics_ch1\t"status: case"\t"status: control"\t"age: 39"
!Sample_characteristics_ch1\t"age: 41"\t"age: 52"\t"status: case"
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"\t"GSM3"
"1007_s_at"\t1.5\t2.5\t0.5
"7892501"\t4\t7\t3
!series_matrix_table_end
"""


def assert_is_the_study(study):
    assert study.data.values.tolist() == VALUES
    assert study.labels.tolist() == ["case", "control", "case"]
    assert study.covariates.to_dict("list") == {"age": [41, 52, 39]}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_geo_series_gives_its_annotations(write, ending):
    path = write(gzip.compress(SERIES.replace("\n", ending).encode()), "series_matrix.txt.gz")
    study = read_dataset([path], Layout(group="status", adjust=("age",)))
    assert_is_the_study(study)
    assert study.data.names == ["1007_s_at", "7892501"]
    with pytest.raises(InputError, match="Did you mean 'status'"):
        read_dataset([path], Layout(group="stats"))


def test_a_geo_series_without_its_end_or_values_is_refused(read):
    with pytest.raises(InputError, match="cut short"):
        read(SERIES[:-30])
    with pytest.raises(InputError, match="no values"):
        read(SERIES[: SERIES.index('"1007')] + "!series_matrix_table_end\n")


def test_an_h5ad_file_gives_its_obs(tmp_path):
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame({"status": ["case", "control", "case"], "age": [41, 52, 39]}, list("abc"))
    anndata.settings.allow_write_nullable_strings = True
    anndata.AnnData(sparse.csr_matrix(VALUES), obs).write_h5ad(tmp_path / "a.h5ad")
    assert_is_the_study(read_dataset([tmp_path / "a.h5ad"], Layout("status", adjust=("age",))))


def test_covariates_come_from_the_table_the_labels_or_an_array(read, write, tmp_path):
    fields = {"group": "status", "adjust": ("age",)}
    rows = "id,a,b,status,age\nr,.5,3,case,39\np,1.5,4,case,41\nq,2.5,7,control,52\n"
    assert_is_the_study(read(rows, **fields))
    labels = write(rows, "labels.csv")
    genes = "gene,r,q,p\na,.5,2.5,1.5\nb,3,7,4\n"
    assert_is_the_study(read(genes, transpose=True, labels=labels, **fields))
    np.savez(tmp_path / "a.npz", X=VALUES, status=["case", "control", "case"], age=[41, 52, 39])
    assert_is_the_study(read_dataset([tmp_path / "a.npz"], Layout(**fields)))


def test_batches_are_factors_and_a_trait_is_a_number(read):
    rows = "a,b,batch,sex,age\n1.5,4,1,F,41\n2.5,7,3,m,52\n.5,3,1,f,39\n"
    study = read(rows, adjust=("batch", "sex"), trait="age")
    assert study.data.values.tolist() == VALUES
    assert (study.labels.dtype, study.labels.tolist()) == (float, [41, 52, 39])
    assert study.covariates["batch"].dtype == "category"
    assert study.covariates["sex"].tolist() == ["F", "m", "F"]
    with pytest.raises(InputError, match="Sample 2 has no value of 'age'"):
        read(rows.replace("52", ""), trait="age", drop=("sex",))
    with pytest.raises(InputError, match="'>50', which is not a number"):
        read(rows.replace("52", ">50"), adjust=("age",))
    with pytest.raises(InputError, match="'n/a', which is no group"):
        read(rows.replace("m", "n/a"), group="sex")


@pytest.mark.parametrize(
    "captions", ["mg/dL,mg/dL", "(kg),%", '"How sad, today?",How tired?\n{"Id":"Q1"},{"Id":"Q2"}']
)
def test_rows_of_units_or_questions_are_skipped(read, captions):
    assert read(f"a,b\n{captions}\n1.5,4\n2.5,7\n.5,3\n").data.values.tolist() == VALUES


@pytest.mark.parametrize("first", ["s1,ND,ND", "s1,<0.1,<0.2"])
def test_a_first_sample_without_numbers_is_not_taken_for_units(read, first):
    with pytest.raises(InputError, match="row 2"):
        read(f"id,a,b\n{first}\ns2,2.5,7\ns3,.5,3\n")


def test_the_counters_of_htseq_are_no_genes(read):
    counts = "gene\tp\tq\tr\nA\t1\t5\t2\nB\t4\t7\t3\n__no_feature\t90\t80\t99\n"
    assert read(counts, transpose=True).data.names == ["A", "B"]


@pytest.mark.parametrize("header", ['"","2010.5","1998.25"', '"2010.5","1998.25"'])
def test_the_numeric_names_of_r_are_names(read, header):
    found = read(f'{header}\n"17",1.5,4\n"23",2.5,7\n"40",0.5,3\n').data
    assert (found.names, found.values.tolist()) == (["2010.5", "1998.25"], VALUES)


@pytest.mark.parametrize("mark", ".,")
def test_small_decimals_keep_their_digits(read, mark):
    values = np.random.default_rng(0).normal(size=(5, 2)) * [1e-14, 1e-20]
    rows = "".join(f"{a:.40f};{b:.40f}\n" for a, b in values).replace(".", mark)
    np.testing.assert_allclose(read(f"a;b\n{rows}").data.values, values, rtol=1e-14)


def test_a_workbooks_hours_may_pass_a_day(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["id", "time", "a"])
    for hours in (1, 23.5, 25, 50):
        book.active.append(["s", datetime.timedelta(hours=hours), hours / 7])
    book.save(tmp_path / "a.xlsx")
    curves = read_dataset([tmp_path / "a.xlsx"], Layout(time="time")).data
    assert ((curves.times / 3600).tolist(), curves.time_unit) == ([1, 23.5, 25, 50], "s")


@pytest.mark.parametrize(("name", "unit"), [("Time (ms)", "ms"), ("t_h", "h"), ("times", None)])
def test_the_name_of_the_times_gives_their_unit(read, name, unit):
    assert read(f"id,{name},a\ns,0,1.5\ns,1,2.5\n", time=name).data.time_unit == unit


def test_what_cannot_be_read_gets_the_right_advice(read, write, tmp_path):
    with pytest.raises(InputError, match="encoding"):
        read(b"\xef\xbb\xbfa\x81\x8d,b\n1.5,2\n")
    with pytest.raises(InputError, match=r"write\.csv"):
        read_dataset([write(gzip.compress(b"X\n\0\0"), "a.rds")])
    io.savemat(tmp_path / "a.mat", {"X": VALUES, "y": np.array(["a", "", "b"], object)})
    with pytest.raises(InputError, match=r"Sample 2 .* has no group"):
        read_dataset([tmp_path / "a.mat"])


def test_an_xarray_variable_without_time_is_no_curve():
    xarray = pytest.importorskip("xarray")
    study = xarray.Dataset({"Cz": (("trial", "time"), VALUES), "age": ("trial", [41, 52, 39])})
    with pytest.raises(InputError, match=r"'age' lack .* 'time'"):
        as_data(study)
