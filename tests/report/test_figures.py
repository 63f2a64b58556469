from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import sparse

from blockggm import Curves, FuDGE, Graph, GraphicalLasso, InputError, load, report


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
    assert f"The strongest {drawn:,} of {graph.n_edges:,} edges" in ax.get_xlabel()


@pytest.mark.parametrize("n_variables", [3, 70])
def test_an_empty_graph_can_be_drawn(n_variables):
    model = GraphicalLasso(2.0).fit(np.random.default_rng(0).normal(size=(30, n_variables)))
    for plot in (report.plot_network, report.plot_matrix, report.plot_selection):
        plot(model, ax=Figure().add_subplot()).figure.draw_without_rendering()
    for plot in (report.plot_memberships, report.plot_surface):
        with pytest.raises(InputError, match="to draw"):
            plot(model)
