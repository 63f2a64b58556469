"""What must hold for all the estimators."""

import inspect
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from oracles import edge_set
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from blockggm import (
    GRAB,
    Curves,
    DifferentialNetwork,
    FuDGE,
    FunctionalGraphicalLasso,
    GraphicalLasso,
    InputError,
    JointGraphicalLasso,
    Table,
)
from blockggm.evaluation import simulate_changes, simulate_modules
from blockggm.report.methods import describe

MODULES = simulate_modules("tree", n_blocks=4, n_variables=50, n_samples=200, density=0.4).table
CHANGES = simulate_changes(3, n_variables=12, n_samples=150)
BANDED = simulate_changes(4, n_variables=8, n_samples=100)
CASES = {
    "GraphicalLasso": (GraphicalLasso(), MODULES.values, None),
    "GRAB": (GRAB(), MODULES.values, None),
    "FunctionalGraphicalLasso": (FunctionalGraphicalLasso(), BANDED.curves.values, None),
    "JointGraphicalLasso": (JointGraphicalLasso(), MODULES.values, np.arange(200) % 2),
    "FuDGE": (FuDGE(), CHANGES.curves.values, CHANGES.labels),
    "DifferentialNetwork": (
        DifferentialNetwork(),
        CHANGES.curves.values.reshape(300, 12, 5, 40).mean(axis=3).reshape(300, 60),
        CHANGES.labels,
    ),
}


@pytest.fixture(params=CASES)
def case(request):
    model, values, labels = CASES[request.param]
    return clone(model), values, labels


def named(values, order=None):
    order = np.arange(values.shape[1]) if order is None else order
    return (Curves if values.ndim == 3 else Table)(values[:, order], [f"v{j}" for j in order])


def per_variable(numbers, values):
    return numbers.reshape(-1, *[1] * (values.ndim - 2))


def summary(model):
    edges = model.graph_.edges
    pairs = [frozenset(pair) for pair in zip(edges.source, edges.target, strict=True)]
    blocks = {frozenset(block) for block in getattr(model, "blocks_", [])}
    return dict(zip(pairs, edges.stability, strict=True)), blocks


def test_units_means_order_and_label_names_do_not_matter(case):
    model, values, labels = case
    rng, p = np.random.default_rng(0), values.shape[1]
    expected = summary(clone(model).fit(named(values), labels))
    changed = values + 50 * rng.normal(size=values.shape[1:])
    if labels is not None:
        changed[labels == 1] += 20 * rng.normal(size=values.shape[1:])
        labels = np.where(labels == 0, "second", "first")
    changed *= per_variable(rng.permutation(np.geomspace(1e-7, 1e4, p)), values)

    assert len(expected[0]) >= 3
    assert summary(model.fit(named(changed, rng.permutation(p)), labels)) == expected


def test_the_number_of_jobs_does_not_matter(case):
    model, values, labels = case
    alone, together = (clone(model).set_params(n_jobs=n).fit(values, labels) for n in (1, 2))
    pd.testing.assert_frame_equal(alone.graph_.edges, together.graph_.edges)


def test_a_fitted_model_pickles_and_leaves_its_input_alone(case):
    model, values, labels = case
    before = values.copy()
    model.set_params(n_edges=3).fit(values, labels)
    restored = pickle.loads(pickle.dumps(model))
    assert edge_set(restored.graph_) == edge_set(model.graph_)
    assert restored.score(values, labels) == model.score(values, labels)
    assert np.array_equal(values, before)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (0.1, "'v2' is constant"),
        (np.inf, "'v2' has an infinite"),
        (np.nan, "'v2' is observed less than twice"),
    ],
)
def test_a_faulty_variable_is_named(case, fault, message):
    model, values, labels = case
    values = values.copy()
    values[:, 2] = fault
    with pytest.raises(InputError, match=message):
        model.fit(named(values), labels)


