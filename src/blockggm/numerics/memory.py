"""Refuse a job that cannot fit in memory before it starts."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from blockggm.errors import InputError

_NEGLIGIBLE = 2**28
_ROOT = Path("/")


class _Hierarchy(NamedTuple):
    mount: str
    limit: str
    # The entries of memory.stat that cannot be reclaimed, as cached files can.
    held: tuple[str, ...]


# Containers and SLURM set limits by control groups, which the system's own figures do not reflect.
# Version 1 is listed under its controller's name, and version 2 under none.
_HIERARCHIES = {
    "memory": _Hierarchy(
        "sys/fs/cgroup/memory", "memory.limit_in_bytes", ("total_rss", "total_shmem")
    ),
    "": _Hierarchy("sys/fs/cgroup", "memory.max", ("anon", "shmem")),
}


def require_memory(n_bytes: float, job: str, remedy: str) -> None:
    if n_bytes > _NEGLIGIBLE and n_bytes > (available := available_memory()):
        raise InputError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB "
            f"is available. {remedy}, or use a larger machine."
        )


def count_fitting(n_bytes: float, most: int) -> int:
    """Return how many jobs of this size fit in memory at once, from 1 to `most`."""
    if most * n_bytes <= _NEGLIGIBLE:
        return most
    return max(min(int(available_memory() // n_bytes), most), 1)


def available_memory() -> int:
    import psutil

    available: int = psutil.virtual_memory().available
    for folder, hierarchy in _control_groups():
        # A group with no limit has no such file, or the word "max" in it.
        with suppress(OSError, ValueError):
            limit = int((folder / hierarchy.limit).read_text())
            available = min(available, limit - _held(folder, hierarchy))
    return max(available, 0)


def _control_groups() -> Iterator[tuple[Path, _Hierarchy]]:
    """Yield this process's groups and all those above them, whose limits bind it too."""
    for line in _lines(_ROOT / "proc/self/cgroup"):
        _, controllers, group = line.split(":", 2)
        for name in _HIERARCHIES.keys() & controllers.split(","):
            own, hierarchy = PurePosixPath(group.lstrip("/")), _HIERARCHIES[name]
            yield from ((_ROOT / hierarchy.mount / each, hierarchy) for each in (own, *own.parents))


def _held(folder: Path, hierarchy: _Hierarchy) -> int:
    entries = map(str.split, _lines(folder / "memory.stat"))
    return sum(int(size) for name, size in entries if name in hierarchy.held)


def _lines(path: Path) -> list[str]:
    with suppress(OSError):
        return path.read_text().splitlines()
    return []
