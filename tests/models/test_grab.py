import numpy as np
import pytest
from oracles import group_violation

from blockggm import GRAB, Covariance, GraphicalLasso, InputError, Table
from blockggm.evaluation import block_f1, count_edges, edge_f1, simulate_factors, simulate_modules

STUDY = simulate_modules("chain", n_blocks=5, n_variables=80, n_samples=1000, density=0.4, seed=3)
PAPER = {"strength": 1, "budget": 0.5, "penalize_diagonal": True, "overlap": 0.3}


def test_the_papers_analysis_of_the_aml_data(real_data):
    data = np.load(real_data / "aml" / "train.npz")
    table = Table(data["X"], data["names"])
    model = GRAB(0.2, n_blocks=10, **PAPER).fit(table)
    Z, S = model.membership_, np.corrcoef(table.values, rowvar=False)
    theta = model.precision_ * np.outer(table.values.std(axis=0), table.values.std(axis=0))
    penalties = 0.2 * (1 - Z @ Z.T)

    objective = np.linalg.slogdet(theta)[1] - (S * theta).sum() - (penalties * abs(theta)).sum()
    assert model.converged_
    assert model.objective_ == pytest.approx(objective, rel=1e-9)
    assert objective >= -318
    assert np.all(np.diff(model.objective_history_) >= 0)
    assert np.linalg.norm(Z, axis=1).max() <= 1 + 1e-12
    assert np.linalg.norm(Z) <= np.sqrt(250) * (1 + 1e-12)
    assert np.linalg.norm(Z, 2) <= 5 * (1 + 1e-12)
    assert group_violation(S - np.linalg.inv(theta), theta, penalties) < 1e-3
    assert max(map(len, model.blocks_)) < 150


def test_the_default_finds_the_blocks_and_how_many_there_are():
    model = GRAB().fit(STUDY.table)
    assert len(model.blocks_) == 5
    assert block_f1(model.blocks_, STUDY.blocks) > 0.85
    assert edge_f1(model.graph_, STUDY.edges) > 0.7
    assert model.block_stability_.min() > 0.6
    strengths = model.block_strengths_
    assert strengths.groupby("block").variable.agg(list).tolist() == model.blocks_
    assert strengths.strength.between(0, 1).all()
    assert strengths.variable.duplicated().sum() >= 10


def test_an_unconnected_variable_is_in_no_block():
    noise = np.random.default_rng(0).normal(size=(1000, 1))
    model = GRAB(0.15, n_blocks=5).fit(np.hstack([STUDY.table.values, noise]))
    assert "x80" not in set(model.block_strengths_.variable)


def test_noise_has_no_blocks():
    model = GRAB().fit(np.random.default_rng(1).normal(size=(100, 40)))
    assert (model.graph_.n_edges, model.blocks_) == (0, [])
    noise = np.random.default_rng(1).normal(size=(100, 200))
    assert GRAB(n_blocks=5, n_resamples=0).fit(noise).blocks_ == [[]] * 5


def test_very_many_small_blocks_are_all_found():
    rng = np.random.default_rng(0)
    values = np.repeat(rng.normal(size=(300, 60)), 4, axis=1) + rng.normal(size=(300, 240))
    assert [len(block) for block in GRAB(n_resamples=0).fit(values).blocks_] == [4] * 60


def test_faint_blocks_have_a_low_stability_even_without_edges():
    model = GRAB(fdr=1e-4, n_resamples=2).fit(simulate_modules("chain", 10, 400, 100).table)
    assert model.graph_.n_edges == 0
    assert 0.05 < model.block_stability_.mean() < 0.4


@pytest.mark.parametrize("overlap", [0, 0.1, 0.3])
def test_overlap_counts_the_extra_memberships(overlap):
    model = GRAB(0.08, n_blocks=5, overlap=overlap).fit(STUDY.table)
    assert sum(map(len, model.blocks_)) == len(set(model.block_strengths_.variable)) + round(
        80 * overlap
    )


