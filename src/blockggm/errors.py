"""The errors that users see. Each message names the cause and the remedy."""

from collections.abc import Iterable


class BlockGGMError(ValueError):
    """Base of every error that blockggm raises on purpose."""


class InputError(BlockGGMError):
    """The data or a setting cannot be used as given."""


class NoSolutionError(BlockGGMError):
    """The objective is unbounded, so no estimate exists at this penalty."""


class ClusterError(BlockGGMError):
    """A Dask cluster could not finish its share of the work."""


def quoted(items: Iterable[object], most: int = 5) -> str:
    """List the first few items for a message.

    >>> quoted("abc", most=2)
    "'a', 'b' and 1 more"
    """
    texts = [repr(str(item)) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
