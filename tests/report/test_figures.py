import re
from dataclasses import replace
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.path import Path as Outline
from scipy import sparse

from blockggm import Curves, FuDGE, Graph, GraphicalLasso, InputError, load, report
from blockggm.report import timing
from blockggm.report.figures.style import shortened
from blockggm.report.gallery import draw_pictures


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_the_surface_shows_when_two_curves_became_linked(ax):
    rng, times = np.random.default_rng(0), np.linspace(0, 10, 60)
    bumps = np.exp(-((times - np.array([[2], [5], [8]])) ** 2))
    heights = rng.normal(size=(600, 3, 3)) * [1, 1.3, 1.6]
    heights[300:, 2, 2] += heights[300:, 0, 0]
    curves = Curves(heights @ bumps + 0.05 * rng.normal(size=(600, 3, 60)), times=times)
    model = FuDGE(n_edges=1, n_components=3).fit(curves, np.repeat(["a", "b"], 300))
    image = report.plot_surface(model, ax=ax).images[0].get_array()
    t, s = np.array(np.unravel_index(image.argmax(), image.shape)) * 10 / (len(image) - 1)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Time s in x0", "Time t in x2")
    assert (s, t) == pytest.approx((2, 8), abs=0.5)
    assert image.max() > -2 * image.min()
    told = timing.when(model.findings_, "x0", "x2")
    assert re.search(r"peaks at (1\.[89]|2\.[012]) in x0 .* at (7\.[89]|8\.[012]) in x2", told)


@pytest.mark.parametrize("burst", [False, True])
def test_a_rhythm_is_drawn_as_its_envelope_and_gets_no_chequerboard(saved, ax, burst):
    times = np.linspace(0, 1, 201)
    envelope = np.exp(-(((times - 0.3) / 0.1) ** 2)) if burst else np.ones(201)
    wave = (envelope * np.sin(40 * np.pi * times))[:, None]
    matrix = sparse.csr_array([[1, 0.5], [0.5, 1]])
    curves = {"times": times, "time_unit": "s", "eigenfunctions": np.array([wave, wave])}
    graph = Graph(["Fz", "Cz"], matrix)
    result = replace(
        load(saved), graph=graph, blocks=None, matrices=[matrix], n_components=1, **curves
    )
    drawn = report.plot_timing(result, ax=ax).lines[0].get_ydata()
    expected = 0.5 * envelope / np.sqrt(np.mean(envelope**2))
    assert drawn[10:-10] == pytest.approx(expected[10:-10], abs=0.03)
    assert (ax.get_title(), ax.get_xlabel()) == ("Fz – Cz", "Time (s)")
    pictures = {picture.name: picture for picture in draw_pictures(result, None)}
    assert ("peaks at 0.30 s in Fz" if burst else "has no window") in pictures["timing"].caption
    assert "surfaces" not in pictures


def test_each_group_has_its_interval_and_a_reversed_edge_its_own_line(joint, ax):
    report.plot_intervals(joint, max_edges=2, ax=ax)
    assert {label.get_text() for label in ax.get_yticklabels()} == {"CCL1 – CCL2", "CCL59 – CCL60"}
    row = [label.get_text() for label in ax.get_yticklabels()].index("CCL1 – CCL2")
    bars = [each for each in ax.collections if isinstance(each, LineCollection)]
    for own, graph in zip(bars, joint.graphs_.values(), strict=True):
        expected = graph.edges.query("source == 'CCL1'")[["lower", "upper"]].to_numpy()[0]
        assert own.get_segments()[row][:, 0] == pytest.approx(expected)
    network = report.plot_network(joint, ax=Figure().add_subplot())
    assert sum(dashes is not None for _, dashes in network.collections[0].get_linestyles()) == 1
    assert "Reversed" in [text.get_text() for text in network.get_legend().get_texts()]


def test_three_coordinates_give_three_views_of_a_brain(joint, ax, tmp_path):
    points = np.random.default_rng(0).uniform([-60, -90, -40], [60, 60, 70], (60, 3))
    rows = pd.DataFrame(points, columns=["MNI_X", "MNI_Y", "MNI_Z"]).assign(roi=joint.graph_.names)
    rows.to_csv(tmp_path / "atlas.csv", index=False)
    for positions in (tmp_path / "atlas.csv", dict(zip(rows["roi"], points, strict=True))):
        ax.clear()
        report.plot_network(joint, positions=positions, ax=ax)
        views = [each.get_offsets() for each in ax.collections[1::2]]
        assert len(ax.lines) == 3
        for view, axes in zip(views, ([0, 1], [1, 2], [0, 2]), strict=True):
            assert np.corrcoef(view.T, points.T[axes]).diagonal(2) == pytest.approx([1, 1])


