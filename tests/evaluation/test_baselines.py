import numpy as np
import pytest

from blockggm import Curves, GraphicalLasso, InputError, Table
from blockggm.evaluation import (
    ClusterGraphicalLasso,
    auc,
    block_f1,
    own_bases_ranking,
    pointwise_ranking,
    published_ranking,
    separate_ranking,
    simulate_changes,
    simulate_modules,
)
from blockggm.evaluation.baselines import PublishedProblem
from blockggm.inference.differences.sides import Frame
from blockggm.samples.design import Design
from blockggm.samples.scores import Scores
from blockggm.solvers import proximal_gradient

STUDY = simulate_changes(model=4, n_variables=10)


@pytest.mark.parametrize("method", [published_ranking, pointwise_ranking])
def test_direct_methods_find_the_changes_of_model_4(method):
    assert auc(method(STUDY.curves, STUDY.labels), STUDY.changed) > 0.98


def test_separate_fits_find_them_under_aic_while_bic_leaves_both_graphs_empty():
    assert auc(separate_ranking(STUDY.curves, STUDY.labels, "aic"), STUDY.changed) > 0.9
    few = simulate_changes(model=4, n_variables=10, n_samples=30)
    assert not separate_ranking(few.curves, few.labels, "bic").any()


@pytest.mark.parametrize(("n_times", "found"), [(7, False), (8, True)])
def test_an_edge_needs_eight_votes_of_fifteen(n_times, found):
    values, labels = np.random.default_rng(0).normal(size=(1000, 3, 16)), np.repeat([0, 1], 500)
    values[500:, 1, -n_times:] = 0.8 * values[500:, 0, -n_times:] + 0.6 * values[500:, 1, -n_times:]
    assert (pointwise_ranking(Curves(values), labels)[0, 1] > 0.5) == found


def test_a_basis_per_group_mistakes_shared_edges_for_changes():
    curves, labels = Curves(STUDY.curves.values[:100]), np.repeat([0, 1], 50)
    shared_edges = np.eye(10, k=1, dtype=bool) | np.eye(10, k=2, dtype=bool)
    assert auc(own_bases_ranking(curves, labels), shared_edges) > 0.75
    assert auc(published_ranking(curves, labels), shared_edges) < 0.65


def test_the_published_rule_stops_at_the_first_small_gain():
    values = np.random.default_rng(0).normal(size=(60, 8)).cumsum(axis=1)
    scores = Scores(values, 2, Design.of(60, np.repeat([0, 1], 30)), signed=False)
    solution = PublishedProblem(scores, Frame(scores, False), 0, 0, 1e-3).fit(0.2).solution
    s_x, s_y = (group.covariance for group in scores.by_group())
    objectives = np.array(
        [
            proximal_gradient(s_x, s_y, 0.2, 2, max_iter=solution.n_iter - back).objective
            for back in (2, 1, 0)
        ]
    )
    before, last = np.diff(objectives) / objectives[1:]
    assert last < 1e-3 < before
    assert solution.objective == pytest.approx(objectives[-1], rel=1e-4)


def test_the_cluster_graphical_lasso_is_one_graphical_lasso_per_cluster():
    modules = simulate_modules("chain", 3, 30, 200, shared=0, density=0.6)
    model = ClusterGraphicalLasso(0.05, n_blocks=3).fit(modules.table)
    assert block_f1(model.blocks_, modules.blocks) == 1
    expected = np.zeros((30, 30))
    for block in model.blocks_:
        columns = np.flatnonzero(np.isin(modules.table.names, block))
        alone = GraphicalLasso(0.05).fit(Table(modules.table.values[:, columns]))
        expected[np.ix_(columns, columns)] = alone.precision_
    assert np.allclose(model.precision_, expected, atol=2e-3)


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="'aic' or 'bic'"):
        separate_ranking(STUDY.curves, STUDY.labels, "cv")
    with pytest.raises(InputError, match="one grid"):
        pointwise_ranking(Curves(np.ones((4, 2, 3)), times=np.ones((4, 3))), [0, 0, 1, 1])
