import os
import time
from collections import Counter
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from blockggm import GRAB, ClusterError, DifferentialNetwork, GraphicalLasso, InputError
from blockggm.cli.app import app
from blockggm.numerics.parallel import Repeats

distributed = pytest.importorskip("distributed")

TABLE = np.random.default_rng(0).normal(size=(200, 8)).cumsum(axis=1)
TABLE[100:, 7] += 2 * TABLE[100:, 0]
LABELS = np.repeat([0, 1], 100)
ON_LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(n_workers=2, **ON_LOOPBACK) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.run(exec, f"import sys; sys.path.append({str(Path(__file__).parent)!r})")
        yield client


class Parcel:
    """Logs each process that unpacks it."""

    def __init__(self, log):
        self.log = log

    def __setstate__(self, state):
        self.__dict__ = state
        with self.log.open("a") as file:
            print(os.getpid(), file=file)


def whose(parcel, index):
    return os.getpid()


def draw_or_die(repeats, flag, index):
    if index == 7 and not flag.exists():
        flag.touch()
        os._exit(1)
    return repeats.stream(index).random()


@pytest.mark.parametrize(
    "model", [DifferentialNetwork(), GRAB(n_resamples=4), GraphicalLasso(criterion="cv")], ids=repr
)
def test_the_result_equals_the_local_one(client, model):
    local = model.fit(TABLE, LABELS).graph_.edges
    with joblib.parallel_config(backend="dask"):
        remote = model.fit(TABLE, LABELS).graph_.edges
    assert len(local)
    pd.testing.assert_frame_equal(remote, local)


def test_the_command_line_uses_the_cluster(client, tmp_path):
    np.savez(tmp_path / "data.npz", X=TABLE, y=LABELS)
    line = ["diff", str(tmp_path / "data.npz")]
    local, before = CliRunner().invoke(app, line), client.cluster.scheduler.n_tasks
    remote = CliRunner().invoke(app, [*line, "--scheduler", client.scheduler.address])
    assert (remote.exit_code, remote.stdout) == (0, local.stdout)
    assert client.cluster.scheduler.n_tasks > before


def test_shared_data_reaches_each_worker_once(client, tmp_path):
    with joblib.parallel_config(backend="dask"):
        workers = set(Repeats(0).run(whose, 60, "", Parcel(tmp_path / "log")))
    arrivals = Counter(map(int, (tmp_path / "log").read_text().split()))
    assert os.getpid() not in workers
    assert workers <= arrivals.keys()
    assert set(arrivals.values()) == {1}


def test_a_worker_may_die_in_mid_run(client, tmp_path):
    repeats = Repeats(0)
    with joblib.parallel_config(backend="dask"):
        draws = list(repeats.run(draw_or_die, 30, "", repeats, tmp_path / "died"))
    assert (tmp_path / "died").exists()
    assert draws == [repeats.stream(index).random() for index in range(30)]


def fail(index):
    raise InputError("Said by the task.")


def test_a_task_s_error_arrives_as_it_is(client):
    with joblib.parallel_config(backend="dask"), pytest.raises(InputError, match="by the task"):
        list(Repeats(0).run(fail, 5, ""))


def test_a_fit_inside_each_worker_does_not_block_its_own_resamples(client):
    model = GraphicalLasso(n_resamples=3)
    with joblib.parallel_config(backend="dask"):
        fitted = joblib.Parallel()(joblib.delayed(model.fit)(TABLE) for _ in range(2))
    pd.testing.assert_frame_equal(fitted[0].graph_.edges, model.fit(TABLE).graph_.edges)


def test_a_task_that_kills_every_worker_ends_the_run(client, monkeypatch):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)
    with joblib.parallel_config(backend="dask"), pytest.raises(ClusterError, match="memory"):
        list(Repeats(0).run(os._exit, 2, ""))


def test_losing_the_scheduler_ends_the_run():
    import dask

    with (
        # On closing, the worker would otherwise look for its scheduler for half a minute.
        dask.config.set({"distributed.comm.timeouts.connect": "2s"}),
        distributed.LocalCluster(
            n_workers=1, processes=False, protocol="tcp", **ON_LOOPBACK
        ) as own,
        distributed.Client(own.scheduler_address, timeout=1),
        joblib.parallel_config(backend="dask"),
    ):
        results = Repeats(0).run(time.sleep, 3, "")
        next(results)
        own.sync(own.scheduler.close)
        with pytest.raises(ClusterError, match="scheduler was lost"):
            list(results)
