"""Warnings and errors as plain sentences on standard error."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer

from blockggm.cli.flags import BY_KEY
from blockggm.errors import BlockGGMError
from blockggm.report.text import printable

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*["]"""
# A user's name, which is matched only to be skipped, or a parameter with or without a value.
_MENTION = re.compile(
    rf"(?<!\w)(?:{_QUOTED})|`(?P<key>\w+)(?:=(?P<value>(?:{_QUOTED}|[^`'\"])+))?`"
)
_FIT_ARGUMENTS = {"groups": "subject", "covariates": "adjust"}


def with_flags(text: str) -> str:
    """Rewrite the parameters that the library names in backticks as flags.

    >>> with_flags("Give `header=0`, `transpose=True` or `n_edges`.")
    'Give --header 0, --transpose or --edges.'
    """
    return _MENTION.sub(_as_flag, text)


def _as_flag(mention: re.Match[str]) -> str:
    flag, value = BY_KEY.get(_FIT_ARGUMENTS.get(mention["key"], mention["key"])), mention["value"]
    if flag is None:
        return mention[0]
    if value is None:
        return flag.name
    if flag.opposite and value == "False":
        return flag.opposite
    if flag.kind is bool:
        return flag.name if value == str(not flag.name.startswith("--no-")) else mention[0]
    return f"{flag.name} {value.strip('[]')}"


@contextmanager
def plain_messages() -> Iterator[None]:
    """Turn the failures that a user can mend into one line and exit status 1."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _say("Warning", message)
        try:
            yield
        except BrokenPipeError:
            raise  # Typer ends quietly, as `| head` expects.
        except BlockGGMError as error:
            _fail(error)
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            _fail(f"{where}{error.strerror or error}. Check the path and its permissions.")
        except MemoryError:
            _fail("Memory ran out. Use fewer variables (--columns), or fewer --jobs.")


def _fail(message: object) -> NoReturn:
    _say("Error", message)
    raise typer.Exit(1)


def _say(kind: str, message: object) -> None:
    print(f"{kind}: {printable(with_flags(str(message)))}", file=sys.stderr)
