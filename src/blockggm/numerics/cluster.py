"""Run repeats on the Dask cluster that joblib's backend is set to.

The tasks go straight to the backend's client. joblib's own dispatch waits forever if a task keeps
killing its workers, or if the scheduler is lost.
"""

import pickle
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from blockggm.errors import ClusterError
from blockggm.progress import announce

T = TypeVar("T")

_SECONDS_BETWEEN_CHECKS = 5


def dask_backend() -> Any:
    """Return joblib's active backend if that is Dask's, or else None."""
    from joblib.parallel import get_active_backend

    backend = get_active_backend()[0]
    return backend if hasattr(backend, "client") else None


def run_on(backend: Any, work: Callable[[int], T], count: int) -> Iterator[T]:
    """Yield `work(index)` for each index in order. Each worker fetches `work` once."""
    from concurrent.futures import CancelledError

    from distributed import KilledWorker
    from distributed.client import ClosedClientError
    from distributed.comm.core import CommClosedError

    client = backend.client
    try:
        # Scattered data dies with its worker. A task's result is rebuilt from the scheduler's copy.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = client.submit(pickle.loads, pickle.dumps(work), pure=False)
        futures = deque(client.map(_call, range(count), work=shared, pure=False))
        # Inside a worker, this frees its thread for the tasks that it waits on.
        with backend.retrieval_context():
            while futures:
                yield _result(client, futures.popleft())
    except KilledWorker as error:
        raise ClusterError(
            "A resample killed every worker that tried it, which usually means that they ran out "
            "of memory. Give each worker more memory or fewer threads."
        ) from error
    except (CancelledError, ClosedClientError, CommClosedError) as error:
        raise ClusterError(
            "The Dask scheduler was lost, or cancelled the run. Restart the cluster and run again."
        ) from error


def _result(client: Any, future: Any) -> Any:
    told = False
    while True:
        try:
            # Fetching a large result may take longer, so only the wait is timed.
            future.exception(timeout=_SECONDS_BETWEEN_CHECKS)
            break
        except TimeoutError:
            if not told and client.status == "running" and not client.nthreads():
                announce("The cluster has no workers. The run goes on when one joins.")
                told = True
    return future.result()


def _call(index: int, work: Callable[[int], T]) -> T:
    return work(index)
