"""Check that there is something to learn from."""

import numpy as np

from blockggm.errors import InputError, quoted
from blockggm.numerics.arrays import Floats, Ints, Mask
from blockggm.samples.design import Design

# A spread below this share of the values' size is rounding error.
_CONSTANT = 1e-13


def checked_energies(
    values: Floats, names: list[str], design: Design, zeros_allowed: bool = False
) -> Floats:
    """Refuse variables with no variation. Return each square over its group's mean one."""
    design.require_replicates()
    values = values.reshape(*values.shape[:2], -1)
    energies = np.empty(values.shape[:2])
    for group in range(design.n_groups):
        rows, where = design.groups == group, design.describe(group)
        own = values[rows]
        observed = ~np.isnan(own)
        rare = observed.any(axis=2).sum(axis=0) < 2
        refuse_variables(rare, names, f"observed less than twice{where}")
        own[~observed] = 0
        means = own.sum(axis=0) / np.maximum(observed.sum(axis=0), 1)
        own -= means
        own *= observed
        energy = np.einsum("npt,npt->np", own, own)
        energies[rows] = energy / np.maximum(energy.mean(axis=0), 1e-300)
        floor = _CONSTANT**2 * (means**2).sum(axis=1)
        constant = (energy.mean(axis=0) <= floor) & ((floor > 0) | (not zeros_allowed))
        refuse_variables(constant, names, f"constant{where}")
    return energies


def canonical_orders(energies: Floats) -> tuple[Ints, Ints]:
    """Return orders of the samples and of the variables that ignore the given ones, and units.

    Resamples and ties then fall alike however the data was sorted.
    """
    variables = np.argsort(np.sqrt(energies.sum(axis=1)) @ energies, kind="stable")
    weights = np.sqrt(1 + np.argsort(variables))
    return np.argsort(energies @ weights, kind="stable"), variables


def refuse_variables(faulty: Mask, names: list[str], fault: str) -> None:
    if faulty.any():
        culprits = [names[j] for j in np.flatnonzero(faulty)]
        subject = "Variable {} is" if len(culprits) == 1 else "Variables {} are"
        raise InputError(
            f"{subject.format(quoted(culprits))} {fault}, so no connection can be estimated. Leave "
            f"{'it' if len(culprits) == 1 else 'them'} out; from a file, with `drop`."
        )
