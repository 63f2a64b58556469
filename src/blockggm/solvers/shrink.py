"""The exact minimiser of a diagonal quadratic in one block, plus a penalty on its norm."""

import numpy as np

from blockggm.numerics.arrays import Floats
from blockggm.numerics.compiled import inner_kernel


@inner_kernel
def soft_threshold(value: float, threshold: float) -> float:
    return value - min(max(value, -threshold), threshold)


@inner_kernel
def shrink_block(
    linear: Floats, curvature: Floats, penalty: float, guess: float, looseness: float = 1e-7
) -> bool:
    """Replace the `linear` term, g, by the d that minimises ½ Σ h d² − g·d + penalty ‖d‖.

    `guess` is roughly ‖d‖, and the error is of the order of `looseness` squared. Returns False if
    there is no minimum.
    """
    total = flat = 0.0
    for i in range(len(linear)):
        total += linear[i] * linear[i]
        flat += linear[i] * linear[i] * (curvature[i] == 0)
    if flat > penalty * penalty:
        return False
    norm = 0.0
    if total > penalty * penalty:
        norm = _block_norm(linear, curvature, penalty, guess, looseness) if penalty > 0 else 1.0
    for i in range(len(linear)):
        denominator = curvature[i] * norm + penalty
        linear[i] *= norm / denominator if denominator > 0 else 0.0
    return True


@inner_kernel
def _block_norm(
    linear: Floats, curvature: Floats, penalty: float, norm: float, looseness: float
) -> float:
    """Solve Σ (g / (h t + λ))² = 1 for t."""
    if len(linear) == 1:
        return float((abs(linear[0]) - penalty) / curvature[0])
    # The sum to the power −½ is concave and nearly linear in t, so Newton's method is safe on it.
    for _ in range(100):
        total = slope = 0.0
        for i in range(len(linear)):
            reciprocal = 1 / (curvature[i] * norm + penalty)
            term = (linear[i] * reciprocal) ** 2
            total += term
            slope += term * curvature[i] * reciprocal
        excess = np.sqrt(total) - 1
        norm = max(norm + total * excess / slope, 0.0)
        if abs(excess) < looseness:
            break
    return norm
