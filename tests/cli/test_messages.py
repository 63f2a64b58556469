import re
from pathlib import Path

import pytest

from blockggm import cli, load
from blockggm.cli.app import COMMANDS
from blockggm.cli.messages import with_flags


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Set `n_edges=10` or `random_state`.", "Set --edges 10 or --seed."),
        ("`standardize=False`, `nonparanormal=True`", "--no-standardize, --ranks"),
        ("`subject='id'` or `drop=['id']`", "--subject 'id' or --drop 'id'"),
        (
            "the file's `decimal`, the groups' `labels`",
            "the file's --decimal, the groups' --labels",
        ),
        (
            "`drop` names '`time`', not \"it's `time`\"",
            "--drop names '`time`', not \"it's `time`\"",
        ),
        ("`subject='a`time`'`", "--subject 'a`time`'"),
        ("`tol` and `standardize=True` have no flag", "`tol` and `standardize=True` have no flag"),
    ],
)
def test_parameters_become_flags_and_names_stay(text, expected):
    assert with_flags(text) == expected


def test_every_flag_is_known_by_its_parameter():
    flags = [flag for command in COMMANDS for flag in command.all_flags]
    assert [with_flags(f"`{flag.key}`") for flag in flags] == [flag.name for flag in flags]


def test_notes_and_errors_name_flags(blockggm):
    advice = "name one with --group."
    assert advice in blockggm("network table.csv --edges 1 --out out").stdout
    assert load("out").notes[0].endswith(advice)
    assert "--drop names '`time`'" in blockggm("network table.csv --drop `time`").stderr


@pytest.mark.parametrize("layer", ["numerics", "data", "io", "solvers"])
def test_the_library_names_no_flag(layer):
    files = Path(cli.__file__).parents[1].joinpath(layer).rglob("*.py")
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    assert source
    assert re.findall(r"--[a-z]+", source) == []
