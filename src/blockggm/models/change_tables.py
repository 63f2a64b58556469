"""The tables of a difference, in the user's names."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from blockggm.inference.differences.permutation import Subnetworks
from blockggm.inference.differences.regression import LinearModel
from blockggm.inference.edges import EdgeTable
from blockggm.inference.fdr import q_values
from blockggm.samples.contrasts import Contrasts
from blockggm.samples.design import Design
from blockggm.samples.preparation import Preparation


def labelled(tests: EdgeTable, design: Design, sign: int) -> EdgeTable:
    """Turn the intervals with the weights, and give each group's own value a column."""
    columns = dict(tests.columns)
    if sign < 0:
        columns["lower"], columns["upper"] = -columns["upper"], -columns["lower"]
    for group in design.sorted_groups:
        where = "" if design.has_trait else f" in {design.classes[group]}"
        columns[f"partial correlation{where}"] = tests.groups[group].columns["weight"]
    return EdgeTable(tests.pairs, columns)


def subnetwork_table(sets: Subnetworks, preparation: Preparation) -> pd.DataFrame:
    sources, targets = np.sort(preparation.order[sets.pairs], axis=1).T
    names = pd.Index(preparation.names)
    return pd.DataFrame(
        {
            "subnetwork": sets.numbers,
            "source": names[sources],
            "target": names[targets],
            "statistic": -special.ndtri_exp(-sets.surprises - np.log(2)),
            "p_value": sets.p_values,
        }
    )


def amplitude_table(preparation: Preparation, contrasts: Contrasts, sign: int) -> pd.DataFrame:
    assert preparation.log_variances is not None
    logs, model = preparation.log_variances, LinearModel(contrasts)
    p_values, places = (
        model.p_values(logs[..., None], is_skewed=True),
        np.argsort(preparation.order),
    )
    columns: dict[str, Any] = {
        "variable": pd.Index(preparation.names)[preparation.order],
        "ratio": np.exp(np.clip(sign * model.effects(logs).estimates / 2, -700, 700)),
        "p_value": p_values,
        "q_value": q_values(p_values, 1 / len(p_values)),
    }
    return pd.DataFrame({name: own[places] for name, own in columns.items()})
