"""From recordings to their sample."""

import numpy as np

from blockggm.data import Recordings
from blockggm.errors import InputError
from blockggm.numerics.arrays import Mask
from blockggm.numerics.memory import require_memory
from blockggm.progress import track
from blockggm.samples.checks import canonical_orders, refuse_variables
from blockggm.samples.design import Design
from blockggm.samples.preparation import Preparation, Settings
from blockggm.samples.recordings.moments import Matrices, moments_of
from blockggm.samples.recordings.sample import Scans
from blockggm.samples.sample import Sample
from blockggm.samples.scores import group_means
from blockggm.steps import Step, step

# A lone subject's recordings are cut into about so many pieces, which then stand for subjects.
_PIECES = 100
_IMPUTATION_RIDGE = 0.05


def prepare_recordings(
    data: Recordings, design: Design, settings: Settings
) -> tuple[Sample, Preparation]:
    band, p = _band(data, settings), len(data.names)
    is_lone = design.n_subjects == 1 and design.n_groups == 1 and not design.covariates
    if not is_lone:
        design.require_replicates()
    most = max(_PIECES // data.n_rows, 1) if is_lone else 1
    kind = np.dtype(np.complex64 if band else np.float32)
    n_bytes = (1 + settings.compares) * kind.itemsize * most * data.n_rows * p**2
    require_memory(
        n_bytes, f"{data.n_rows:,} recordings of {p:,} variables", "Keep fewer variables"
    )
    matrices, found, filled = np.empty((most * data.n_rows, p, p), kind), [], 0
    for number, series in track(enumerate(data.series, 1), "Reading recordings", data.n_rows):
        if (own := moments_of(series, band, most)) is None:
            raise InputError(
                f"Recording {number} is too short{' for this band' * bool(band)}, or has fewer "
                f"than 2 variables that vary: its shape is {series.shape}. Leave it out, and "
                "check that rows are times."
            )
        matrices[filled : (filled := filled + len(own.matrices))] = own.matrices
        found.append((len(own.matrices), *own[1:]))
    counts, worths, logs, is_absent, n_gaps = map(np.array, zip(*found, strict=True))
    steps = _steps(data, settings, is_absent, int(n_gaps.sum()), design)
    if is_lone:
        design, matrices = Design.of(filled), matrices[:filled]
        worths, logs, is_absent = (
            own.repeat(counts, axis=0) for own in (worths / counts, logs, is_absent)
        )
        steps.append(step("pieces", count=filled))
    for group in range(design.n_groups):
        unseen = (~is_absent[design.groups == group]).sum(axis=0) < min(2, len(is_absent))
        fault = f"flat or missing in all recordings{design.describe(group)}, or all but one"
        refuse_variables(unseen, data.names, fault)
    _impute(matrices, is_absent)

    rows, order = canonical_orders(
        np.array([(np.abs(own) ** 2).sum(axis=0, dtype=float) for own in matrices])
    )
    for matrix in matrices:
        matrix[:] = matrix[order][:, order]
    if not settings.compares:
        _adjust(matrices, design)
    sample = Scans(matrices, worths, is_absent[:, order], design.take(rows), rows)
    logs = np.where(is_absent, np.nanmean(logs, axis=0), logs)[rows][:, order]
    size, n_missing = p * sample.block_size, int(n_gaps.sum())
    means = np.zeros((design.n_groups, size))
    return sample, Preparation(
        data.names, order, np.ones(size), means, steps, n_missing, log_variances=logs
    )


def _band(data: Recordings, settings: Settings) -> tuple[float, float] | None:
    """Check the settings, and return the band in cycles per row."""
    if settings.nonparanormal is True or settings.measurement != "auto" or not settings.standardize:
        raise InputError(
            "Each channel of a recording is standardised, and taken as continuous. Leave out "
            "`standardize`, `nonparanormal` and `measurement`."
        )
    if settings.band is None:
        return None
    if (rate := data.sampling_rate) is None:
        raise InputError(
            "`band` is in hertz, so it needs the recordings' `sampling_rate`. Give it."
        )
    if settings.band[1] > rate / 2:
        raise InputError(
            f"`band` reaches {settings.band[1]:g} Hz, but sampling at {rate:g} Hz shows only up to "
            f"{rate / 2:g} Hz. Lower it."
        )
    return settings.band[0] / rate, settings.band[1] / rate


def _steps(
    data: Recordings, settings: Settings, is_absent: Mask, n_gaps: int, design: Design
) -> list[Step]:
    steps = [step("recordings", count=data.n_rows)]
    if settings.band:
        steps.append(step("band", low=settings.band[0], high=settings.band[1]))
    if n_gaps:
        numbers = [k for k, own in enumerate(data.series, 1) if np.isnan(own.sum())]
        steps.append(step("scrubbed", count=n_gaps, numbers=numbers))
    if is_absent.any():
        names = [data.names[j] for j in np.flatnonzero(is_absent.any(axis=0))]
        numbers = (np.flatnonzero(is_absent.any(axis=1)) + 1).tolist()
        steps.append(step("flat", names=names, numbers=numbers))
    if design.confounders:
        steps.append(step("scan_covariates", names=design.confounders.names))
    return steps


def _impute(matrices: Matrices, is_absent: Mask) -> None:
    """Give an absent channel its usual regression on the others, and its usual residual."""
    if not is_absent.any():
        return
    present = (~is_absent).astype(float)
    usual = matrices.sum(axis=0) / np.maximum(present.T @ present, 1)
    for index in np.flatnonzero(is_absent.any(axis=1)):
        own, gone, seen = matrices[index], is_absent[index], ~is_absent[index]
        ridged = usual[seen][:, seen] + _IMPUTATION_RIDGE * np.eye(seen.sum())
        filters = np.eye(len(own), dtype=usual.dtype)[:, seen]
        filters[gone] = np.linalg.solve(ridged, usual[seen][:, gone]).conj().T
        own[:] = usual + filters @ (own - usual)[seen][:, seen] @ filters.conj().T


def _adjust(matrices: Matrices, design: Design) -> None:
    """Bring every recording to the mean covariates, by an analysis of covariance."""
    if not (covariates := design.covariates):
        return
    centred = covariates.matrix - covariates.matrix.mean(axis=0)
    within = centred - group_means(centred, design.groups)[design.groups]
    lengths = np.linalg.norm(within, axis=0) + 1e-300
    solver = (np.linalg.pinv(within / lengths, 1e-8) / lengths[:, None]).astype(np.float32)
    for row in matrices.transpose(1, 0, 2):
        row -= centred.astype(np.float32) @ (solver @ row)
