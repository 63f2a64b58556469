"""Bring the summary of an earlier format up to the present one."""

import re
from dataclasses import asdict
from typing import Any

from blockggm.steps import METHODS, Step, step

_ADVICE = re.compile(r"--[a-z]|`|\w=")
_MODELS = {
    "GraphicalLasso": ("graphical_lasso", "network"),
    "FunctionalGraphicalLasso": ("functional_graphical_lasso", "network"),
    "GRAB": ("grab", "network"),
    "JointGraphicalLasso": ("joint", "joint"),
    "DifferentialNetwork": ("dtrace", "difference"),
    "FuDGE": ("fudge", "difference"),
}


def from_version_1(summary: dict[str, Any]) -> dict[str, Any]:
    """It had no steps, so its methods are told from its settings, notes and explanation."""
    settings, has_table = summary["settings"], summary["n_components"] is None
    # A subclass has a name of its own.
    other = "joint" if "coupling" in settings else "difference" if summary["classes"] else "network"
    method, kind = _MODELS.get(summary["model"], ("", other))
    names = [method, "ranks" * (has_table and settings.get("nonparanormal", False))]
    names.append("standardized" if settings["standardize"] else "unstandardized")
    told = re.split(r"(?<=\.) (?=[A-Z])", " ".join([*summary["notes"], summary["explanation"]]))
    texts = [sentence for sentence in told if not _ADVICE.search(sentence)]
    steps = [*map(step, filter(None, names)), *(Step("text", {}, t, [METHODS], []) for t in texts)]
    return summary | {"kind": kind, "steps": [asdict(each) for each in steps]}


def with_optional_fields(summary: dict[str, Any]) -> dict[str, Any]:
    """A summary of any version may lack these."""
    return {"group_sizes": [], "n_subjects": None, "time_unit": None, "trait": None} | summary
