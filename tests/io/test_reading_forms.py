"""The same table, as people and programs save it."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from blockggm.data import Layout, read_dataset
from blockggm.errors import InputError

HEADER = "sample,group,protéine,b,c\n"
ROWS = ["s1,case,1234.5,-2.25,1\n", "s2,control,0.125,,2.5\n", "s10,case,7.5,3,4\n"]
CLEAN = HEADER + "".join(ROWS)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FRAME = pd.DataFrame(
    {
        "sample": ["s1", "s2", "s10"],
        "group": ["case", "control", "case"],
        "protéine": [1234.5, 0.125, 7.5],
        "b": [-2.25, np.nan, 3],
        "c": [1, 2.5, 4],
    }
)

FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "  "),
    "space after the comma": CLEAN.replace(",", ", "),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": EUROPEAN.encode("cp1252"),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("s2", "\n  \n,,,,\ns2") + "\n\n",
    "title": "Study 12, final\n\nExported,2024\n" + CLEAN,
    "padded title": "Study 12;;;;\n;;;;\n" + EUROPEAN,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "R's write.csv": '"",' + HEADER + "".join(f'"{i + 1}",{row}' for i, row in enumerate(ROWS)),
    "R's write.table": CLEAN.removeprefix("sample,"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": EUROPEAN.replace("1234,5", "1.234,5"),
    "typographic minus": CLEAN.replace("-", "−"),
    "label case and spaces": CLEAN.replace("s10,case", "s10, case ").replace("group", "Group "),
    "shuffled": HEADER + "".join(reversed(ROWS)),
    **{
        word: CLEAN.replace(",,", f",{word},") for word in ["NA", "n/a", "NaN", "#N/A", ".", "nUll"]
    },
}


def assert_is_the_table(dataset):
    assert dataset.data.names == ["protéine", "b", "c"]
    assert_array_equal(dataset.data.values, FRAME.iloc[:, 2:])
    assert dataset.labels.tolist() == ["case", "control", "case"]
    assert dataset.ids.tolist() == ["s1", "s2", "s10"]


@pytest.mark.parametrize("form", FORMS)
def test_every_text_form_gives_the_same_table(read, form):
    assert_is_the_table(read(FORMS[form], group="group"))


SAVERS = {
    "a.TSV.gz": lambda path: path.write_bytes(gzip.compress(FORMS["tabs"].encode())),
    "a.xlsx": lambda path: FRAME.to_excel(path, startrow=2, startcol=1),
    "a.parquet": lambda path: FRAME.to_parquet(path),
    "indexed.parquet": lambda path: FRAME.set_index("sample").convert_dtypes().to_parquet(path),
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_same_table(tmp_path, name):
    SAVERS[name](tmp_path / name)
    assert_is_the_table(read_dataset([tmp_path / name], Layout(group="group")))


def test_a_workbook_of_several_sheets_needs_one_chosen(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        FRAME.iloc[:2].to_excel(book, sheet_name="Pilot")
        FRAME.to_excel(book, sheet_name="Main")
    with pytest.raises(InputError, match=r"'Pilot', 'Main'.*`sheet`"):
        read_dataset([path])
    assert_is_the_table(read_dataset([path], Layout(group="group", sheet="main")))


def test_another_encoding_can_be_named(read):
    assert read("ген,b\n1.5,2\n3,5\n".encode("cp1251"), encoding="cp1251").data.names == [
        "ген",
        "b",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("0.125", "high"), "row 3, column 'protéine' holds 'high'"),
        ("Title\n\n" + CLEAN.replace("7.5", "<0.1"), "row 6, column 'protéine' holds '<0.1'"),
        ("a,b\n1.5,low\n2,low\n4,0.3\n", "row 2, column 'b' holds 'low'"),
        ("a,b\n1.5,5%\n2,6%\n4,7.5%\n", "row 2, column 'b' holds '5%'"),
        ("a,b\n" + "1.5,2\n" * 300 + "1,oops\n", "row 302, column 'b' holds 'oops'"),
        (CLEAN.replace("7.5", "Inf"), "row 4, column 'protéine' is infinite"),
        (CLEAN.replace(",c\n", ",b\n"), "named 'b': first in columns 4 and 5"),
        (CLEAN.replace("s10", "s1"), "row 4, column 'sample' repeats 's1'"),
        (CLEAN.replace("7.5,", ""), "Row 4 of"),
        (CLEAN.replace("7.5,", "7,5,"), "has 6 cell(s) where the header has 5"),
        ("a,b\n" + "1.5,2\n" * 300 + "1,5,2\n", "line 302"),
        (CLEAN.replace(",b,", ",,"), "row 2, column '' holds '-2.25', but has no name"),
        (CLEAN + "Total,,1242.125,0.75,7.5\n", "row 5, column 'sample' holds 'Total'"),
        ("a\tb\n1,234\t5\n2,500\t7\n", "`decimal`"),
        ("a;b\n1.234;5\n987;7\n", "`decimal`"),
        ("a;b\n1,5;1.234\n2,25;7\n", "row 2, column 'b' holds '1.234', whose decimal mark"),
        ("7157,672,1956\n3,5,8\n4,1,9\n", "`header=1`"),
        ("", "is empty"),
        (HEADER, "no rows of data"),
        (b"PK\x03\x04\x00\x00", "not plain text"),
    ],
)
def test_a_fault_is_reported_with_its_place(read, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(content)


def test_long_files_keep_late_and_long_ids_whole(read):
    ids = ["7"] * 3000 + ["007"] * 3000 + ["NA"]
    for last in ["s8", "an ID far longer than any before it"]:
        rows = [f"{name},{row},0.5\n" for row, name in enumerate([*ids, last])]
        assert read("id,t,a\n" + "".join(rows), time="t").ids.tolist() == ["007", "7", "NA", last]


@pytest.mark.parametrize(("decimal", "expected"), [(",", [1.234, 2.5]), (".", [1234, 2500])])
def test_the_decimal_field_settles_a_doubt(read, decimal, expected):
    dataset = read("a\tb\n1,234\t5\n2,500\t7\n", decimal=decimal)
    assert dataset.data.values[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("first_row", "fields", "names", "n_samples"),
    [
        ("0.5,0.25,3", {}, ["x0", "x1", "x2"], 3),
        ("0,1,2", {}, ["0", "1", "2"], 2),
        ("# a,b,c", {}, ["a", "b", "c"], 2),
        ("7157,672,1956", {"header": 1}, ["7157", "672", "1956"], 2),
        ("7157,672,1956", {"header": 0}, ["x0", "x1", "x2"], 3),
    ],
)
def test_a_first_row_is_a_header_or_data(read, first_row, fields, names, n_samples):
    data = read(first_row + "\n1.5,2,4\n2,7,1\n", **fields).data
    assert (data.names, len(data.values)) == (names, n_samples)


def test_a_header_from_numpy_savetxt_with_spaces(tmp_path):
    np.savetxt(tmp_path / "a.txt", [[1.5, 2], [4, 3], [0, 1]], header="a b")
    data = read_dataset([tmp_path / "a.txt"]).data
    assert (data.names, data.values[0].tolist()) == (["a", "b"], [1.5, 2])


@pytest.mark.parametrize("cell", ["<0.1", "about 1.5"])
def test_a_faulty_first_value_does_not_make_its_row_the_header(read, cell):
    with pytest.raises(InputError, match="could be the header or data"):
        read(f"{cell},0.25,-1.5\n0.5,1.25,2.5\n1.5,0.75,3.5\n")