@pytest.mark.parametrize(
    "setting",
    [
        {"alpha": -1},
        {"alpha": "best"},
        {"n_edges": 2.5},
        {"tol": 0},
        {"criterion": "x"},
        {"alpha": 0.1, "n_edges": 3},
    ],
)
def test_a_bad_parameter_is_named(case, setting):
    model, values, labels = case
    with pytest.raises(InputError, match=next(iter(setting))):
        model.set_params(**setting).fit(values, labels)


def section(model, title):
    text = re.search(rf"{title}\n-+\n(.*?)(\n\n|$)", type(model).__doc__, re.S)[1]
    return re.findall(r"^(\w+) : .*\n    \S", text, re.M)


def test_the_docstring_describes_every_parameter_and_attribute(case):
    model, values, labels = case
    model.set_params(n_edges=3).fit(named(values), labels)
    fitted = {name for name in dir(model) if re.fullmatch(r"[a-z]\w*_", name)}
    for_curves = {"basis_", "n_basis_", "n_components_"} if "basis" in model.get_params() else set()
    assert section(model, "Parameters") == list(inspect.signature(type(model)).parameters)
    assert set(section(model, "Attributes")) == fitted | for_curves
    assert "References\n----------\n.. [1] " in type(model).__doc__


@pytest.mark.parametrize("model", [GRAB(n_edges=3), JointGraphicalLasso(n_edges=3)])
def test_a_second_fit_keeps_nothing_of_the_first(model):
    refitted = clone(model).fit(named(BANDED.curves.values), BANDED.labels)
    refitted.fit(MODULES.values, BANDED.labels)
    fresh = clone(model).fit(MODULES.values, BANDED.labels)
    assert vars(refitted).keys() == vars(fresh).keys()
    assert describe(refitted.findings_) == describe(fresh.findings_)
    assert refitted.findings_.is_signed


def test_the_methods_claim_ranks_only_where_they_were_taken():
    model = GRAB(n_edges=3, nonparanormal=True)
    assert "ranks" in describe(model.fit(MODULES).findings_)[0]
    assert "ranks" not in describe(model.fit(BANDED.curves).findings_)[0]
    assert "was not used" in model.notes_[1]


def test_the_wrong_kind_of_data_points_to_the_right_model():
    with pytest.raises(InputError, match="Use DifferentialNetwork"):
        FuDGE().fit(MODULES, np.arange(200) % 2)
    with pytest.raises(InputError, match="Use FunctionalGraphicalLasso"):
        GraphicalLasso().fit(CHANGES.curves)


def test_a_job_too_large_for_memory_is_refused_with_an_estimate(monkeypatch):
    monkeypatch.setattr("blockggm.numerics.memory.available_memory", lambda: 8 * 10**9)
    table = np.random.default_rng(0).normal(size=(6, 50_000))
    with pytest.raises(InputError, match=r"50,000 variables needs about 120.0 GB .* 8.0 GB"):
        GraphicalLasso(0.5).fit(table)
    table[0, 0] = np.nan
    with pytest.raises(InputError, match="missing values of 50,000 columns needs about"):
        DifferentialNetwork(0.5).fit(table, [0, 1] * 3)


def test_pipelines_and_grid_search():
    pipeline = make_pipeline(StandardScaler(), GraphicalLasso())
    search = GridSearchCV(pipeline, {"graphicallasso__alpha": [0.001, 0.1, 0.9]}, cv=3)
    assert search.fit(MODULES.values).best_params_ == {"graphicallasso__alpha": 0.1}


def test_serves_as_nilearns_covariance_estimator():
    from nilearn.connectome import ConnectivityMeasure

    subjects = np.split(MODULES.values[:, :10], 2)
    measure = ConnectivityMeasure(GraphicalLasso(0.1), kind="partial correlation")
    matrices = measure.fit_transform(subjects)
    expected = GraphicalLasso(0.1).fit(subjects[1]).graph_.adjacency.toarray() + np.eye(10)
    np.testing.assert_allclose(matrices[1], expected, atol=1e-6)


@parametrize_with_checks(
    [GraphicalLasso(n_resamples=2), GRAB(n_resamples=0), DifferentialNetwork(n_permutations=19)]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
