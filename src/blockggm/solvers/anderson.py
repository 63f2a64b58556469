"""Anderson extrapolation of a fixed-point iteration."""

from typing import NamedTuple

import numpy as np

from blockggm.numerics.arrays import Floats
from blockggm.numerics.compiled import allocating_kernel, inner_kernel, kernel
from blockggm.numerics.small import invert

MEMORY = 6


class History(NamedTuple):
    """The last few iterates, and the steps that led to them."""

    points: Floats
    steps: Floats
    products: Floats
    workspace: Floats


@allocating_kernel
def new_history(point_size: int, step_size: int) -> History:
    return History(
        np.empty((MEMORY, point_size)), np.empty((MEMORY, step_size)),
        np.empty((MEMORY, MEMORY)), np.empty((MEMORY, MEMORY)),
    )  # fmt: skip


@inner_kernel
def extrapolate(history: History, count: int, point: Floats, step: Floats) -> None:
    """Record iterate number `count`, then move it to the mixture with the least step."""
    points, steps, products, workspace = history
    newest, used = count % MEMORY, min(count + 1, MEMORY)
    for i in range(len(point)):
        points[newest, i] = point[i]
    for i in range(len(step)):
        steps[newest, i] = step[i]
    for a in range(used):
        product = 0.0
        for i in range(len(step)):
            product += steps[a, i] * step[i]
        products[a, newest] = products[newest, a] = product
    mix(point, points, products, workspace, used, newest)


@kernel
def mix(
    point: Floats, points: Floats, products: Floats, inverse: Floats, used: int, newest: int
) -> None:
    """Move `point` from `points[newest]` to the mixture of `points[:used]` with the least step.

    `products` is the Gram matrix of their steps. `inverse` is overwritten, and may be the same.
    """
    for a in range(used):
        for b in range(used):
            inverse[a, b] = products[a, b] * (1 + 1e-8 * (a == b))
    if used == 1 or not invert(inverse, used):
        return
    total = 0.0
    for a in range(used):
        for b in range(1, used):
            inverse[a, 0] += inverse[a, b]
        total += inverse[a, 0]
    for a in range(used):
        weight = inverse[a, 0] / total
        for i in range(len(point) if a != newest else 0):
            point[i] += weight * (points[a, i] - points[newest, i])
