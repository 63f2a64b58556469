"""Covariates as a matrix of regressors, and their removal from the means."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from blockggm.errors import InputError, quoted
from blockggm.numerics.arrays import Floats, Ints

_SPARE_SAMPLES = 4
_SAMPLES_PER_POWER = 12


@dataclass(frozen=True)
class Covariates:
    """A column for each number, and for each level of a factor but its first.

    Attributes
    ----------
    matrix : array of shape (n, c)
    owners : array of shape (c,)
        Each column's place in `names`.
    levels : list
        Each factor's levels, and None for a number.
    """

    matrix: Floats
    names: list[str]
    owners: Ints
    levels: list[list[Any] | None]

    @classmethod
    def of(cls, given: Any, n_samples: int, like: "Covariates | None" = None) -> Self:
        """`like` are fitted covariates, whose levels new samples must have."""
        frame = _frame(given, n_samples)
        names = [str(name) for name in frame.columns]
        if like and names != like.names:
            raise InputError(f"Pass the `covariates` of the fit: {quoted(like.names) or 'none'}.")
        columns = [frame.iloc[:, k] for k in range(len(names))]
        levels = like.levels if like else list(map(_levels, columns))
        coded = [_coded(*each) for each in zip(columns, names, levels, strict=True)]
        owners = np.repeat(np.arange(len(names)), [own.shape[1] for own in coded])
        if not like and len(owners) and len(owners) > n_samples - _SPARE_SAMPLES:
            largest = names[np.bincount(owners).argmax()]
            raise InputError(
                f"The covariates have {len(owners)} columns and levels for {n_samples} samples, "
                f"which leaves nothing to learn from. Leave out {largest!r}; if it names "
                "subjects, pass it as `groups`."
            )
        return cls(np.hstack([np.empty((n_samples, 0)), *coded]), names, owners, levels)

    def with_trait(self, trait: Floats) -> "Covariates":
        """Append the trait, after as much of an orthogonal cubic in it as the samples allow."""
        degree = np.clip(min(len(trait) // _SAMPLES_PER_POWER, len(np.unique(trait)) - 1), 1, 3)
        powers = np.vander((trait - trait.mean()) / trait.std(), degree + 1, increasing=True)
        return Covariates(
            np.column_stack([self.matrix, np.linalg.qr(powers)[0][:, 2:], trait]),
            [*self.names, "trait"],
            np.append(self.owners, degree * [len(self.names)]),
            [*self.levels, None],
        )

    def without_last(self) -> "Covariates":
        kept = self.owners < len(self.names) - 1
        return Covariates(
            self.matrix[:, kept], self.names[:-1], self.owners[kept], self.levels[:-1]
        )

    def take(self, rows: Ints) -> Self:
        return replace(self, matrix=self.matrix[rows])

    @property
    def strata(self) -> Ints:
        """Each sample's combination of the factors' levels."""
        is_factor = np.array([own is not None for own in self.levels], bool)[self.owners]
        return np.unique(self.matrix[:, is_factor], axis=0, return_inverse=True)[1].ravel()

    def require_distinct_from(self, contrasts: Floats, what: str) -> None:
        """Refuse covariates that determine any combination of these columns."""

        def determines(matrix: Floats) -> bool:
            overlaps = np.linalg.svd(centred_basis(matrix).T @ basis, compute_uv=False)
            return bool(overlaps.max(initial=0) > 1 - 1e-6)

        basis = centred_basis(contrasts)
        if determines(self.matrix):
            needed = np.ones(len(self.names), bool)
            for k in range(len(needed)):
                needed[k] = False
                needed[k] = not determines(self.matrix[:, needed[self.owners]])
            culprits = [name for name, own in zip(self.names, needed, strict=True) if own]
            raise InputError(
                f"The {what} is determined by the covariates {quoted(culprits)}, so their effects "
                "cannot be told apart. Leave them out, or add samples in which they differ."
            )


@dataclass(frozen=True)
class Adjustment:
    """The fitted effects of covariates on the means.

    Each group has its own, or a gain in one group would leave some of them in.
    """

    means: Floats
    slopes: Floats

    @classmethod
    def fitted(cls, values: Floats, covariates: Covariates, groups: Ints) -> Self:
        members, matrix = [groups == own for own in range(groups.max() + 1)], covariates.matrix
        means = np.array([matrix[rows].mean(axis=0) for rows in members])
        return cls(means, np.array([_slopes(matrix[rows], values[rows]) for rows in members]))

    def removed(self, values: Floats, matrix: Floats, groups: Ints) -> Floats:
        """NaN in the covariates' `matrix` stands for the group's mean."""
        left = values.copy()
        for group, (means, slopes) in enumerate(zip(self.means, self.slopes, strict=True)):
            left[groups == group] -= np.nan_to_num(matrix[groups == group] - means) @ slopes
        return left


def adjusted(values: Floats, covariates: Covariates, groups: Ints) -> Floats:
    return Adjustment.fitted(values, covariates, groups).removed(values, covariates.matrix, groups)


def centred_basis(matrix: Floats) -> Floats:
    """Return orthonormal columns that span these, less their means."""
    centred = matrix - matrix.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    varying = lengths > 1e-10 * np.linalg.norm(matrix, axis=0)
    axes, sizes, _ = np.linalg.svd(centred[:, varying] / lengths[varying], full_matrices=False)
    basis: Floats = axes[:, sizes > 1e-7]
    return basis


def _slopes(regressors: Floats, values: Floats) -> Floats:
    """Return each column's least-squares slopes, over its observed rows."""
    count, observed = regressors.shape[1], ~np.isnan(values)
    lengths = np.where(np.ptp(regressors, axis=0) > 0, regressors.std(axis=0), np.inf)
    scaled = (regressors - regressors.mean(axis=0)) / lengths
    design = np.column_stack([scaled, np.ones(len(scaled))])
    if observed.all():
        slopes = np.linalg.pinv(design, 1e-8) @ values
    else:
        squares = (design[:, :, None] * design[:, None]).reshape(len(design), -1)
        grams = (observed.T @ squares).reshape(-1, *2 * [design.shape[1]])
        crossed = np.where(observed, values, 0).T @ design
        slopes = (np.linalg.pinv(grams, 1e-12, hermitian=True) @ crossed[..., None])[..., 0].T
    unscaled: Floats = slopes[:count] / lengths[:, None]
    return unscaled


