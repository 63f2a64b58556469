"""The fixed data of one independent part of a graphical lasso."""

from dataclasses import dataclass

from blockggm.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Part:
    """Some variables of a problem. The matrices are the whole problem's, not copies."""

    covariance: Floats
    penalty: Floats  # p × p, or one row that serves for all; its diagonal is not read
    diagonal_penalty: Floats
    members: Ints
    labels: Ints  # each member's connected component
