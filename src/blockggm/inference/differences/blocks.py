"""Score tests of the candidates' blocks of Δ, with sandwich variances."""

from collections.abc import Sequence
from contextlib import suppress
from math import isqrt
from typing import NamedTuple

import numpy as np
from scipy import special

from blockggm.inference.differences.refit import BlockScores
from blockggm.inference.fdr import chi_square_surprise, simes
from blockggm.numerics.arrays import Floats, Ints
from blockggm.numerics.linalg import inverse_roots


class BlockTests(NamedTuple):
    """`surprises` rank the candidates by their drop in loss, which does not level off as t does."""

    p_values: Floats
    surprises: Floats


def block_tests(scores: Sequence[BlockScores], edges: Ints, n_units: int) -> BlockTests:
    """Test each candidate in all contrasts. `edges` are the chosen ones off the diagonal.

    A whole block of curves spends M² degrees of freedom. So it is also tested along the identity,
    a change of coupling without a lag, and along the shape that the other changes share.
    """
    (count, area), tests = scores[0].gradients.shape, [_sandwich_tests(scores, n_units)]
    if area == 1:
        return tests[0]
    shapes: list[Floats] = [np.tile(np.eye(isqrt(area)).ravel(), (count, 1))]
    if len(edges):
        shapes.append(_shared_shapes(scores, edges, shapes[0]))
    for along in (own[:, None] for own in shapes):
        parts = [
            BlockScores(
                (along @ gradients[..., None])[..., 0],
                along @ influence,
                along @ curvatures @ along.mT,
            )
            for gradients, influence, curvatures in scores
        ]
        tests.append(_sandwich_tests(parts, n_units))
    p_values, surprises = zip(*tests, strict=True)
    return BlockTests(simes(*p_values), np.max(surprises, axis=0))


def _shared_shapes(scores: Sequence[BlockScores], edges: Ints, default: Floats) -> Floats:
    """Return for each candidate the first principal axis of the other edges' symmetric parts.

    A score given those edges is uncorrelated with their estimates, so the axis costs no freedom.
    """
    area, shapes = default.shape[1], default.copy()
    size = isqrt(area)
    solved = [
        np.linalg.solve(own.curvatures[edges], own.gradients[edges, :, None]) for own in scores
    ]
    blocks = np.reshape(solved, (len(scores), -1, size, size))
    flat = (blocks + blocks.mT).reshape(len(scores), -1, area)
    each = np.einsum("cka,ckb->kab", flat, flat)
    shapes[:] = np.linalg.eigh(each.sum(axis=0))[1][:, -1]
    others = np.linalg.eigh(each.sum(axis=0) - each)[1][..., -1]
    shapes[edges] = others if len(edges) > 1 else default[edges]
    return shapes


def _whitening(curvatures: Floats) -> Floats:
    # Cholesky's factor is five times as fast, but a candidate may be a copy of a chosen block.
    with suppress(np.linalg.LinAlgError):
        if curvatures.shape[1] > 1:
            return np.linalg.inv(np.linalg.cholesky(curvatures))
    return inverse_roots(curvatures)


def _sandwich_tests(scores: Sequence[BlockScores], n_units: int) -> BlockTests:
    """Compare each block's drop in loss with its expectation, on Satterthwaite's degrees."""
    area, drops, noises = scores[0].gradients.shape[1], [], []
    for gradients, influence, curvatures in scores:
        whiten = _whitening(curvatures + 1e-12 * np.eye(area))
        drops.append(((whiten @ gradients[..., None]) ** 2).sum(axis=(1, 2)))
        noises.append(whiten @ influence if area > 1 else whiten * influence)
    gains, noise = np.sum(drops, axis=0), np.concatenate(noises, axis=1)
    each = np.einsum("kan,kan->kn", noise, noise)
    expected, most = np.maximum(each.sum(axis=1), 1e-300), area * max(len(scores) - 1, 1)
    # Leaving out each unit's product with itself makes tr(V²) unbiased.
    squares = ((noise @ noise.mT) ** 2).sum(axis=(1, 2)) - (each**2).sum(axis=1)
    freedom = np.clip(expected**2 / np.maximum(squares, expected**2 / most + 1e-300), 1, most)
    spare = min(2 * max(n_units - 1, 1), noise.shape[2])
    p_values = special.fdtrc(freedom, freedom * spare, gains / expected)
    return BlockTests(p_values, chi_square_surprise(most, most * gains / np.median(expected)))
