"""Keep users' text inert wherever it is shown."""

import re

# Control codes, lone surrogates, XML's non-characters, and marks that reverse the text after them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_FORMULA = re.compile(r"'*\s*[=+\-@]")


def printable(text: str, keep: str = "") -> str:
    r"""Spell out the characters that would drive a terminal or break an XML file.

    >>> print(printable("β\x1b[31m"))
    β\x1b[31m
    """
    return _UNPRINTABLE.sub(lambda hit: hit[0] if hit[0] in keep else ascii(hit[0])[1:-1], text)


def not_a_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run. Distinct names stay distinct.

    >>> [not_a_formula(name) for name in ("=1+1", "'=1+1", "5'UTR")]
    ["'=1+1", "''=1+1", "5'UTR"]
    """
    return f"'{text}" if _FORMULA.match(text) else text


def listed(names: list[str], most: int | None = None) -> str:
    """Join at `most` so many names, and count the rest."""
    rest = len(names) - len(names[:most])
    return ", ".join(names[:most]) + f" and {rest:,} more" * bool(rest)