def _frame(given: Any, n_samples: int) -> pd.DataFrame:
    if given is None:
        return pd.DataFrame(index=range(n_samples))
    if hasattr(given, "columns") and not isinstance(given, pd.DataFrame):
        given = {name: np.asarray(given[name]) for name in given.columns}
    try:
        frame = pd.DataFrame(given).infer_objects()
    except (TypeError, ValueError) as error:
        raise InputError("Give `covariates` as a data frame with a row for each sample.") from error
    if len(frame) != n_samples:
        raise InputError(
            f"`covariates` has {len(frame)} rows, but there are {n_samples} samples. Give a row "
            "for each sample."
        )
    return frame


def _levels(column: "pd.Series[Any]") -> list[Any] | None:
    """A number with two values is a factor too, which makes no difference to a regression."""
    levels = column.dropna().unique()
    if column.dtype.kind in "iufmM" and len(levels) > 2:
        return None
    return sorted(levels, key=str)


def _coded(column: "pd.Series[Any]", name: str, levels: list[Any] | None) -> Floats:
    lacking = column.isna().to_numpy()
    if levels is None:
        values = pd.to_numeric(column).to_numpy(float, na_value=np.nan)[:, None]
        lacking = lacking | ~np.isfinite(values[:, 0])
    if lacking.any():
        raise InputError(
            f"The covariate {name!r} is missing for {lacking.sum()} of the samples, first for "
            f"sample {lacking.argmax() + 1}. Fill it in, or drop those samples or the covariate."
        )
    if levels is None:
        return values
    codes = pd.Index(levels).get_indexer(pd.Index(column))
    if (codes < 0).any():
        raise InputError(
            f"The covariate {name!r} was fitted with the levels {quoted(levels)} only."
        )
    indicators: Floats = (codes[:, None] == np.arange(1, len(levels))).astype(float)
    return indicators
