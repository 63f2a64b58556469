"""Figures, the HTML page and the result folder. Matplotlib loads with the first figure."""

from typing import TYPE_CHECKING

from blockggm.exports import lazy

if TYPE_CHECKING:
    from blockggm.findings import Result
    from blockggm.report.figures.intervals import plot_groups, plot_intervals
    from blockggm.report.figures.matrices import plot_matrix, plot_memberships
    from blockggm.report.figures.network import plot_network, plot_subnetworks
    from blockggm.report.figures.selection import plot_selection
    from blockggm.report.figures.surface import plot_surface, plot_timing

__all__ = [
    "Result",
    "plot_groups",
    "plot_intervals",
    "plot_matrix",
    "plot_memberships",
    "plot_network",
    "plot_selection",
    "plot_subnetworks",
    "plot_surface",
    "plot_timing",
]
__getattr__ = lazy(
    {
        "findings": "Result",
        "report.figures.intervals": "plot_groups plot_intervals",
        "report.figures.matrices": "plot_matrix plot_memberships",
        "report.figures.network": "plot_network plot_subnetworks",
        "report.figures.selection": "plot_selection",
        "report.figures.surface": "plot_surface plot_timing",
    }
)
