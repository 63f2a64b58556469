"""Counts and proportions, whose rows each have an arbitrary depth."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from blockggm.numerics.arrays import Floats, Mask
from blockggm.samples.tables.marginals import CHECK_LEVEL, Marginals

_FEWEST_VARIABLES = 8
_ENOUGH_ABUNDANT, _HEIGHTS = 20, 6
_HALF_OF_THE_WHOLE, _ROWS_TRIED = 0.5, 20
_PSEUDOCOUNT = 0.5
# A variable whose log count follows log depth with a lower slope does so along a curve.
_STRAIGHT = 0.9
_ROWS_PER_DEGREE = 15


def is_closed(values: Floats, marginals: list[Marginals]) -> bool:
    """Say whether these are parts of a whole: not negative, and with one sum in every row."""
    if any(own.quantile(0).min() < 0 or own.has_few_levels.all() for own in marginals):
        return False
    rows = values[~np.isnan(values.sum(axis=1))]
    if len(rows) < 5:
        return False
    # Two large variables that cancel, such as a percentage and its rest, make no composition.
    return bool(rows.sum(axis=1).var() < 1e-3 * np.sort(rows.var(axis=0))[:-2].sum())


def looks_divided(values: Floats, marginals: list[Marginals]) -> bool:
    """Say whether these are some of the parts of a whole: fractions, or counts over a depth."""
    if values.shape[1] < _FEWEST_VARIABLES or any(own.quantile(0).min() < 0 for own in marginals):
        return False
    if _HALF_OF_THE_WHOLE <= np.nansum(values, axis=1).max() <= 1.001:
        return True
    rows = values[:_ROWS_TRIED][np.nanmax(values[:_ROWS_TRIED], axis=1) > 0]
    units = _units(rows)
    counts = rows / units[:, None]
    whole = ~(np.abs(counts - np.rint(counts)) > 0.01).any(axis=1) & (np.nanmax(counts, 1) < 1e7)
    # Rounded measurements are whole numbers of one unit. Each depth gives another.
    return bool(2 * len(np.unique(np.log(units[whole]).round(3))) > _ROWS_TRIED)


def looks_counted(values: Floats, marginals: list[Marginals]) -> bool:
    """Say whether these are whole numbers from zero up, large and skewed or with no ceiling."""
    p = values.shape[1]
    if p < _FEWEST_VARIABLES or any(own.quantile(0).min() < 0 for own in marginals):
        return False
    if (values[0] % 1 > 0).any() or (values % 1 > 0).any():
        return False
    own = max(marginals, key=lambda group: group.counts.max())
    most = own.quantile(1)
    # Items share a ceiling. Counts that are mostly zero each reach their own height.
    is_uneven = len(np.unique(most)) >= _HEIGHTS and most.max() >= 2 * np.median(most)
    if p >= _ENOUGH_ABUNDANT and is_uneven and np.median(own.quantile(0.5)) == 0:
        return True
    abundant = most > 12
    if np.count_nonzero(abundant) < min(p / 4, _ENOUGH_ABUNDANT):
        return False
    low, middle, high = (own.quantile(share)[abundant] for share in (0.05, 0.5, 0.95))
    return bool(np.median((high - middle + 0.5) / (middle - low + 0.5)) > 1.25)


def has_depth(counts: Floats) -> bool:
    """Test whether the variables rise and fall together, more than a few neighbours would."""
    n, p = counts.shape
    logs = _logs(counts)
    logs = np.nan_to_num(logs - np.nanmean(logs, axis=0))
    logs /= np.linalg.norm(logs, axis=0) + 1e-300
    # This is 1 for independent variables, and 1 + (p − 1) r for a mean correlation of r.
    inflation = (logs.sum(axis=1) ** 2).sum() / p
    return bool(inflation > special.chdtri(n - 1, CHECK_LEVEL) / (n - 1))


@dataclass(frozen=True)
class LogRatios:
    """Log counts, less what their row's depth explains. Depth is a weighted mean of them.

    Attributes
    ----------
    is_counted : bool
        Whether the values are counts, and not proportions.
    means, weights, slopes : arrays of shape (p,)
        Each log count's mean, its weight in the log depth, and its slope in that.
    responses : array of shape (degree + 1, p)
        Each variable's log count as a polynomial in log depth, within `depths`.
    error : float
        The standard error of a log depth.
    noise : array of shape (p,)
        The variance that counting adds to each log ratio.
    """

    is_counted: bool
    means: Floats
    weights: Floats
    slopes: Floats
    responses: Floats
    depths: tuple[float, float]
    error: float
    noise: Floats

    @classmethod
    def fitted(cls, values: Floats) -> "LogRatios":
        is_counted = not (values % 1 > 0).any()
        counts = _counts(values, is_counted)
        logs = _logs(counts)
        means = np.nanmean(logs, axis=0)
        centred = logs - means
        rise = np.log1p(1 / np.maximum(counts - 1 + _PSEUDOCOUNT, _PSEUDOCOUNT))
        # For Poisson counts these are the slope in log depth, and two terms of the variance.
        slopes = np.maximum(np.nanmean(counts * rise, axis=0), 1e-6)
        bend = np.log1p(1 / np.maximum(counts - 2 + _PSEUDOCOUNT, _PSEUDOCOUNT)) - rise
        noise = np.nanmean(counts * (rise**2 - np.maximum(counts - 1, 0) * bend**2 / 2), axis=0)
        weights = slopes
        for _ in range(2):
            depths = _depths(centred, weights, slopes)
            variances = np.nanvar(centred - np.outer(depths, slopes), axis=0)
            # No variable may pass for the depth itself.
            weights = slopes / np.maximum(variances, 0.5 * np.median(variances) + 1e-12)
        depths = _depths(centred, weights, slopes)
        powers = np.vander(depths, np.clip(len(values) // _ROWS_PER_DEGREE, 1, 3) + 1, True)
        responses = np.zeros((powers.shape[1], len(slopes)))
        responses[1] = slopes
        curved: Mask = slopes < _STRAIGHT
        rest = np.nan_to_num(centred - np.outer(depths, slopes))[:, curved]
        responses[:, curved] += np.linalg.pinv(powers) @ rest
        error = float(np.sqrt(weights**2 @ variances) / (weights @ slopes))
        span = float(depths.min()), float(depths.max())
        return cls(is_counted, means, weights, slopes, responses, span, error, noise)

    def __call__(self, values: Floats) -> Floats:
        logs = self.logs(values)
        left, right = self.explained(_depths(logs - self.means, self.weights, self.slopes))
        logs -= left @ right
        return logs

    @property
    def is_curved(self) -> Mask:
        return self.slopes < _STRAIGHT

    def logs(self, values: Floats) -> Floats:
        return _logs(_counts(values, self.is_counted))

    def depths_of(self, weighted_logs: Floats) -> Floats:
        """Take each complete row's product with `weights`."""
        depths: Floats = (weighted_logs - self.means @ self.weights) / (self.weights @ self.slopes)
        return depths

    def explained(self, depths: Floats) -> tuple[Floats, Floats]:
        """Return two thin matrices whose product is what these depths explain of the logs."""
        within = depths.clip(*self.depths)
        # The depth also took the variables' own mean with it, which would correlate them all
        # negatively. An independent draw takes its place, dealt whatever the order of the rows.
        draws = np.random.default_rng(len(depths)).normal(0, self.error, len(depths))
        beyond = depths - within - draws[depths.argsort().argsort()]
        left = np.column_stack([np.vander(within, len(self.responses), True), beyond])
        right = np.vstack([self.responses[0] + self.means, self.responses[1:], self.slopes])
        return left, right


def _logs(counts: Floats) -> Floats:
    """A zero stays zero."""
    logs: Floats = np.log1p(counts / _PSEUDOCOUNT)
    return logs


def _counts(values: Floats, is_counted: bool) -> Floats:
    return values if is_counted else values / _units(values)[:, None]


def _units(values: Floats) -> Floats:
    """Return what one count is in each row of proportions: the least step between its values."""
    ordered = np.sort(values, axis=1)
    steps = np.diff(ordered, axis=1, prepend=0)
    step = np.where(steps > 1e-9 * ordered, steps, np.inf).min(axis=1)
    least = np.where(values > 0, values, np.inf).min(axis=1)
    # Values that were divided by gene lengths have no steps. Beside zeros, the least is one count.
    units: Floats = np.where((ordered[:, 0] == 0) & (step < least / 10), least, step)
    return units


def _depths(centred: Floats, weights: Floats, slopes: Floats) -> Floats:
    seen = ~np.isnan(centred)
    depths: Floats = np.where(seen, centred, 0) @ weights / (seen @ (weights * slopes) + 1e-300)
    return depths
