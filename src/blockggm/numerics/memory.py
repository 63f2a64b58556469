"""Refuse a job that cannot fit in memory before it starts."""

from contextlib import suppress
from pathlib import Path

from blockggm.errors import InputError

_NEGLIGIBLE = 2**28
# A container's limit, which the system's own figures do not reflect.
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_memory(n_bytes: float, job: str, remedy: str) -> None:
    if n_bytes > _NEGLIGIBLE and n_bytes > (available := available_memory()):
        raise InputError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB "
            f"is available. {remedy}, or use a larger machine."
        )


def available_memory() -> int:
    import psutil

    available: int = psutil.virtual_memory().available
    with suppress(OSError, ValueError):
        available = min(available, int(_CONTAINER_LIMIT.read_text()))
    return available
