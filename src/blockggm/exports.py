"""Public names that load on first use, so that `blockggm --help` imports no numeric library."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy(homes: dict[str, str]) -> Callable[[str], Any]:
    """Return a module's `__getattr__`. `homes` maps modules of the package to their names."""
    home_of = {name: home for home, names in homes.items() for name in names.split()}

    def load(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version("blockggm")
        if name not in home_of:
            raise AttributeError(f"There is no {name!r} here. Use one of {sorted(home_of)}.")
        return getattr(import_module(f"blockggm.{home_of[name]}"), name)

    return load
