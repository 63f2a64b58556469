"""Recordings: the subject is the unit of evidence, and gains, gaps and lengths are no edges."""

import numpy as np
import pandas as pd
import pytest
from oracles import chain, on_chain
from scipy import signal

from blockggm import (
    GRAB,
    DifferentialNetwork,
    FuDGE,
    GraphicalLasso,
    InputError,
    JointGraphicalLasso,
    Recordings,
)
from blockggm.inference.differences.recordings import Connectomes
from blockggm.samples.recordings import moments


def scan(rng, length=150, p=10, coupling=0.0, memory=0.6):
    rows = chain(rng, length, p)
    rows[:, 5] += coupling * rows[:, 0]
    return signal.lfilter([1], [1, -memory], rows, axis=0)


def compare(series, labels, groups=None, covariates=None, rate=None, **options):
    model = DifferentialNetwork(**{"n_resamples": 0} | options)
    return model.fit(Recordings(series, sampling_rate=rate), labels, groups, covariates)


def named(graph):
    return set(zip(graph.edges.source, graph.edges.target, strict=True))


@pytest.mark.parametrize("model", [GraphicalLasso, GRAB, JointGraphicalLasso, FuDGE])
def test_gains_offsets_and_order_are_irrelevant(model):
    rng, labels = np.random.default_rng(0), np.arange(24) % 2
    series = [scan(rng, rng.integers(100, 200), coupling=0.5 * own) for own in labels]
    gained = [own * rng.lognormal(size=10) + rng.normal(size=10) for own in series]
    first = model(n_resamples=4).fit(Recordings(series), labels).graph_.edges
    second = model(n_resamples=4).fit(Recordings(gained[::-1]), labels[::-1]).graph_.edges
    assert len(first)
    pd.testing.assert_frame_equal(first, second, rtol=1e-2)


def test_a_network_is_that_of_the_population_and_not_of_its_subjects():
    rng, alarms = np.random.default_rng(1), []
    for _ in range(60):
        series = [
            rng.normal(size=(100, 6)) @ (np.eye(6) + rng.normal(0, 0.3, (6, 6))) for _ in range(20)
        ]
        alarms.append(GraphicalLasso(fdr=0.2, n_resamples=0).fit(Recordings(series)).graph_.n_edges)
    assert np.count_nonzero(alarms) <= 14
    edges = GraphicalLasso().fit(Recordings([scan(rng) for _ in range(30)])).graph_
    assert on_chain(edges)[0] == 9
    assert edges.adjacency[4, 5] == pytest.approx(0.4, abs=0.04)


@pytest.mark.parametrize("band", [None, (0.1, 0.3)])
def test_blocks_are_found_in_fewer_scans_than_regions(band):
    rng = np.random.default_rng(13)
    series = np.repeat(rng.normal(size=(12, 200, 3)), 8, axis=2) + rng.normal(size=(12, 200, 24))
    model = GRAB(band=band, n_resamples=2).fit(Recordings(series, sampling_rate=1))
    planted = {frozenset(f"x{j}" for j in range(first, first + 8)) for first in (0, 8, 16)}
    assert set(map(frozenset, model.blocks_)) == planted


def test_one_recording_allows_for_its_serial_dependence():
    rng, model = np.random.default_rng(2), GraphicalLasso(n_resamples=0)
    passband = signal.butter(4, (0.1, 0.4), "bandpass", output="sos")
    draws = (signal.sosfilt(passband, rng.normal(size=(400, 8)), axis=0) for _ in range(200))
    assert sum(model.fit(Recordings(own)).graph_.n_edges > 0 for own in draws) <= 30
    model = GraphicalLasso().fit(Recordings(scan(rng, 1000)))
    assert on_chain(model.graph_)[0] == 9
    assert (model.n_samples_, model.graph_.edges.stability.iloc[0]) == (1, 1)


