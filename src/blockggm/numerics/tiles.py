"""Visit the pairs of variables a strip at a time, so that no pM × pM matrix is ever held."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

_ENTRIES = 2**18
_LEAST_HEIGHT = 256
_SIDE = 768


def upper_strips(n_variables: int, block_size: int) -> Iterator[tuple[slice, slice]]:
    """Yield each strip's scores, and the scores from there on."""
    size = n_variables * block_size
    height = max(_ENTRIES // size, _LEAST_HEIGHT, block_size) // block_size
    for top in range(0, n_variables, height):
        bottom = min(top + height, n_variables)
        yield slice(top * block_size, bottom * block_size), slice(top * block_size, size)


def upper_tiles(n_variables: int, block_size: int) -> Iterator[tuple[slice, slice]]:
    """Yield the scores of square tiles, which fit in a cache, on and above the diagonal."""
    size, side = n_variables * block_size, max(_SIDE // block_size, 1) * block_size
    spans = [slice(start, min(start + side, size)) for start in range(0, size, side)]
    return combinations_with_replacement(spans, 2)
