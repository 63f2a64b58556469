"""Memory limits, BLAS threads and the sharing of repeats among cores."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import joblib
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from blockggm import GraphicalLasso
from blockggm.numerics import memory, parallel, threads
from blockggm.numerics.parallel import Repeats

V1, V2 = "sys/fs/cgroup/memory/", "sys/fs/cgroup/"
CONTROL_GROUPS = {
    "SLURM on version 1": {
        "proc/self/cgroup": "5:cpu,cpuacct:/\n4:memory:/slurm/job_7/step_0\n0::/\n",
        V1 + "slurm/job_7/step_0/memory.limit_in_bytes": "9223372036854771712\n",
        V1 + "slurm/job_7/memory.limit_in_bytes": "1000\n",
        V1 + "slurm/job_7/memory.stat": "rss 5\ntotal_rss 300\ntotal_cache 600\n",
        V1 + "slurm/job_8/memory.limit_in_bytes": "10\n",
    },
    "SLURM on version 2": {
        "proc/self/cgroup": "0::/slurm/job_7/step_0\n",
        V2 + "slurm/job_7/step_0/memory.max": "max\n",
        V2 + "slurm/job_7/memory.max": "900\n",
        V2 + "slurm/memory.max": "2000\n",
        V2 + "slurm/memory.stat": "anon 1200\nfile 700\nshmem 100\n",
    },
    "Docker on version 1": {
        "proc/self/cgroup": "4:memory:/docker/4f2a\n",
        V1 + "memory.limit_in_bytes": "700\n",
    },
    "Docker on version 2": {"proc/self/cgroup": "0::/\n", V2 + "memory.max": "700\n"},
}


@pytest.mark.parametrize("system", CONTROL_GROUPS)
def test_the_tightest_control_group_bounds_the_memory(system, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_ROOT", tmp_path)
    assert memory.available_memory() > 10**6
    for name, text in CONTROL_GROUPS[system].items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.available_memory() == 700


def test_no_more_repeats_run_at_once_than_fit_in_memory(monkeypatch):
    monkeypatch.setattr(memory, "available_memory", lambda: 5 * 10**9)
    assert [memory.count_fitting(size, 4) for size in (0, 1e9, 2e9, 9e9)] == [4, 4, 2, 1]


def blas_threads(_=None):
    """CVXPY brings a BLAS of its own, which has no threads."""
    libraries = (each for each in threadpool_info() if each["user_api"] == "blas")
    return {each["num_threads"] for each in libraries if each.get("threading_layer") != "disabled"}


@pytest.fixture
def two_blas_threads():
    """Set from a thread that then ends, so that no living one has the sole say over BLAS."""
    if not blas_threads():
        pytest.skip("this BLAS cannot be limited")
    usual = max(blas_threads())

    def set_to(count):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(threadpool_limits, count, "blas").result()

    set_to(2)
    yield
    set_to(usual)


@pytest.mark.parametrize("first", [threads.one_blas_thread, lambda: threadpool_limits(3)])
def test_limits_that_overlap_in_two_threads_leave_blas_as_it_was(two_blas_threads, first):
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        early, late = one.submit(first).result(), threads.one_blas_thread()
        one.submit(early.__enter__).result()
        other.submit(late.__enter__).result()
        one.submit(early.__exit__, None, None, None).result()
        other.submit(late.__exit__, None, None, None).result()
        assert blas_threads() == {2}
        with threadpool_limits(1):
            assert blas_threads() == {1}


def test_after_a_fit_another_thread_can_limit_blas(two_blas_threads):
    def limited():
        with threadpool_limits(1):
            return blas_threads()

    GraphicalLasso(0.1).fit(np.random.default_rng(0).normal(size=(30, 4)))
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(limited).result() == {1}
    assert blas_threads() == {2}


class OpenMPBlas(threading.local):
    """A controller of a BLAS whose limit holds only for the thread that sets it."""

    count = 8

    def info(self):
        return [{"filepath": "blas", "num_threads": self.count}]

    def select(self, filepath):
        return self

    @contextmanager
    def limit(self, limits):
        before, self.count = self.count, limits
        yield
        self.count = before


def test_each_worker_limits_a_blas_that_is_built_on_openmp(monkeypatch):
    blas = OpenMPBlas()
    monkeypatch.setattr(threads, "_blas", lambda: blas)
    assert set(Repeats(0, 2).run(lambda _: blas.count, 6, "")) == {1}
    with threads.side_tasks(500) as aside:
        assert aside(lambda: blas.count)() == 1
    assert blas.count == 8


def threads_used(repeats, seconds=0.03):
    def pause(index):
        time.sleep(seconds)
        return index, threading.get_ident()

    indices, used = zip(*repeats.run(pause, 6, ""), strict=True)
    assert indices == tuple(range(6))
    return len(set(used[1:]))


@pytest.mark.parametrize(
    ("n_jobs", "settings", "expected"),
    [
        (None, None, 2),
        (1, None, 1),
        (None, {"n_jobs": 1}, 1),
        (None, {"n_jobs": 3}, 3),
        (None, {"backend": "sequential"}, 1),
        (2, {"backend": "threading", "n_jobs": 3}, 2),
    ],
)
def test_long_repeats_use_the_cores_unless_told_otherwise(n_jobs, settings, expected):
    with joblib.parallel_config(**settings) if settings else nullcontext():
        assert threads_used(Repeats(0, n_jobs, n_cores=2)) == expected


def test_brief_repeats_and_those_inside_a_parallel_loop_keep_to_one_thread(monkeypatch):
    nested = joblib.delayed(threads_used)(Repeats(0, n_cores=2))
    assert joblib.Parallel(2, prefer="threads")([nested] * 2) == [1, 1]
    monkeypatch.setattr(parallel, "_BRIEF_SECONDS", 10)
    assert threads_used(Repeats(0, n_cores=2), 0.002) == 1


def test_a_limit_on_blas_limits_the_cores(two_blas_threads, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 16)
    assert threads.usable_cores() == 2
    assert set().union(*Repeats(0, 2).run(blas_threads, 4, "")) == {1}
    with threadpool_limits(1):
        assert threads.usable_cores() == 1


def test_joblib_s_multiprocessing_backend_gives_the_same_result():
    table = np.random.default_rng(0).normal(size=(200, 8)).cumsum(axis=1)
    alone = GraphicalLasso(n_resamples=4, n_jobs=1).fit(table).graph_.edges
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        shared = GraphicalLasso(n_resamples=4).fit(table).graph_.edges
    assert len(alone)
    pd.testing.assert_frame_equal(shared, alone, check_exact=True)
