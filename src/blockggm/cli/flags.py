"""Every flag, declared once. A flag's `key` is the Layout field or the parameter that it sets."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer


@dataclass(frozen=True)
class Flag:
    name: str
    metavar: str
    kind: Any
    help: str
    target: str = ""
    panel: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    opposite: str = ""

    @property
    def key(self) -> str:
        return self.target or self.name.removeprefix("--").replace("-", "_")

    def parameter(self) -> Parameter:
        """Return what Typer reads. The default is None, to tell which flags were given."""
        option = typer.Option(
            f"{self.name}/{self.opposite}" if self.opposite else self.name,
            help=self.help,
            metavar=self.metavar or None,
            rich_help_panel=self.panel,
            show_default=False,
            **self.options,
        )
        annotation: Any = Annotated[self.kind | None, option]
        return Parameter(self.key, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


BY_KEY: dict[str, Flag] = {}


def _panel(title: str, *flags: Flag) -> tuple[Flag, ...]:
    BY_KEY.update({flag.key: flag for flag in flags})
    return tuple(replace(flag, panel=title) for flag in flags)


def _automatic(
    name: str, metavar: str, kind: Callable[[str], Any], help: str, key: str, auto: Any = None
) -> Flag:
    """Declare a number that may be given as "auto", which by default is to leave it out."""

    def parse(text: str) -> Any:
        try:
            return auto if text == "auto" else kind(text)
        except ValueError:
            wanted = "a whole number" if kind is int else "a number"
            raise typer.BadParameter(f"{text!r} is not {wanted}, or 'auto'.") from None

    return Flag(name, metavar, str, help, key, options={"parser": parse})


class Band(NamedTuple):
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low}:{self.high}"


def _band(text: str) -> Band:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not two frequencies, such as 8:12.") from None
    return Band(low, high)


def _criterion(help: str) -> Flag:
    return Flag("--criterion", "RULE", str, f"How to choose the edges: {help}.")


READING = _panel(
    "Reading the data",
    Flag("--group", "COLUMN", str, "The column of group labels."),
    Flag("--adjust", "A,B", list[str], "The columns of covariates, such as age and batch."),
    Flag("--labels", "FILE", Path, "A table of each sample ID's group and covariates."),
    Flag("--sample", "COLUMN", str, "The column of sample IDs."),
    Flag("--subject", "COLUMN", str, "Whom each sample is from, if a subject gave several."),
    Flag("--time", "COLUMN", str, "The column of times, for curves."),
    Flag("--variable", "COLUMN", str, "The column of variable names in a long table."),
    Flag("--value", "COLUMN", str, "The column of values in a long table."),
    Flag("--columns", "A,B", list[str], "The variables to keep. FIRST:LAST is a run of them."),
    Flag("--drop", "A,B", list[str], "The variables to leave out."),
    Flag("--transpose", "", bool, "Variables are in rows."),
    Flag("--covariance", "N", int, "The file is a covariance or correlation matrix of N samples."),
    Flag("--header", "ROW", int, "The row of column names, from 1; 0 if there is none."),
    Flag("--decimal", "MARK", str, "The decimal mark: a point or a comma."),
    Flag("--encoding", "NAME", str, "The encoding, unless UTF-8, UTF-16 or Windows-1252."),
    Flag("--sheet", "NAME", str, "The sheet of a workbook."),
    Flag("--files", "TEXT", str, "In a folder, read only the files whose path contains this."),
    Flag("--recordings", "", bool, "Rows are times, in series that share no time origin."),
    Flag("--curves", "", bool, "A folder's files have no times, but are aligned to an event."),
    Flag("--rate", "HZ", float, "The sampling rate of recordings.", "sampling_rate"),
)
TRAIT = _panel(
    "Reading the data",
    Flag("--trait", "COLUMN", str, "The column of a number, such as age, in place of groups."),
)
OUTPUT = _panel(
    "Output",
    Flag("--out", "DIR", Path, "Write the edges, the figures and report.html to this folder."),
    Flag("--positions", "FILE", Path, "A table of name, x, y and perhaps z that places the nodes."),
    Flag("--quiet", "", bool, "Show no progress or summary; only warnings and errors."),
)
MODEL = _panel(
    "Model",
    Flag("--fdr", "Q", float, "The false discovery rate of the edges; 0.1 by default."),
    Flag("--edges", "N", int, "Report the largest graph with at most N edges.", "n_edges"),
    _automatic("--alpha", "A", float, "The penalty. By default the data chooses it.", "alpha"),
    _automatic(
        "--resamples", "N", int, "Subsamples that rate each edge's stability.", "n_resamples"
    ),
    Flag("--no-standardize", "", bool, "Keep the variables' own scales.", "standardize"),
)
TABLES = _panel(
    "Tables",
    Flag(
        "--ranks",
        "",
        bool,
        "Use ranks, or never do. By default skewed or heavy-tailed tables get them.",
        "nonparanormal",
        opposite="--no-ranks",
    ),
    Flag("--measurement", "KIND", str, "auto (the default), continuous, ordinal or counts."),
    Flag(
        "--no-repair",
        "",
        bool,
        "Use every row and variable, and take rows as independent.",
        "repair",
    ),
)
FACTORS = _panel(
    "Tables",
    _automatic("--factors", "K", int, "Hidden factors to allow for, or auto.", "n_factors", "auto"),
)
_LIKELIHOOD = _criterion("fdr (the default), ebic, bic, aic, cv or stars")
ONE_NETWORK = _panel(
    "Model",
    _LIKELIHOOD,
    Flag("--penalize-diagonal", "", bool, "Penalise the diagonal too."),
    Flag(
        "--penalty-weights",
        "FILE",
        Path,
        "A square table of prior weights, with names: 0 keeps a pair in, inf keeps it out.",
    ),
)
BLOCKS = _panel(
    "Blocks",
    _automatic("--blocks", "K", int, "The number of blocks.", "n_blocks"),
    _automatic("--overlap", "X", float, "Extra memberships per variable.", "overlap"),
    Flag("--strength", "X", float, "How much pairs within blocks are favoured, 0 to 1."),
    Flag("--budget", "X", float, "The paper's bound on the memberships' mean squared norm."),
    Flag("--hard", "", bool, "Put every variable in exactly one block."),
)
GENE_SETS = _panel(
    "Blocks",
    Flag("--gene-sets", "FILE", Path, "A GMT file of sets to test for enrichment in each block."),
)
CHANGES = _panel(
    "Model",
    _criterion("test (the default) or scv"),
    Flag("--level", "P", float, "The significance level of the test; 0.05 by default."),
    _automatic("--permutations", "N", int, "Permutations; 0 skips the test.", "n_permutations"),
    _automatic("--shrinkage", "X", float, "Shrinkage of the covariances, 0 to 1.", "shrinkage"),
    Flag("--threshold", "X", float, "Report only changes larger than this."),
)
JOINT = _panel(
    "Model",
    _LIKELIHOOD,
    Flag("--coupling", "KIND", str, "group (the default), fused or fused_entries."),
    _automatic(
        "--alpha-coupling", "A", float, "The penalty that ties the groups.", "alpha_coupling"
    ),
)
CURVES = _panel(
    "Curves",
    _automatic("--components", "M", int, "Principal components per variable.", "n_components"),
    _automatic("--basis-size", "L", int, "Functions fitted to each curve.", "n_basis"),
    Flag("--basis", "KIND", str, "bspline (the default) or fourier."),
)
RECORDINGS = _panel(
    "Recordings",
    Flag("--band", "LOW:HIGH", str, "Use this band of frequencies.", options={"parser": _band}),
)
_SEEDS = {"min": 0, "max": 2**32 - 1}
RUNNING = _panel(
    "Running",
    Flag("--seed", "N", int, "The seed; 0 by default.", "random_state", options=_SEEDS),
    Flag("--jobs", "N", int, "Resamples to run at once; by default up to one per core.", "n_jobs"),
)
CLUSTER = _panel("Running", Flag("--scheduler", "ADDRESS", str, "Resample on this Dask cluster."))
