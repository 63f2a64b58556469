"""Rotate Z, which the objective leaves free."""

import numpy as np
from scipy import linalg

from blockggm.numerics.arrays import Floats, Ints

_MOST_ROUNDS = 50


def rotate_towards(membership: Floats, targets: Floats) -> Floats:
    """Return the rotation of Z that is nearest to `targets`."""
    left, _, right = np.linalg.svd(membership.T @ targets)
    rotated: Floats = membership @ (left @ right)
    return rotated


def align(membership: Floats) -> tuple[Floats, Ints]:
    """Rotate Z so that each row lies near an axis. Return it with each row's axis, using them all.

    The objective sees only ZZᵀ, so any rotation of Z is as good. The search starts from K rows
    that are far apart.
    """
    n_modules = membership.shape[1]
    anchors = linalg.qr(membership.T, mode="r", pivoting=True)[1][:n_modules]
    targets, labels = np.zeros_like(membership), np.full(len(membership), -1)
    targets[anchors] = np.eye(n_modules)
    for _ in range(_MOST_ROUNDS):
        rotated = rotate_towards(membership, targets)
        previous, labels = labels, rotated.argmax(axis=1)
        if np.array_equal(previous, labels):
            break
        targets = np.eye(n_modules)[labels]
    if len(np.unique(labels)) < n_modules:
        labels[anchors] = np.arange(n_modules)
    return rotated, labels
