"""A methods paragraph for a result, and the works that it cites."""

from blockggm.findings import Findings
from blockggm.report import wording
from blockggm.steps import METHODS, sentences


def describe(result: Findings) -> tuple[str, list[str]]:
    """Return the paragraph and its references."""
    reached = "reached" if result.certificate["converged"] else "stopped short of"
    paragraph = [
        f"We analysed {wording.samples(result)} in blockggm {result.package_version}.",
        *wording.groups(result),
        *["No value was missing."] * (not result.n_missing and result.n_subjects is not None),
        *sentences(result.steps, METHODS),
        wording.weights(result),
        *[f"The solver {reached} its tolerance."] * (not result.did("linear_model")),
        f"The random seed was {result.settings['random_state']}.",
    ]
    works = (work for each in result.steps for work in each.references)
    return " ".join(paragraph), list(dict.fromkeys(works))


def reproduction(result: Findings) -> str:
    """Return the command that was run, or else the Python that fits the same model."""
    arguments = "".join(f"    {name}={value!r},\n" for name, value in result.settings.items())
    data = "X, y" if result.classes or result.is_difference else "X"
    data += ", groups=subjects" * ((result.n_subjects or result.n_samples) < result.n_samples)
    data += ", covariates=covariates" * any(map(result.did, ("covariates", "scan_covariates")))
    return result.command or f"blockggm.{result.model}(\n{arguments}).fit({data})"
