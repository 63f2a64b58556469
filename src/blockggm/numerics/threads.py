"""Decide what the cores do: BLAS on large matrices, and a second task on middling ones.

NumPy and SciPy each bring their own BLAS, whose idle threads spin. On small matrices that costs
the working thread more than a second thread gains.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

Task = Callable[[], Any]

_SMALL = 900
# Below, waking a thread costs too much. Above, a factorisation needs all the cores.
_OVERLAPPING = range(300, 4000)

_lock = threading.Lock()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _threaded() -> list[str]:
    """Return the BLAS libraries that would use several threads for a call from this one."""
    return [each["filepath"] for each in _blas().info() if (each["num_threads"] or 1) > 1]


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Safe to nest, and from any thread. Use it in each: OpenMP's limit holds for one only."""
    limits = ExitStack()
    try:
        with _lock:
            # In other builds all threads share one. A 1 that another set must not be "restored".
            if threaded := _threaded():
                limits.enter_context(_blas().select(filepath=threaded).limit(limits=1))
                if _threaded() == threaded:  # Another thread has set it, and has the sole say.
                    limits.close()
        yield
    finally:
        with _lock:
            limits.close()


def usable_cores() -> int:
    """Count the cores that are this call's to use. A limit on BLAS is taken to mean all work."""
    from joblib import cpu_count

    cores: int = cpu_count() if _is_alone() else 1
    return min(cores, max((each["num_threads"] or 1 for each in _blas().info()), default=cores))


def _is_alone() -> bool:
    """A call from another thread is already one of several."""
    return threading.current_thread() is threading.main_thread()


def threads_for(size: int) -> AbstractContextManager[None]:
    """Limit BLAS while working on matrices of this order."""
    return nullcontext() if size > _SMALL else one_blas_thread()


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
    if not (size in _OVERLAPPING and _is_alone() and _threaded()):
        with threads_for(size):
            yield _at_once
        return
    started: list[Future[Any]] = []

    def start(task: Task) -> Task:
        started.append(_second_thread().submit(one_blas_thread()(task)))
        return started[-1].result

    with one_blas_thread():
        try:
            yield start
        finally:
            for future in started:
                if error := future.exception():
                    raise error from None


def _at_once(task: Task) -> Task:
    result = task()
    return lambda: result