@pytest.mark.parametrize("strength", ["auto", 0.2])
def test_hard_blocks_partition_the_variables(strength):
    model = GRAB(0.1, n_blocks=5, hard=True, strength=strength).fit(STUDY.table)
    assert sorted(name for block in model.blocks_ for name in block) == sorted(STUDY.table.names)
    assert min(map(len, model.blocks_)) >= 1
    assert set(np.unique(model.membership_)) == {0, 1}
    assert {f"x{i}" for i in np.flatnonzero(model.membership_[:, 0])} == set(model.blocks_[0])
    assert np.all(np.diff(model.objective_history_) >= 0)
    assert block_f1(model.blocks_, STUDY.blocks) > 0.7


def test_n_edges_and_path():
    assert 55 <= GRAB(n_edges=60, n_blocks=5).fit(STUDY.table).graph_.n_edges <= 60
    sizes = [graph.n_edges for graph in GRAB(n_blocks=5).path(STUDY.table, max_edges=30).graphs]
    assert sizes[0] == 0
    assert 15 < sizes[-1] <= 30


def test_more_blocks_than_variables_is_refused():
    with pytest.raises(InputError, match=r"more blocks \(81\) than variables \(80\)"):
        GRAB(n_blocks=81).fit(STUDY.table)


def test_blocks_are_found_before_any_edge_is_and_then_improve_the_network():
    study = simulate_modules("chain", 10, 400, 100, seed=11)
    assert GraphicalLasso(n_resamples=0).fit(study.table).graph_.n_edges < 20
    grab, plain = (
        model.set_params(n_edges=int(study.edges.sum()) // 2).fit(study.table)
        for model in (GRAB(n_blocks=10), GraphicalLasso())
    )
    assert block_f1(grab.blocks_, study.blocks) > 0.35
    assert edge_f1(grab.graph_, study.edges) > 1.1 * edge_f1(plain.graph_, study.edges)


def test_the_weighted_tests_find_more_and_hold_the_false_discovery_rate():
    counts = []
    for seed in range(20, 24):
        study = simulate_modules("chain", 25, 300, 100, seed=seed)
        models = GRAB(n_resamples=0), GraphicalLasso(n_resamples=0)
        counts.append([count_edges(model.fit(study.table).graph_, study.edges) for model in models])
    (correct, false, _), (plainly_correct, _, _) = np.sum(counts, axis=0)
    assert correct > 1.15 * plainly_correct
    # The tests are conservative here: at twice the rate, 8% are false.
    assert false / (correct + false) < 0.07


def test_without_strength_the_graph_is_the_graphical_lassos():
    grab, plain = (m.fit(STUDY.table) for m in (GRAB(strength=0, n_resamples=0), GraphicalLasso()))
    assert (grab.graph_.adjacency != plain.graph_.adjacency).nnz == 0


@pytest.mark.parametrize("general", [0, 0.4])
def test_factors_of_unequal_size_are_found_and_the_rest_left_out(general):
    table, blocks = simulate_factors(6, 300, 250, general, negative=0.3, seed=1)
    model = GRAB(n_resamples=0).fit(table)
    strays = set(model.block_strengths_.variable).difference(*blocks)
    assert block_f1(model.blocks_, blocks) > 0.95
    assert len(strays) <= 5
    assert any("general factor" in note for note in model.notes_) == bool(general)
    correlations = Covariance(np.corrcoef(table.values.T), 250)
    assert block_f1(GRAB().fit(correlations).blocks_, model.blocks_) > 0.97


def test_asking_for_too_many_blocks_gives_no_copies():
    blocks = GRAB(n_blocks=12, n_resamples=0).fit(simulate_factors(3, 120, 300, 0)[0]).blocks_
    sets = [set(block) for block in blocks if block]
    assert len(blocks) == 12
    assert max(len(a & b) / len(a | b) for k, a in enumerate(sets) for b in sets[:k]) <= 0.5


def test_the_seed_does_not_change_the_blocks_or_the_graph():
    first, second = (GRAB(n_resamples=0, random_state=seed).fit(STUDY.table) for seed in (1, 2))
    assert first.blocks_ == second.blocks_
    assert first.graph_.edges.equals(second.graph_.edges)
