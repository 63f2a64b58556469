"""The commands."""

from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

import typer

import blockggm
from blockggm.cli import flags
from blockggm.cli.messages import plain_messages
from blockggm.cli.request import Command, Request

COMMANDS = (
    Command(
        "network",
        "Find which variables are connected, given all the others.",
        "GraphicalLasso",
        "FunctionalGraphicalLasso",
        flags.ONE_NETWORK + flags.FACTORS,
    ),
    Command(
        "blocks",
        "Find a network together with its overlapping modules.",
        "GRAB",
        "GRAB",
        flags.ONE_NETWORK + flags.BLOCKS,
        own_output=flags.GENE_SETS,
    ),
    Command(
        "diff",
        "Find the connections that differ between groups, or change with a trait.",
        "DifferentialNetwork",
        "FuDGE",
        flags.CHANGES,
        compares_groups=True,
        own_reading=flags.TRAIT,
    ),
    Command(
        "joint",
        "Find what the networks of several groups share, and what is their own.",
        "JointGraphicalLasso",
        "JointGraphicalLasso",
        flags.JOINT + flags.FACTORS,
        compares_groups=True,
    ),
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"blockggm {blockggm.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """Learn networks from tables, curves and recordings."""


@app.command()
def demo() -> None:
    """Run two examples, which need no files."""
    with plain_messages():
        from blockggm.cli.demo import run_demo

        run_demo()


def _register(command: Command) -> None:
    def invoke(paths: list[Path], **values: Any) -> None:
        given = {key: value for key, value in values.items() if value is not None}
        with plain_messages():
            from blockggm.cli.run import run

            run(Request(command, paths, given))

    several = ", or one for each group" if command.compares_groups else ""
    argument = typer.Argument(metavar="FILE", help=f"A file or a folder of samples{several}.")
    files = Parameter("paths", Parameter.KEYWORD_ONLY, annotation=Annotated[list[Path], argument])
    options = [flag.parameter() for flag in command.all_flags]
    invoke.__signature__ = Signature([files, *options])  # type: ignore[attr-defined]
    invoke.__annotations__ = {each.name: each.annotation for each in (files, *options)}
    app.command(command.name, help=command.help)(invoke)


for _command in COMMANDS:
    _register(_command)
