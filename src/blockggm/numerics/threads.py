"""Decide what the cores do: BLAS on large matrices, and a second task on middling ones.

NumPy and SciPy each bring their own BLAS, whose idle threads spin. On small matrices that costs
the working thread more than a second thread gains.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

Task = Callable[[], Any]

_SMALL = 900
# Below, waking a thread costs too much. Above, a factorisation needs all the cores.
_OVERLAPPING = range(300, 4000)

_lock = threading.Lock()
_n_holders = 0
_usual_counts: list[int] = []


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def _one_thread() -> Iterator[None]:
    global _n_holders
    with _lock:
        if not _n_holders:
            _usual_counts[:] = [blas.num_threads for blas in _libraries()]
            for blas in _libraries():
                blas.set_num_threads(1)
        _n_holders += 1
    try:
        yield
    finally:
        with _lock:
            _n_holders -= 1
            if not _n_holders:
                for blas, count in zip(_libraries(), _usual_counts, strict=True):
                    blas.set_num_threads(count)


def threads_for(size: int) -> AbstractContextManager[None]:
    """Limit BLAS while working on matrices of this order. Safe to nest, and from any thread."""
    return nullcontext() if size > _SMALL else _one_thread()


@cache
def _second_thread() -> ThreadPoolExecutor:
    if hasattr(os, "register_at_fork"):  # A forked process has no such thread.
        os.register_at_fork(after_in_child=_second_thread.cache_clear)
    return ThreadPoolExecutor(1, "blockggm")


@contextmanager
def side_tasks(size: int) -> Iterator[Callable[[Task], Task]]:
    """Yield a function that starts a task and returns a way to get its result.

    Tasks run in order: on a second thread if that pays at this size and BLAS is allowed one, and
    otherwise at once. Either way, a task's error takes the place of any later one.
    """
    # A call from another thread is already one of several.
    alone = threading.current_thread() is threading.main_thread()
    if not (alone and size in _OVERLAPPING and any(blas.num_threads > 1 for blas in _libraries())):
        with threads_for(size):
            yield _at_once
        return
    started: list[Future[Any]] = []

    def start(task: Task) -> Task:
        started.append(_second_thread().submit(task))
        return started[-1].result

    with _one_thread():
        try:
            yield start
        finally:
            for future in started:
                if error := future.exception():
                    raise error from None


def _at_once(task: Task) -> Task:
    result = task()
    return lambda: result
