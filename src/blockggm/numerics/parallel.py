"""Run independent random repeats, with results that do not depend on how many run at once."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from blockggm.numerics.cluster import dask_backend, run_on
from blockggm.progress import track

T = TypeVar("T")


@dataclass(frozen=True)
class Repeats:
    """A seed and a number of jobs. Repeat number i always gets the same random stream."""

    seed: int
    n_jobs: int | None = None

    def stream(self, index: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, index])

    def run(self, task: Callable[..., T], count: int, label: str, *shared: Any) -> Iterator[T]:
        """Yield `task(*shared, index)` for each index in order, holding few results at a time."""
        from joblib import Parallel, delayed, effective_n_jobs
        from threadpoolctl import threadpool_limits

        work = partial(task, *shared)
        if backend := dask_backend():
            yield from track(run_on(backend, work, count), label, count)
            return
        # The kernels release the interpreter lock, so threads suffice and share the data.
        parallel = Parallel(self.n_jobs, prefer="threads", return_as="generator")
        with threadpool_limits(1) if effective_n_jobs(self.n_jobs) > 1 else nullcontext():
            yield from track(parallel(delayed(work)(index) for index in range(count)), label, count)
