"""Solvers: plain arrays in, a `Solution` with its certificate out.

They solve exactly the problem given, with no standardising and no shrinkage.
"""

from blockggm.solvers.difference import dtrace, dtrace_path
from blockggm.solvers.glasso import graphical_lasso
from blockggm.solvers.grab import cut_step, membership_step
from blockggm.solvers.joint import joint_graphical_lasso
from blockggm.solvers.latent import latent_graphical_lasso
from blockggm.solvers.reference import proximal_gradient
from blockggm.solvers.solution import Solution

__all__ = [
    "Solution",
    "cut_step",
    "dtrace",
    "dtrace_path",
    "graphical_lasso",
    "joint_graphical_lasso",
    "latent_graphical_lasso",
    "membership_step",
    "proximal_gradient",
]
