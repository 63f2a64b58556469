"""Simulators with a known truth, measures of an estimate, the papers' baselines and their bound."""

from blockggm.evaluation.baselines import (
    own_bases_ranking,
    pointwise_ranking,
    published_ranking,
    separate_ranking,
)
from blockggm.evaluation.bound import Guarantee, Population
from blockggm.evaluation.changes import TwoGroups, simulate_changes
from blockggm.evaluation.clustered import ClusterGraphicalLasso
from blockggm.evaluation.metrics import auc, block_f1, count_edges, edge_f1, roc
from blockggm.evaluation.modules import Modules, simulate_factors, simulate_modules

__all__ = [
    "ClusterGraphicalLasso",
    "Guarantee",
    "Modules",
    "Population",
    "TwoGroups",
    "auc",
    "block_f1",
    "count_edges",
    "edge_f1",
    "own_bases_ranking",
    "pointwise_ranking",
    "published_ranking",
    "roc",
    "separate_ranking",
    "simulate_changes",
    "simulate_factors",
    "simulate_modules",
]
