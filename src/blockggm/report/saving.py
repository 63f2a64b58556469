"""Save a result as a folder, and load it back."""

import csv
import json
from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from types import UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

import pandas as pd

from blockggm.errors import InputError
from blockggm.findings import Findings, Summary, findings_of
from blockggm.report import arrays
from blockggm.report.folder import (
    CSV_TABLES,
    FORMAT,
    SUMMARY,
    check_folder,
    digest,
    locate,
    read_summary,
    replace_files,
)
from blockggm.report.graphml import as_graphml
from blockggm.report.migrations import from_version_1, with_optional_fields
from blockggm.report.positions import Positions
from blockggm.report.text import not_a_formula
from blockggm.report.wording import finding
from blockggm.steps import Step

FORMAT_VERSION = 2
_ARRAYS = "arrays.npz"


def save(model: Any, folder: str | PathLike[str], *, positions: Positions | None = None) -> None:
    """Write the edges, figures and report of a fitted model, or of a loaded result.

    An earlier result in the folder is replaced, whole or not at all. Other files are left alone.
    `positions` places the nodes, as in `plot_network`.
    """
    check_folder(Path(folder))
    replace_files(Path(folder), render(findings_of(model), positions))


def load(folder: str | PathLike[str]) -> Findings:
    """Read a result that `save` or `--out` wrote. Nothing is unpickled."""
    folder = Path(folder)
    path = locate(folder, SUMMARY)
    if not path.is_file():
        raise InputError(f"{folder} has no {SUMMARY} of blockggm. Give the folder of a result.")
    damaged = InputError(
        f"{_ARRAYS} or {SUMMARY} in {folder} is missing or damaged, or is not blockggm's. Copy the "
        "whole folder again, or repeat the run."
    )
    summary = read_summary(path)
    if summary is None or not isinstance(summary.get("format_version"), int):
        raise damaged
    if summary["format_version"] not in (1, FORMAT_VERSION):
        raise InputError(
            f"{folder} is in format {summary['format_version']}, and this version of blockggm "
            f"reads up to {FORMAT_VERSION}. Upgrade blockggm."
        )
    path = locate(folder, _ARRAYS)
    content = path.read_bytes() if path.is_file() else b""
    if digest(content) != summary["files"].get(_ARRAYS):
        raise damaged
    try:
        return _findings(summary, content)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise damaged from error


def _findings(summary: dict[str, Any], content: bytes) -> Findings:
    if summary["format_version"] == 1:
        summary = from_version_1(summary)
    summary = with_optional_fields(summary)
    summary["steps"] = [Step(**each) for each in summary["steps"]]
    kinds = get_type_hints(Summary)
    for name, kind in (kinds | {"variables": list[str]}).items():
        if not _conforms(summary[name], kind):
            raise TypeError(f"{name} is {summary[name]!r}")
    numbers = arrays.unpack(content, summary["variables"], summary["classes"])
    return Findings(**{name: summary[name] for name in kinds}, **numbers)


def _conforms(value: Any, kind: Any) -> bool:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Literal:
        return value in parts
    if origin is UnionType:
        return any(_conforms(value, part) for part in parts)
    if origin is list:
        return isinstance(value, list) and all(_conforms(each, parts[0]) for each in value)
    return kind is Any or isinstance(value, (int, float) if kind is float else origin or kind)


def render(result: Findings, positions: Positions | None) -> dict[str, bytes]:
    """Return the content of every file in the result's folder."""
    from blockggm.report.gallery import draw_pictures
    from blockggm.report.page import as_html

    pictures = draw_pictures(result, positions)
    tables = result.tables | {"edges": result.edges, "nodes": result.nodes.reset_index()}
    files = {
        **{f"{picture.name}.svg": picture.file for picture in pictures},
        "report.html": as_html(result, pictures),
        **{f"{name}.csv": as_csv(tables[name]) for name in CSV_TABLES if name in tables},
        "graph.graphml": as_graphml(result),
        _ARRAYS: arrays.pack(result),
    }
    return files | {SUMMARY: _summary(result, files)}


def _summary(result: Findings, files: dict[str, bytes]) -> bytes:
    summary = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "finding": finding(result),
        "n_edges": result.graph.n_edges,
        **{field.name: getattr(result, field.name) for field in fields(Summary)},
        "steps": [asdict(each) for each in result.steps],
        "files": {name: digest(content) for name, content in files.items()},
        "variables": result.graph.names,
    }
    return (json.dumps(summary, indent=2, allow_nan=False) + "\n").encode()


def as_csv(frame: pd.DataFrame) -> bytes:
    texts = frame.select_dtypes(exclude=["number", "bool"])
    safe = frame.assign(**{str(name): texts[name].map(not_a_formula) for name in texts})
    text = safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    # Without a byte-order mark, Excel takes UTF-8 for the local code page.
    return text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace")
