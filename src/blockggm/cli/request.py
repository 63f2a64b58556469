"""What the user asked for: a command, its files, and the flags that were given."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blockggm.cli import flags
from blockggm.cli.flags import Flag


@dataclass(frozen=True)
class Command:
    """A question, with the names of the estimators that answer it. Recordings go with tables."""

    name: str
    help: str
    for_tables: str
    for_curves: str
    own_flags: tuple[Flag, ...]
    compares_groups: bool = False
    own_reading: tuple[Flag, ...] = ()
    own_output: tuple[Flag, ...] = ()

    @property
    def model_flags(self) -> tuple[Flag, ...]:
        return (
            *flags.MODEL,
            *self.own_flags,
            *flags.TABLES,
            *flags.CURVES,
            *flags.RECORDINGS,
            *flags.RUNNING,
        )

    @property
    def reading_flags(self) -> tuple[Flag, ...]:
        return *flags.READING, *self.own_reading

    @property
    def all_flags(self) -> tuple[Flag, ...]:
        return (
            *flags.OUTPUT,
            *self.model_flags,
            *self.own_output,
            *flags.CLUSTER,
            *self.reading_flags,
        )


@dataclass(frozen=True)
class Request:
    command: Command
    files: list[Path]
    given: dict[str, Any]

    def values(self, of: Iterable[Flag]) -> dict[str, Any]:
        """Return the values of those flags that were given."""
        return {flag.key: self.given[flag.key] for flag in of if flag.key in self.given}

    @property
    def flag_names(self) -> dict[str, str]:
        return {flag.key: flag.name for flag in self.command.all_flags}

    @property
    def command_line(self) -> str:
        """The shell command that asks for the same."""
        return shlex.join(["blockggm", self.command.name, *map(str, self.files), *self._words()])

    def _words(self) -> Iterator[str]:
        for key, value in self.values(self.command.all_flags).items():
            for each in value if isinstance(value, list) else [value]:
                yield flags.BY_KEY[key].opposite if each is False else self.flag_names[key]
                if not isinstance(each, bool):
                    yield str(each)
