"""Which named sets of variables are over-represented in which modules."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from blockggm.errors import InputError, quoted
from blockggm.inference.fdr import q_values

_SMALLEST_SET = 3
_LISTED = 0.05


def measured_sets(sets: Mapping[str, Collection[str]], names: list[str]) -> dict[str, set[str]]:
    """Return the measured members of each set that has enough of them to be tested."""
    known, measured = set(names), {}
    for name, members in sets.items():
        if isinstance(members, str) or not isinstance(members, Collection):
            raise InputError(f"The set {name!r} is {members!r}. Give a list of variables' names.")
        if len(own := known.intersection(map(str, members))) >= _SMALLEST_SET:
            measured[str(name)] = own
    if not measured:
        theirs = [str(member) for members in list(sets.values())[:3] for member in members]
        raise InputError(
            f"No set has {_SMALLEST_SET} of the measured variables. The sets name "
            f"{quoted(theirs) or 'nothing'}, and the variables are {quoted(names)}. Use the same "
            "identifiers, in the same case, in both."
        )
    return measured


def over_representation(
    modules: Sequence[list[str]], sets: Mapping[str, Collection[str]], names: list[str]
) -> pd.DataFrame:
    """Test every set in every module by the hypergeometric test, among the measured `names`.

    The q-values are over all those tests. The rows are those with p ≤ 0.05, best first by module.
    """
    from scipy.stats import hypergeom

    measured, index = measured_sets(sets, names), pd.Index(names)
    in_modules, in_sets = _indicators(modules, index), _indicators(list(measured.values()), index)
    overlaps = (in_modules @ in_sets.T).tocoo()
    module_sizes, set_sizes = in_modules.sum(axis=1), in_sets.sum(axis=1)
    cases = np.column_stack([overlaps.data, set_sizes[overlaps.col], module_sizes[overlaps.row]])
    # Large collections repeat few combinations of the three counts.
    distinct, places = np.unique(cases, axis=0, return_inverse=True)
    p_values = hypergeom.sf(distinct[:, 0] - 1, len(names), *distinct.T[1:])[places]
    n_tests = max(sum(map(bool, modules)), 1) * len(measured)
    table = pd.DataFrame(
        {
            "block": overlaps.row.astype(int) + 1,
            "set": np.array(list(measured), object)[overlaps.col],
            "size": cases[:, 1],
            "overlap": cases[:, 0],
            "fold": cases[:, 0] * len(names) / (cases[:, 1] * cases[:, 2]),
            "p_value": p_values,
            "q_value": q_values(p_values, 1 / n_tests),
        }
    )
    table = pd.DataFrame(table[p_values <= _LISTED]).sort_values(
        ["block", "p_value", "set"], ignore_index=True
    )
    members = [
        ", ".join(filter(measured[name].__contains__, modules[block - 1]))
        for block, name in zip(table["block"], table["set"], strict=True)
    ]
    table["members"] = pd.Series(members, dtype=table["set"].dtype)
    return table


def _indicators(sets: Sequence[Collection[str]], index: "pd.Index[str]") -> sparse.csr_array:
    columns = index.get_indexer(pd.Index([name for members in sets for name in members]))
    starts = np.cumsum([0, *map(len, sets)])
    return sparse.csr_array((np.ones(len(columns), int), columns, starts), (len(sets), len(index)))
