"""One analysis: read, fit, print and save."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module

from blockggm.cli.choosing import check_flags, estimator_for, layout_of
from blockggm.cli.interrupts import working
from blockggm.cli.messages import with_flags
from blockggm.cli.request import Request
from blockggm.cli.summary import print_summary, say
from blockggm.errors import InputError
from blockggm.findings import Findings, findings_of
from blockggm.inference.enrichment import measured_sets
from blockggm.io import Dataset, read_dataset
from blockggm.io.gene_sets import read_gene_sets
from blockggm.report.folder import check_folder, replace_files
from blockggm.report.positions import Positions, coordinates
from blockggm.report.saving import render

_HINT = "\nAdd --out DIR to save all edges, the figures and a report."


def run(request: Request) -> None:
    out, quiet = request.given.get("out"), "quiet" in request.given
    with working(progress=not quiet):
        check_flags(request)
        if out:
            check_folder(out)
        dataset = read_dataset(request.files, layout_of(request))
        positions = _positions(request, dataset.data.names)
        result = _analyse(request, dataset)
        files = render(result, positions) if out else {}
    try:
        if out:
            replace_files(out, files)
    finally:
        if not quiet:
            print_summary(result)
    if not quiet:
        say(f"\nWrote {out}. Open {out / 'report.html'} in a browser." if out else _HINT)


def _positions(request: Request, names: list[str]) -> Positions | None:
    """Read them before the fit, so that a mistake in the file costs no time."""
    path = request.given.get("positions")
    return None if path is None else dict(zip(names, coordinates(path, names), strict=True))


def _gene_sets(request: Request, names: list[str]) -> dict[str, set[str]] | None:
    path = request.given.get("gene_sets")
    return (
        None
        if path is None
        else measured_sets(read_gene_sets(path, request.given.get("encoding")), names)
    )


def _analyse(request: Request, dataset: Dataset) -> Findings:
    model, notes = estimator_for(request, dataset), list(dataset.notes)
    labels = dataset.labels if request.command.compares_groups else None
    if labels is None and dataset.labels is not None and len(set(dataset.labels)) > 1:
        notes.append("The file's group labels were not used: its samples were pooled.")
    sets = _gene_sets(request, dataset.data.names)
    with on_cluster(request.given.get("scheduler")), warnings.catch_warnings(record=True) as caught:
        covariates = {} if dataset.covariates is None else {"covariates": dataset.covariates}
        model.fit(dataset.data, labels, groups=dataset.subjects, **covariates)
    cautions = list(dict.fromkeys(with_flags(str(each.message)) for each in caught))
    for caution in cautions:
        warnings.warn(caution, stacklevel=1)
    if sets:
        model.enrichment(sets)
    result = findings_of(model)
    if result.block_scores is not None and dataset.ids is not None:
        result = replace(result, block_scores=result.block_scores.assign(sample=dataset.ids))
    return replace(
        result,
        explanation=with_flags(result.explanation),
        notes=[with_flags(note) for note in [*notes, *result.notes]],
        warnings=cautions,
        command=request.command_line,
        trait=request.given.get("trait"),
    )


_SECONDS_TO_CONNECT = 3
_SECONDS_FOR_A_WORKER = 10


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Make the cluster joblib's backend inside this block. With no address, do nothing."""
    if address is None:
        yield
        return
    from joblib import parallel_config

    try:
        client = import_module("distributed").Client(address, timeout=_SECONDS_TO_CONNECT)
    except ImportError as error:
        raise InputError("--scheduler needs Dask. Run: pip install 'blockggm[dask]'") from error
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r}. Give the address that 'dask scheduler' "
            "prints, such as tcp://HOST:8786, or leave out --scheduler."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError as error:
            raise InputError(
                f"The scheduler has no workers. Start some with: dask worker {address}"
            ) from error
        with parallel_config(backend="dask"):
            yield
