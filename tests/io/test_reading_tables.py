"""What the columns of a table mean, and how several files combine."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from blockggm.data import Covariance, Layout, read_dataset
from blockggm.errors import InputError

AWKWARD = ["007", "7", "$a_b$", "<b>x</b>", "=1+1", "NA", "β-catenin"]
VALUES = np.random.default_rng(0).integers(-400, 400, size=(12, 3)) / 8
FRAME = pd.DataFrame(VALUES, columns=["a", "b", "c"])
SMALL = "id,a,b\ns1,1,2.5\ns2,3,4\ns3,9,6\n"


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("id", [5, 9, 11, 40, 41, 42, 50, 51, 60, 70, 80, 90]),
        ("PatientID", range(100, 1300, 100)),
        ("X", range(1, 13)),
        ("Unnamed: 0", range(12)),
        ("tube", [f"{number:03}" for number in range(0, 36, 3)]),
        ("name", [f"m{number}" for number in range(12)]),
    ],
)
def test_ids_are_no_variable_and_undo_a_shuffle(read, name, ids):
    frame = FRAME.assign(**{name: list(ids)}).sample(frac=1, random_state=0)
    dataset = read(frame.to_csv(index=False))
    assert dataset.data.names == ["a", "b", "c"]
    assert_array_equal(dataset.data.values, VALUES)
    assert dataset.ids.tolist() == list(map(str, ids))


def test_measurements_that_resemble_ids_stay_variables(read):
    ranks = FRAME.rank().astype(int).set_axis(["ID1", "BID", "lipid"], axis=1)
    assert read(ranks.to_csv(index=False)).data.names == ["ID1", "BID", "lipid"]
    assert read(FRAME.assign(index=FRAME.a + 0.01).to_csv(index=False)).data.names[-1] == "index"


def test_a_text_column_is_left_out_with_advice(read):
    dataset = read(FRAME.assign(status=["ill", "well"] * 6).to_csv(index=False))
    assert dataset.labels is None
    assert dataset.notes == [
        "Left out the column(s) of text: 'status'. To compare groups, name one with `group`."
    ]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_awkward_names_keep_their_identity(tmp_path, suffix):
    values = np.arange(49.0).reshape(7, 7) / 4
    frame = pd.DataFrame(values, columns=AWKWARD).assign(who=AWKWARD, group=AWKWARD)
    path = tmp_path / f"a{suffix}"
    if suffix == ".xlsx":
        with pd.ExcelWriter(path, engine="openpyxl") as book:
            frame.to_excel(book, index=False)
            for cell in (c for row in book.book.active for c in row if c.value == "=1+1"):
                cell.data_type = "s"
    else:
        getattr(frame, f"to_{suffix[1:]}")(path, index=False)
    dataset = read_dataset([path], Layout(sample="who", group="group"))
    assert dataset.data.names == dataset.ids.tolist() == dataset.labels.tolist() == AWKWARD
    assert_array_equal(dataset.data.values, values)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (["case", "Case ", "case", "CONTROL"], ["case", "case", "case", "CONTROL"]),
        (["1", "1.0", "1", "0"], ["1", "1", "1", "0"]),
        (["AA", "Aa", "aa", "AA"], ["AA", "Aa", "aa", "AA"]),
    ],
)
def test_spellings_of_a_label_are_merged(read, typed, meant):
    assert read(FRAME[:4].assign(g=typed).to_csv(), group="g").labels.tolist() == meant


@pytest.mark.parametrize(
    ("fields", "names"),
    [
        ({"columns": ("c", "A")}, ["a", "c"]),
        ({"columns": ("a:b",)}, ["a", "b"]),
        ({"drop": ("b", "remark")}, ["a", "c"]),
    ],
)
def test_columns_are_selected_before_they_are_checked(read, fields, names):
    data = read(FRAME.assign(remark=["1", "redo"] * 6).to_csv(), **fields).data
    assert data.names == names
    assert_array_equal(data.values, FRAME[names])


@pytest.mark.parametrize(
    ("content", "fields", "message"),
    [
        (SMALL, {"group": "idd"}, "Did you mean 'id'?"),
        (SMALL, {"drop": ("z",)}, "`drop` names 'z'"),
        (SMALL, {"columns": ("z",)}, "`columns` names 'z'"),
        (SMALL, {"value": "a"}, "both `variable` and `value`"),
        (SMALL, {"group": "a", "time": "a"}, "name one column"),
        (SMALL.replace("s3", "s1"), {"sample": "id"}, "rows 2 and 4 both have sample 's1'"),
        ("g,a,b\nx,1,2\n,3,4\n", {"group": "g"}, "row 3, column 'g' is empty"),
        ("gene,s1,s2\na,1,2\nb,3,bad\n", {"transpose": True}, "row 'b', column 's2' holds 'bad'"),
        ("gene,s1,s2\na,1,2\na,3,4\n", {"transpose": True}, "more than one variable is named 'a'"),
        (SMALL, {"covariance": 30}, "not a square matrix"),
        (",a,b\na,1,0\nz,0,1\n", {"covariance": 30}, "no row of that name"),
        (",b,a\nb,1,0.5\na,0.5,1\n", {}, "`covariance=N`"),
    ],
)
def test_fields_that_do_not_fit_are_explained(read, content, fields, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(content, **fields)


def test_paired_samples_share_a_subject(read):
    content = "patient,visit,a,b\np2,pre,1,2\np1,pre,3,4\np1,post,5,7\np2,post,8,6\n"
    dataset = read(content, subject="patient", group="visit")
    assert dataset.subjects.tolist() == ["p1", "p1", "p2", "p2"]
    assert dataset.labels.tolist() == ["post", "pre", "post", "pre"]
    assert dataset.data.values[:, 0].tolist() == [5, 3, 8, 1]


def test_genes_in_rows(read):
    content = "gene,about,s2,s1,s3\nclass,,x,NA,x\n007,kinase,1,2,3.5\nNA,ligand,4,NA,9\n"
    dataset = read(content, transpose=True, group="class")
    assert dataset.data.names == ["007", "NA"]
    assert_array_equal(dataset.data.values, [[2, np.nan], [1, 4], [3.5, 9]])
    assert dataset.labels.tolist() == ["NA", "x", "x"]


@pytest.mark.parametrize(
    "content",
    [
        "s2,s1,symbol\n2,1,a\n4,3,b\n",
        '"",symbol,s1,s2\n1,a,1,2\n2,b,3,4\n',
        "Geneid,Chr,Start,Length,s1,s2\na,1,100,900,1,2\nb,X,700,450,3,4\n",
    ],
)
def test_genes_in_rows_are_told_from_their_annotations(read, content):
    data = read(content, transpose=True).data
    assert (data.names, data.values.tolist()) == (["a", "b"], [[1, 3], [2, 4]])


def test_a_long_table_without_times_is_a_table(read):
    dataset = read("id,gene,level\n2,a,1\n1,b,2\n1,a,3\n", variable="gene", value="level")
    assert_array_equal(dataset.data.values, [[3, 2], [1, np.nan]])


def test_labels_are_joined_by_id(read, write):
    labels = write("donor;Name;arm\nd2;S3;NA\nd9;s9;\nd1;S1;007\nd1;S2;7\n", "labels.csv")
    dataset = read(SMALL, labels=labels, group="arm", subject="donor")
    assert dataset.labels.tolist() == ["007", "7", "NA"]
    assert dataset.subjects.tolist() == ["d1", "d1", "d2"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("id,g\ns1,x\ns2,y\n", "no label for the sample(s) 's3'"),
        ("id,g\ns1,x\ns2,y\ns3,y\ns1,y\n", "row 5, column 'g' holds 'y'"),
        ("id,g,sex\ns1,x,f\ns2,y,f\ns3,y,m\n", "`group`"),
    ],
)
def test_labels_that_do_not_fit_are_explained(read, write, labels, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(SMALL, labels=write(labels, "labels.csv"))


def test_files_are_groups_aligned_by_name(write):
    paths = [write(SMALL, "ill/x.csv"), write("B,extra,A\n20,5,10\n40,1,30\n", "well/x.csv")]
    with pytest.raises(InputError, match="has values for 'extra'"):
        read_dataset(paths)
    dataset = read_dataset(paths, Layout(drop=("extra",)))
    assert dataset.labels.tolist() == ["ill"] * 3 + ["well"] * 2
    assert dataset.data.values[2:].tolist() == [[9, 6], [10, 20], [30, 40]]


@pytest.mark.parametrize(
    "content",
    ["a,b\n6,2\n2,1\n", ",a,b\na,6,2\nb,2,1\n", ",a,b\nb,2,1\na,6,2\n", "x;a;b\na;6,0;\nb;2;1\n"],
)
def test_a_covariance_is_read_when_declared(read, content):
    data = read(content, covariance=30).data
    assert isinstance(data, Covariance)
    assert (data.names, data.matrix.tolist(), data.n_samples) == (["a", "b"], [[6, 2], [2, 1]], 30)


def test_sachs_indicators_are_pointed_out(real_data):
    assert "'b2camp' hold only 0 and 1" in read_dataset([real_data / "sachs.csv"]).notes[0]
    dataset = read_dataset([real_data / "sachs.csv"], Layout(columns=("raf:jnk",)))
    assert (dataset.data.values.shape, dataset.notes) == ((7466, 11), [])