def test_lengths_and_autocorrelation_are_no_change():
    rng, labels = np.random.default_rng(3), np.arange(40) < 12
    p_values = [
        compare(
            [scan(rng, 60 if own else 300, 20, memory=0.8 * own) for own in labels],
            labels,
            n_permutations=19,
        ).p_value_
        for _ in range(40)
    ]
    assert 0.05 <= np.mean(np.array(p_values) <= 0.2) < 0.33


def test_the_false_share_is_held_beside_clear_changes():
    rng, labels, false = np.random.default_rng(4), np.arange(40) % 2, []
    for _ in range(30):
        series = [rng.normal(size=(60, 16)) for _ in labels]
        for own in series[::2]:
            own[:, :8] += 0.5 * own[:, 8:]
        graph = compare(series, labels, n_permutations=0).graph_
        assert np.count_nonzero(graph.adjacency.diagonal(8)) == 8
        false.append(1 - 8 / graph.n_edges)
    assert 0.02 < np.mean(false) < 0.125


@pytest.mark.parametrize("is_complex", [False, True])
def test_the_spread_of_a_change_is_its_derivative(is_complex):
    rng = np.random.default_rng(5)
    root = rng.normal(size=(5, 12)) + (1j * rng.normal(size=(5, 12)) if is_complex else 0)

    def normalised(matrix):
        return matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()).real)

    def values(precision):
        ridged = normalised(np.linalg.inv(precision)) + 0.7 * np.eye(5)
        return normalised(np.linalg.inv(ridged))[np.triu_indices(5, 1)]

    mean, parts = normalised(root @ root.conj().T), 1 + is_complex
    spreads = Connectomes(np.zeros((1, 10, parts)), mean, 0.7).spreads(np.array([1]), np.arange(10))
    for part, direction in enumerate((1, 1j)[:parts]):
        step = np.zeros_like(mean)
        step[0, 2] = 1e-6 * direction
        moved = values(np.linalg.inv(mean) + step + step.conj().T) - values(np.linalg.inv(mean))
        expected = moved / (moved[1] / direction).real
        np.testing.assert_allclose(spreads[:, :, 0, part] @ [1, 1j][:parts], expected, atol=1e-4)


def test_runs_of_a_subject_add_no_evidence_and_pairs_gain():
    rng, subjects = np.random.default_rng(6), np.repeat(np.arange(16), 6)
    couplings, runs = rng.normal(0, 0.6, 16)[subjects], np.arange(96) % 2
    series = [
        scan(rng, coupling=own + 0.25 * run) for own, run in zip(couplings, runs, strict=True)
    ]
    labels = subjects % 2
    between = compare(series, labels, subjects)
    assert between.p_value_ > 0.05
    assert ("x0", "x5") in named(compare(series, runs, subjects).graph_)


def test_traits_groups_and_covariates():
    rng, sites = np.random.default_rng(7), np.arange(90) % 3
    ages = rng.normal(size=90) + sites
    series = [scan(rng, coupling=0.3 * own) for own in sites]
    assert ("x0", "x5") in named(compare(series, ages).graph_)
    assert compare(series, ages, covariates={"site": sites.astype(str)}).p_value_ > 0.05
    edge = compare(series, sites).graph_.edges.iloc[0]
    own = edge[[f"partial correlation in {site}" for site in range(3)]].to_numpy()
    assert (edge.source, edge.target) == ("x0", "x5")
    assert edge.weight == pytest.approx(own[2] - own[0], abs=1e-4)
    assert named(compare(series, sites, n_edges=1).graph_) == {("x0", "x5")}
    joint = JointGraphicalLasso(n_resamples=0).fit(Recordings(series), sites == 2)
    assert joint.graphs_[True].adjacency[0, 5] > joint.graphs_[False].adjacency[0, 5] + 0.1


