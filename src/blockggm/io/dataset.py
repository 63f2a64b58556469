"""What reading the user's files gives."""

from dataclasses import dataclass, field

from blockggm.data.names import Texts
from blockggm.data.objects import Data


@dataclass(frozen=True)
class Dataset:
    """Data, with what is known of each sample.

    Parameters
    ----------
    data : Table, Curves or Covariance
    labels, subjects : array of str of shape (n_samples,), or None
        Each sample's group, and whom it was taken from.
    notes : list of str
        Sentences for the user on what the reader did or skipped.
    ids : array of str of shape (n_samples,), or None
        Each sample's ID.
    """

    data: Data
    labels: Texts | None = None
    subjects: Texts | None = None
    notes: list[str] = field(default_factory=list)
    ids: Texts | None = None
