"""Group labels and subjects, checked and turned into codes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from blockggm.errors import InputError, quoted
from blockggm.numerics.arrays import Ints


@dataclass(frozen=True)
class Labels:
    """`codes` index `classes`, which is in order of first appearance."""

    codes: Ints
    classes: NDArray[Any]

    @property
    def sorted_codes(self) -> Ints:
        """The codes in the order of their labels, taken as text if only some of them are."""
        mixed = len({isinstance(label, str) for label in self.classes}) > 1
        return np.argsort(self.classes.astype(str) if mixed else self.classes)

    def describe(self, group: int) -> str:
        """Return " in group 'a'" for a message, or nothing if there is only one."""
        return f" in group {str(self.classes[group])!r}" if len(self.classes) > 1 else ""


def encode(labels: Any, n_samples: int, name: str) -> Labels:
    values = np.asarray(labels)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.shape != (n_samples,):
        raise InputError(
            f"{name} has shape {values.shape}, but there are {n_samples} samples. Give one label "
            "for each."
        )
    codes, classes = pd.factorize(values)
    if (codes < 0).any():
        raise InputError(
            f"{name} is missing for sample {np.argmin(codes) + 1}. Label that sample, or drop it."
        )
    return Labels(codes, np.asarray(classes))


def encode_groups(labels: Any, n_samples: int, most: int | None) -> Labels:
    """Encode the labels of at least two groups, and at most `most`."""
    if labels is None:
        raise InputError(
            "This model requires y to be passed, but the target y is None. Give each sample's "
            "group (on the command line: --group COLUMN, or one file per group)."
        )
    groups = encode(labels, n_samples, "The group label")
    count = len(groups.classes)
    if count < 2 or (most is not None and count > most):
        wanted = "two groups" if most == 2 else "two or more groups"
        raise InputError(
            f"This model compares {wanted}, but the labels have {count} class"
            f"{'es' if count > 1 else ''}: {quoted(groups.classes)}. Pass the samples of {wanted}."
        )
    return groups


def one_group(n_samples: int) -> Labels:
    return Labels(np.zeros(n_samples, np.intp), np.zeros(1))
