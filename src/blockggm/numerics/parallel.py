"""Run independent random repeats, with results that do not depend on how many run at once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from blockggm.numerics.cluster import dask_backend, run_on
from blockggm.numerics.threads import one_blas_thread
from blockggm.progress import track

T = TypeVar("T")

# A briefer repeat spends most of its time in the interpreter, where threads only hinder each other.
_BRIEF_SECONDS = 0.01


@dataclass(frozen=True)
class Repeats:
    """A seed and a number of jobs. Repeat number i always gets the same random stream.

    If neither `n_jobs` nor joblib's configuration gives that number, repeats that take long enough
    to gain from it are shared among `n_cores` threads.
    """

    seed: int
    n_jobs: int | None = None
    n_cores: int = 1

    def stream(self, index: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, index])

    def run(self, task: Callable[..., T], count: int, label: str, *shared: Any) -> Iterator[T]:
        """Yield `task(*shared, index)` for each index in order, holding few results at a time."""
        return track(self._results(partial(task, *shared), count), label, count)

    def _results(self, work: Callable[[int], T], count: int) -> Iterable[T]:
        from joblib.parallel import Parallel, delayed, get_active_backend

        if cluster := dask_backend():
            return run_on(cluster, work, count)
        # Compiled loops release the interpreter lock, so threads suffice and share the data.
        backend, _ = get_active_backend(prefer="threads")
        asked = self.n_jobs or get_active_backend()[1]
        if not getattr(backend, "uses_threads", False):
            form = "generator" if backend.supports_return_generator else "list"
            results: Iterable[T] = Parallel(asked, return_as=form)(map(delayed(work), range(count)))
            return results
        # Inside another parallel loop, the cores are taken.
        n_threads = backend.effective_n_jobs(
            asked or (1 if backend.nesting_level else self.n_cores)
        )
        if min(n_threads, count) <= 1:
            return map(work, range(count))
        return _in_threads(work, count, n_threads, 0 if asked else _BRIEF_SECONDS)


def _in_threads(work: Callable[[int], T], count: int, n_threads: int, brief: float) -> Iterator[T]:
    """Stay with one thread if the first repeat is over within `brief` seconds."""
    pool, limited = ThreadPoolExecutor(n_threads, "blockggm"), one_blas_thread()(work)
    with one_blas_thread():
        try:
            futures = deque([pool.submit(limited, 0)])
            if brief and wait(futures, brief).done:
                yield futures[0].result()
                yield from map(work, range(1, count))
                return
            for index in range(1, count):
                futures.append(pool.submit(limited, index))
                if len(futures) > 2 * n_threads:
                    yield futures.popleft().result()
            while futures:
                yield futures.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
