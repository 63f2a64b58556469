"""Data with known blocks: the chain, tree and lattice of the GRAB paper, and shared factors."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from blockggm.data import Table
from blockggm.errors import InputError
from blockggm.evaluation.changes import draw_gaussian
from blockggm.numerics.arrays import Floats, Mask

Layout = Literal["chain", "tree", "lattice"]


@dataclass(frozen=True)
class Modules:
    """A table drawn from `precision`, its p × p mask of edges, and each block's variables."""

    table: Table
    precision: Floats
    edges: Mask
    blocks: list[list[str]]


def simulate_modules(
    layout: Layout = "chain",
    n_blocks: int = 10,
    n_variables: int = 400,
    n_samples: int = 100,
    shared: float = 0.25,
    density: float = 0.2,
    seed: int = 0,
) -> Modules:
    """Draw a network whose edges lie within blocks, and samples from it.

    Neighbouring blocks have about the fraction `shared` of their variables in common. Two
    variables in a common block are joined with probability `density`.

    >>> [len(block) for block in simulate_modules("chain", 3, n_variables=50).blocks]
    [20, 20, 20]
    """
    rng = np.random.default_rng(seed)
    membership = _membership(_neighbours(layout, n_blocks, rng), n_blocks, n_variables, shared)
    membership = rng.permutation(membership)
    edges = np.triu((membership @ membership.T) & (rng.random((n_variables,) * 2) < density), 1)
    edges |= edges.T
    precision = 1.1 * np.diag(np.maximum(edges.sum(axis=1), 1)) - edges
    deviations = np.sqrt(np.linalg.inv(precision).diagonal())
    precision *= np.outer(deviations, deviations)
    table = Table(draw_gaussian(precision, n_samples, rng))
    blocks = [[table.names[i] for i in np.flatnonzero(column)] for column in membership.T]
    return Modules(table, precision, edges, blocks)


def simulate_factors(
    n_blocks: int = 10,
    n_variables: int = 600,
    n_samples: int = 200,
    general: float = 0.35,
    negative: float = 0.0,
    seed: int = 0,
) -> tuple[Table, list[list[str]]]:
    """Draw samples of blocks that each follow a factor of their own. Also return the blocks.

    The largest block is eight times the smallest, and a third of the variables are in none.
    Loadings lie between 0.4 and 0.75, and the share `negative` have the opposite sign. Every
    variable also has a loading of about `general` on one general factor.

    >>> [len(block) for block in simulate_factors(2, n_variables=54)[1]]
    [4, 32]
    """
    rng, sizes = np.random.default_rng(seed), np.geomspace(1, 8, n_blocks)
    labels = np.repeat(
        np.arange(n_blocks), np.rint(sizes / sizes.sum() * n_variables * 2 / 3).astype(int)
    )
    labels = rng.permutation(np.append(labels, np.full(n_variables - len(labels), -1)))
    membership = labels == np.arange(n_blocks)[:, None]
    own = rng.uniform(0.4, 0.75, n_variables) * np.where(rng.random(n_variables) < negative, -1, 1)
    loadings = np.vstack([membership * own, general * rng.uniform(0.6, 1.4, n_variables)])
    noise = np.sqrt(np.maximum(1 - (loadings**2).sum(axis=0), 0.1))
    factors = rng.normal(size=(n_samples, n_blocks + 1))
    table = Table(factors @ loadings + noise * rng.normal(size=(n_samples, n_variables)))
    return table, [[table.names[j] for j in np.flatnonzero(row)] for row in membership]


def _neighbours(layout: Layout, n_blocks: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    side = round(n_blocks**0.5)
    if layout == "chain":
        return [(k - 1, k) for k in range(1, n_blocks)]
    if layout == "tree":
        return [(int(rng.integers(k)), k) for k in range(1, n_blocks)]
    if layout == "lattice" and side**2 == n_blocks:
        across = [(k - 1, k) for k in range(n_blocks) if k % side]
        return across + [(k - side, k) for k in range(side, n_blocks)]
    raise InputError("Choose 'chain', 'tree', or 'lattice' with a square number of blocks.")


def _membership(
    neighbours: list[tuple[int, int]], n_blocks: int, n_variables: int, shared: float
) -> Mask:
    """Give each pair of neighbours its common variables, and the rest to the smallest blocks."""
    size = n_variables / max(n_blocks - shared * len(neighbours), 1)
    common = min(round(shared * size), n_variables // max(len(neighbours), 1))
    membership = np.zeros((n_variables, n_blocks), bool)
    for index, pair in enumerate(neighbours):
        membership[index * common : (index + 1) * common, pair] = True
    sizes = membership.sum(axis=0)
    for variable in range(len(neighbours) * common, n_variables):
        membership[variable, sizes.argmin()] = True
        sizes[sizes.argmin()] += 1
    return membership