def test_a_band_finds_coupling_at_a_quarter_cycle():
    rng, labels, series = np.random.default_rng(8), np.arange(24) % 2, []
    alpha = signal.butter(3, (8, 12), "bandpass", fs=80, output="sos")
    for label in labels:
        rhythms = 4 * signal.sosfilt(alpha, rng.normal(size=(802, 6)), axis=0)
        rhythms[2:, 1] += 0.6 * label * rhythms[:-2, 0]
        series.append(rhythms[2:] + rng.normal(size=(800, 6)))
    assert not compare(series, labels).graph_.n_edges
    model = compare(series, labels, rate=80, band=(8, 12))
    assert tuple(model.graph_.edges.iloc[0][:2]) == ("x0", "x1")
    assert not compare(series, labels, rate=80, band=(25, 35)).graph_.n_edges
    network = GraphicalLasso(band=(8, 12)).fit(Recordings(series[1::2], sampling_rate=80)).graph_
    frequencies, coherence = signal.coherence(*np.vstack(series[1::2])[:, :2].T, fs=80, nperseg=80)
    expected = np.sqrt(coherence[abs(frequencies - 10) <= 1].mean())
    assert named(network) == {("x0", "x1")}
    assert network.adjacency[0, 1] == pytest.approx(expected, abs=0.05)


def test_a_network_in_a_band_holds_its_level():
    rng, model = np.random.default_rng(12), GraphicalLasso(fdr=0.2, band=(1, 3), n_resamples=0)
    draws = (Recordings(rng.normal(size=(1500, 6)), sampling_rate=10) for _ in range(100))
    assert 5 <= sum(model.fit(own).graph_.n_edges > 0 for own in draws) <= 27


def test_scrubbed_frames_and_flat_regions_are_missing_and_named():
    rng, labels = np.random.default_rng(9), np.arange(40) % 2
    series = [scan(rng, 300) for _ in labels]
    for own in series[::2]:
        own[rng.random(300) < 0.3] = np.nan
    for own in series[:16:2]:
        own[:, 3] = 7
    model = compare(series, labels)
    assert model.p_value_ > 0.05
    assert "'x3' did not vary" in " ".join(model.notes_)
    assert "values were missing" in " ".join(model.notes_)
    weights = GraphicalLasso(n_resamples=0).fit(Recordings(series)).graph_.adjacency.diagonal(1)
    np.testing.assert_allclose(weights[1:-1], 0.4, atol=0.04)


@pytest.mark.parametrize("band", [None, (0.1, 0.3)])
def test_chunks_do_not_change_the_moments(monkeypatch, band):
    series = scan(np.random.default_rng(10), 700)
    whole = moments.moments_of(series, band, 1).matrices
    monkeypatch.setattr(moments, "_CHUNK", 90)
    np.testing.assert_allclose(moments.moments_of(series, band, 1).matrices, whole, atol=1e-10)


@pytest.mark.parametrize(
    ("lengths", "options", "message"),
    [
        ((50, 50, 3, 50), {}, "Recording 3 is too short"),
        ((50,) * 4, {"band": (1, 2)}, "needs the recordings' `sampling_rate`"),
        ((50,) * 4, {"band": (1, 9), "rate": 10}, "only up to 5 Hz"),
        ((50,) * 4, {"band": (2, 1), "rate": 10}, "the lower first"),
        ((9,) * 4, {"band": (1.3, 1.4), "rate": 10}, "too short for this band"),
    ],
)
def test_bad_recordings_are_named(lengths, options, message):
    rng = np.random.default_rng(11)
    with pytest.raises(InputError, match=message):
        compare([scan(rng, own) for own in lengths], [0, 1, 0, 1], **options)


def test_real_scans_join_left_and_right(real_data):
    with np.load(real_data / "fmri" / "adhd200.npz") as data:
        series = np.split(data["series"].astype(np.float32), np.cumsum(data["lengths"])[:-1])
    graph = GraphicalLasso(n_resamples=0).fit(Recordings(series[::3])).graph_
    assert np.count_nonzero(graph.adjacency.diagonal(1)[:108:2]) >= 52
