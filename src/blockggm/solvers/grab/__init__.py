"""GRAB: a graphical lasso with a lower penalty within overlapping modules (the paper's blocks)."""

from blockggm.solvers.grab.alternation import GrabSolution, GrabSolver, ModulePrior
from blockggm.solvers.grab.cut import cut_step
from blockggm.solvers.grab.membership import Membership, membership_step

__all__ = ["GrabSolution", "GrabSolver", "Membership", "ModulePrior", "cut_step", "membership_step"]