@pytest.mark.parametrize("axes", [[0, 1], [0, 1, 2], [1, 0, 2]])
def test_electrodes_lie_in_a_head_with_the_nose_up(saved, ax, axes):
    """EEGLAB's first axis points to the nose, and MNE's to the right ear."""
    names = ["Fz", "Oz", "C3", "C4", "Cz"]
    points = np.array([[0, 7, 7], [0, -10, 0], [-7, 0, 7], [7, 0, 7], [0, 0, 10]])
    result = replace(load(saved), graph=Graph(names, np.ones((5, 5))), blocks=None)
    report.plot_network(result, positions=dict(zip(names, points[:, axes], strict=True)), ax=ax)
    nodes = ax.collections[1].get_offsets()
    assert (nodes[:, 1].argmax(), nodes[:, 0].argmax()) == (0, 3)
    assert Outline(ax.lines[0].get_xydata()).contains_points(nodes).all()


def test_names_do_not_overprint(joint, ax):
    report.plot_network(joint, ax=ax).figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) > 20
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


@given(
    st.sets(st.lists(st.sampled_from(["How often were you ", "sad ", "x", "_", " "])).map("".join))
)
def test_shortened_names_stay_distinct(names):
    assert len(set(shortened(names))) == len(names)


def test_two_batteries_of_questions_keep_their_stems_and_items():
    stems = "How often in the last two weeks were you", "Severity in the last two weeks of feeling"
    names = [f"{stem} {item}" for stem in stems for item in ("sad", "tired")]
    drawn = shortened(names)
    assert [(name[:3], name[-3:]) for name in drawn] == [(name[:3], name[-3:]) for name in names]
    assert max(map(len, drawn)) <= 40
    assert shortened(names[:1], among=names) == drawn[:1]


def test_given_positions_are_used_and_no_edge_is_lost(awkward, ax):
    report.plot_network(awkward, positions={"007": (0, 0), "7": (3, 4)}, ax=ax)
    places = {text.get_text(): text.xy for text in ax.texts}
    assert (places["007"], places["7"]) == ((0, 0), (3, 4))
    assert len(ax.collections[0].get_segments()) == awkward.graph_.n_edges
    assert "8 variables with no position" in ax.get_xlabel()


def test_the_matrix_holds_the_weights_ordered_by_block(awkward, ax):
    report.plot_matrix(awkward, ax=ax)
    order = [awkward.graph_.names.index(label.get_text()) for label in ax.get_yticklabels()]
    assert set(order[:5]) in ({0, 1, 2, 3, 4}, {5, 6, 7, 8, 9})
    expected = awkward.graph_.adjacency.toarray()[np.ix_(order, order)]
    assert np.array_equal(ax.images[0].get_array(), expected)


def test_a_large_graph_says_what_is_left_out(saved, ax):
    weights = sparse.random_array(
        (10_000, 10_000), density=1e-3, random_state=np.random.default_rng(0)
    )
    graph = Graph([f"g{j}" for j in range(10_000)], weights)
    report.plot_network(replace(load(saved), graph=graph, blocks=None), ax=ax)
    drawn = len(ax.collections[0].get_segments())
    told = re.match(
        f"{drawn:,} of {graph.n_edges:,} edges: .* strongest ([\\d,]+)", ax.get_xlabel()
    )
    strongest = nx.from_pandas_edgelist(graph.edges.head(int(told[1].replace(",", ""))))
    parts = sorted(nx.connected_components(strongest), key=len, reverse=True)
    shown = len(ax.collections[1].get_offsets())
    assert shown in np.cumsum([len(part) for part in parts])
    assert 50 < len(parts[0]) <= shown <= 600


@pytest.mark.parametrize("n_variables", [3, 70])
def test_an_empty_graph_can_be_drawn(n_variables):
    model = GraphicalLasso(2.0).fit(np.random.default_rng(0).normal(size=(30, n_variables)))
    for plot in (report.plot_network, report.plot_matrix, report.plot_selection):
        plot(model, ax=Figure().add_subplot()).figure.draw_without_rendering()
    for plot in (report.plot_memberships, report.plot_surface):
        with pytest.raises(InputError, match="to draw"):
            plot(model)
