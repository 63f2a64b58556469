"""Decide what the cores do: BLAS on large matrices, and a second task on middling ones.

NumPy and SciPy each bring their own BLAS, whose idle threads spin. On small matrices that costs
the working thread more than a second thread gains.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

Task = Callable[[], Any]

_SMALL = 900
# Below, starting a thread costs too much. Above, a factorisation needs all the cores.
_OVERLAPPING = range(700, 4000)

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


@contextmanager
def side_tasks(size: int) -> Iterator[Callable[[Task], Task]]:
    """Yield a function that starts a task and returns a way to get its result.

    Tasks run in order: on a second thread if that pays at this size and BLAS is allowed one, and
    otherwise at once. Either way, a task's error takes the place of any later one.
    """
    if size not in _OVERLAPPING or all(blas.num_threads == 1 for blas in _libraries()):
        with threads_for(size):
            yield _at_once
        return
    started: list[Future[Any]] = []

    def start(task: Task) -> Task:
        started.append(pool.submit(task))
        return started[-1].result

    with _one_thread(), ThreadPoolExecutor(1) as pool:
        try:
            yield start
        finally:
            for future in started:
                if error := future.exception():
                    raise error from None


def _at_once(task: Task) -> Task:
    result = task()
    return lambda: result
