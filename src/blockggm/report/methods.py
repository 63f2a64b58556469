"""A methods paragraph for a result, and the works that it cites."""

from blockggm.findings import Findings
from blockggm.steps import METHODS, sentences


def describe(result: Findings) -> tuple[str, list[str]]:
    """Return the paragraph and its references."""
    reached = "reached" if result.certificate["converged"] else "stopped short of"
    paragraph = [
        f"We analysed {result.n_samples:,} samples of {len(result.graph.names):,} variables in "
        f"blockggm {result.package_version}.",
        *sentences(result.steps, METHODS),
        f"The solver {reached} its tolerance, and the random seed was "
        f"{result.settings['random_state']}.",
    ]
    works = (work for each in result.steps for work in each.references)
    return " ".join(paragraph), list(dict.fromkeys(works))


def reproduction(result: Findings) -> str:
    """Return the command that was run, or else the Python that fits the same model."""
    arguments = "".join(f"    {name}={value!r},\n" for name, value in result.settings.items())
    data = "X, y" if result.classes else "X"
    return result.command or f"blockggm.{result.model}(\n{arguments}).fit({data})"
