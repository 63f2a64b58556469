"""The one place that asks what kind of data there is."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from blockggm.data import Covariance, Curves, Data, Recordings, Table
from blockggm.errors import InputError
from blockggm.samples.covariance import prepare_covariance
from blockggm.samples.curves.ongoing import as_recordings, is_ongoing
from blockggm.samples.curves.preparing import prepare_curves
from blockggm.samples.design import Design
from blockggm.samples.preparation import Preparation, Settings
from blockggm.samples.recordings.preparing import prepare_recordings
from blockggm.samples.sample import Sample
from blockggm.samples.table import prepare_table
from blockggm.steps import step


class Kind(NamedTuple):
    name: str
    prepare: Callable[[Any, Design, Settings], tuple[Sample, Preparation]]


_KINDS: dict[type, Kind] = {
    Table: Kind("a table", prepare_table),
    Curves: Kind("curves", prepare_curves),
    Recordings: Kind("recordings", prepare_recordings),
    Covariance: Kind("a covariance", prepare_covariance),
}


def kind_of(data: Data) -> Kind:
    return next(kind for container, kind in _KINDS.items() if isinstance(data, container))


def prepare(data: Data, design: Design, settings: Settings) -> tuple[Sample, Preparation]:
    if len(data.names) < 2:
        raise InputError("A network needs at least 2 variables, and n_features = 1. Add others.")
    if settings.band and not isinstance(data, Recordings):
        raise InputError(
            f"`band` applies to recordings, and this is {kind_of(data).name}. Pass `Recordings` "
            "with their `sampling_rate`, or leave it out."
        )
    remarks = []
    if isinstance(data, Curves) and is_ongoing(data):
        if _leaves_the_choice(settings):
            data, remarks = as_recordings(data), [step("as_recordings")]
        else:
            remarks = [step("ongoing")]
    sample, preparation = kind_of(data).prepare(data, design, settings)
    scaling = step("standardized" if settings.standardize else "unstandardized")
    steps = [*remarks, *preparation.steps, scaling]
    return sample, replace(preparation, steps=steps, is_signed=sample.is_signed)


def _leaves_the_choice(settings: Settings) -> bool:
    """A given penalty, or any setting of the curves' treatment, asks for curves."""
    usual = Settings()
    names = "n_components", "n_basis", "basis", "standardize"
    is_usual = all(getattr(settings, name) == getattr(usual, name) for name in names)
    return settings.is_automatic and is_usual and settings.nonparanormal is not True
