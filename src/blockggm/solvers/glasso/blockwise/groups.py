"""The fixed data of a blockwise problem, in a form that tells the compiler its shape."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from blockggm.numerics.arrays import Floats
from blockggm.numerics.compiled import inner_kernel


class Groups(NamedTuple):
    """The types show whether M is 1 and, for one group or two tables, Q.

    Loops over those then cost nothing, and all other shapes share two compilations.
    """

    covariances: Floats  # Q × pM × pM
    weights: tuple[float, ...] | Floats
    side: int | None  # M, or None for 1

    @classmethod
    def of(cls, covariances: Floats, weights: Iterable[float], block_size: int) -> "Groups":
        side = int(block_size) if block_size > 1 else None
        shares = np.fromiter(weights, float)
        known = tuple(shares) if len(shares) <= (1 if side else 2) else shares
        return cls(np.ascontiguousarray(covariances, float), known, side)

    @property
    def block_size(self) -> int:
        return self.side or 1


@inner_kernel
def dimensions(groups: Groups) -> tuple[int, int]:
    """Return Q and M."""
    return len(groups.weights), _or_one(groups.side)


@inner_kernel
def _or_one(side: int | None) -> int:
    return 1 if side is None else side
