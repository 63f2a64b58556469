"""Given positions as they are drawn: on a plane, on a head, or in three views of a brain."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from scipy.interpolate import CubicSpline

from blockggm.numerics.arrays import Floats
from blockggm.report.figures import style
from blockggm.report.figures.placing import with_spare_rows

_ELECTRODE = re.compile(r"(?:eeg ?)?(fp|af|ft|fc|tp|cp|po|[ftcpoinam])(z|\d\d?)h?")
# Points lie on a scalp if their distances from one centre vary by less than this share.
_SHELL, _FEWEST_ON_SHELL = 0.09, 12

# Schematic outlines, in MNI millimetres. The symmetric ones give their right half.
_MNI_BOX = np.array([[-80, -115, -75], [80, 80, 90]])
_ABOVE = np.array(
    [
        [0, 14, 33, 51, 62, 70, 71, 61, 43, 20, 0],
        [68, 72, 63, 42, 15, -15, -42, -68, -92, -106, -102],
    ]
)
_BEHIND = np.array(
    [[0, 16, 41, 59, 69, 72, 65, 52, 41, 18, 0], [77, 81, 69, 46, 20, -8, -30, -44, -58, -60, -54]]
)
_SIDE = np.array(
    [
        [72, 66, 50, 24, -10, -45, -73, -94, -106, -101, -90, -72, -50, -32, 8, 25, 33, 60],
        [5, 30, 54, 72, 81, 79, 62, 35, 5, -17, -38, -58, -61, -48, -48, -35, -25, -19],
    ]
)


class Scene(NamedTuple):
    """The nodes' places in each view, of which the first is labelled, and what lies behind them."""

    views: list[Floats]
    outlines: Sequence[Floats] = ()
    captions: Sequence[tuple[float, float, str]] = ()

    def draw_backdrop(self, ax: Axes) -> None:
        for outline in self.outlines:
            ax.plot(*outline.T, color=style.OUTLINE, linewidth=1, zorder=0)
        for x, y, text in self.captions:
            ax.text(x, y, text, color=style.MUTED, fontsize=8, ha="center", va="center")
            ax.update_datalim([(x, y)])


def scene_of(points: Floats, names: list[str]) -> Scene:
    """Lay out (n, 2) or (n, 3) positions, of which some may be NaN."""
    placed = ~np.isnan(points[:, 0])
    sites = [_ELECTRODE.fullmatch(name.lower()) for name in np.array(names)[placed]]
    # The items of a questionnaire are also called A1, C3 and O2, but never Cz.
    named = np.mean([bool(site) for site in sites]) >= 0.8 and any(
        site and (site[2] == "z" or site[1] == "fp") for site in sites
    )
    if points.shape[1] == 3:
        centre, spread = _sphere(points[placed])
        if not named and (spread > _SHELL or placed.sum() < _FEWEST_ON_SHELL):
            return _brain(points)
        points = _flattened(points - centre)
    elif not named:
        return Scene([with_spare_rows(points)])
    return _head(points @ _facing_up(points[placed], sites) if named else points)


def _sphere(points: Floats) -> tuple[Floats, float]:
    """Return the centre of the best sphere, and how much the distances from it vary."""
    terms = np.column_stack([2 * points, np.ones(len(points))])
    solution, _, rank, _ = np.linalg.lstsq(terms, (points**2).sum(axis=1), rcond=1e-6)
    centre = solution[:3] if rank == 4 else np.zeros(3)
    radii = np.linalg.norm(points - centre, axis=1)
    # A flat cloud is close to a very large sphere.
    return centre, float(radii.std() / min(radii.mean(), np.ptp(points, axis=0).max() / 2 or 1))


def _flattened(points: Floats) -> Floats:
    """Project from above, so that the distance from the centre is the angle from the vertex."""
    x, y, z = points.T
    angle, bearing = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
    return np.column_stack([angle * np.cos(bearing), angle * np.sin(bearing)])


def _facing_up(points: Floats, sites: list[re.Match[str] | None]) -> Floats:
    """Return the quarter turn or mirror that puts the nose up. EEGLAB's x points to the nose."""
    rows = {"fp": 2, "af": 2, "f": 1, "p": -1, "po": -2, "o": -2}
    ahead = [rows.get(site[1], 0) if site else 0 for site in sites]
    right = [(-1) ** int(site[2]) if site and site[2] != "z" else 0 for site in sites]
    directions = (points - points.mean(axis=0)).T @ np.column_stack([right, ahead])
    turn: Floats = np.sign(directions) * (abs(directions) == abs(directions).max(axis=0))
    return turn if np.array_equal(turn.T @ turn, np.eye(2)) else np.eye(2)


def _head(points: Floats) -> Scene:
    centre = (np.nanmin(points, axis=0) + np.nanmax(points, axis=0)) / 2
    radius = 1.12 * np.nanmax(np.linalg.norm(points - centre, axis=1)) or 1
    around, half = np.linspace(0, 2 * np.pi, 121), np.linspace(-1.6, 1.6, 21)
    ear = np.column_stack([0.99 + 0.08 * np.cos(half), 0.16 * np.sin(half)])
    nose = np.array([[-0.1, 0.995], [0, 1.11], [0.1, 0.995]])
    parts = np.column_stack([np.cos(around), np.sin(around)]), nose, ear, ear * [-1, 1]
    outlines = [centre + radius * part for part in parts]
    return Scene([with_spare_rows(points, np.vstack(outlines))], outlines)


def _brain(points: Floats) -> Scene:
    """The view from above is the large one. Only millimetres in MNI space get an outline."""
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    size = (high - low).max()
    is_mni = bool(size > 40 and (low >= _MNI_BOX[0]).all() and (high <= _MNI_BOX[1]).all())
    points = points if is_mni else (points - (low + high) / 2) * 135 / size + [0, -17, 10]
    views, outlines = [], []
    for axes, outline, scale, shift in (
        ([0, 1], _mirrored(_ABOVE), 1.0, (0, 0)),
        ([1, 2], _SIDE, 0.55, (145, 28)),
        ([0, 2], _mirrored(_BEHIND), 0.55, (136, -72)),
    ):
        views.append(scale * points[:, axes] + shift)
        outlines.append(scale * _smooth(outline) + shift)
    views[0] = with_spare_rows(views[0], outlines[0] - [0, 8])
    captions = [(0, -114, "From above"), (136, -114, "From behind"), (136, -13, "From the right")]
    sides = [(-60, 58, "L"), (60, 58, "R"), (100, -34, "L"), (172, -34, "R")]
    return Scene(views, outlines * is_mni, captions + sides * is_mni)


def _mirrored(half: Floats) -> Floats:
    return np.hstack([half, half[:, -2:0:-1] * [[-1], [1]]])


def _smooth(corners: Floats) -> Floats:
    closed = np.vstack([corners.T, corners[:, 0]])
    along = np.concatenate([[0], np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum()])
    return CubicSpline(along, closed, bc_type="periodic")(np.linspace(0, along[-1], 160))
