"""FuDGE's own algorithm (appendix A), kept short as a reference for tests and benchmarks."""

import numpy as np

from blockggm.numerics.arrays import Floats, as_blocks, block_norms
from blockggm.solvers.solution import Solution


def proximal_gradient(
    S_x: Floats,
    S_y: Floats,
    penalty: float,
    block_size: int = 1,
    tol: float = 1e-6,
    start: Floats | None = None,
    max_iter: int = 100_000,
    accelerated: bool = False,
    step: float | None = None,
) -> Solution[Floats]:
    """Solve `dtrace`'s problem by proximal gradient steps, or by FISTA with restarts.

    Input is not checked, and an unbounded problem runs to `max_iter`.
    """
    step = step or largest_step(S_x, S_y)
    linear = S_y - S_x
    delta = ahead = np.zeros_like(S_x) if start is None else start
    momentum = 1.0
    for n_iter in range(1, max_iter + 1):
        gradient = S_x @ ahead @ S_y - linear
        previous, delta = delta, soft_threshold(ahead - step * gradient, step * penalty, block_size)
        if n_iter % 10 == 0 and violation(S_x, S_y, delta, penalty, block_size) <= tol:
            break
        change = delta - previous
        if not accelerated or np.vdot(ahead - delta, change) > 0:
            ahead, momentum = delta, 1.0
        else:
            last, momentum = momentum, (1 + np.sqrt(1 + 4 * momentum**2)) / 2
            ahead = delta + (last - 1) / momentum * change
    residual = violation(S_x, S_y, delta, penalty, block_size)
    objective = np.vdot(delta, S_x @ delta @ S_y / 2 - linear)
    objective += penalty * block_norms(delta, block_size).sum()
    return Solution(delta, residual <= tol, n_iter, residual, float(objective))


def largest_step(S_x: Floats, S_y: Floats) -> float:
    """Return 1 / (‖S_X‖₂ ‖S_Y‖₂)."""
    return float(1 / (np.linalg.eigvalsh(S_x)[-1] * np.linalg.eigvalsh(S_y)[-1]))


def soft_threshold(matrix: Floats, threshold: float, block_size: int) -> Floats:
    """Shorten each block by `threshold`, or to zero (equation A.6)."""
    norms = block_norms(matrix, block_size)
    return _scale_blocks(matrix, 1 - threshold / np.maximum(norms, threshold))


def violation(S_x: Floats, S_y: Floats, delta: Floats, penalty: float, block_size: int) -> float:
    """Return the largest block violation of the optimality conditions, over the penalty."""
    norms = block_norms(delta, block_size)
    subgradient = _scale_blocks(delta, penalty / np.where(norms > 0, norms, 1))
    excess = block_norms(S_x @ delta @ S_y - (S_y - S_x) + subgradient, block_size)
    return max(float((excess - penalty * (norms == 0)).max()), 0.0) / penalty


def _scale_blocks(matrix: Floats, factors: Floats) -> Floats:
    block_size = len(matrix) // len(factors)
    rows = as_blocks(matrix, block_size).reshape(len(factors), block_size, -1)
    return (rows * np.repeat(factors, block_size, axis=1)[:, None]).reshape(matrix.shape)
