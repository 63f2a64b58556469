"""What the studies share: their arguments, a runner that can be resumed, and a table printer."""

import argparse
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import joblib
import numpy as np

ROOT = Path(__file__).resolve().parents[1]
REAL_DATA = ROOT.parent / "shared" / "data"


def parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser of the common arguments, to which a study may add its own."""
    common = argparse.ArgumentParser(description=description)
    common.add_argument("--quick", action="store_true", help="run a few small cases only")
    common.add_argument("--jobs", type=int, default=1, help="cases to run at once")
    common.add_argument("--fresh", action="store_true", help="discard the stored results")
    common.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    common.add_argument(
        "--results", type=Path, default=ROOT / "benchmarks" / "results", help="where to store them"
    )
    return common


def start(options: argparse.Namespace, name: str) -> Path:
    """Act on the common arguments, and return the cache of the study `name`."""
    cache: Path = options.results / f"{name}{'_quick' * options.quick}.jsonl"
    if options.fresh:
        cache.unlink(missing_ok=True)
    if options.scheduler:
        from dask.distributed import Client

        joblib.parallel_config("dask", client=Client(options.scheduler))
        options.jobs = -1
    return cache


def main(
    description: str, name: str, first_seed: int, reports: Sequence[Callable[..., None]]
) -> None:
    """Run reports, each of which is given `repeat(function, count, *case)` over fresh seeds."""
    parts = {report.__name__.removeprefix("report_"): report for report in reports}
    arguments = parser(description)
    arguments.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = arguments.parse_args()
    cache = start(options, name)

    def repeat(function: Callable[..., Any], count: int, *case: Any) -> Any:
        seeds = range(first_seed, first_seed + (min(count, 2) if options.quick else count))
        return np.array(run(function, [(*case, seed) for seed in seeds], cache, options.jobs))

    for part in options.only:
        parts[part](repeat)


def run(
    function: Callable[..., Any], cases: Iterable[Sequence[Any]], cache: Path, n_jobs: int = 1
) -> list[Any]:
    """Return `function(*case)` for each case, running only those that `cache` does not hold.

    Cases and results must be JSON values or NumPy's equivalents. Each result is stored as soon as
    it is ready. Several functions may share one cache.
    """
    keyed = [(_encode([function.__name__, *case]), case) for case in cases]
    done = _read(cache)
    calls = [joblib.delayed(_record)(function, key, case) for key, case in keyed if key not in done]
    cache.parent.mkdir(parents=True, exist_ok=True)
    with cache.open("a", buffering=1) as file:
        lines = joblib.Parallel(n_jobs, return_as="generator_unordered")(calls)
        for count, line in enumerate(lines, 1):
            file.write(f"\n{line}")
            if sys.stderr.isatty():
                print(f"{function.__name__}: {count}/{len(calls)}", end="\r", file=sys.stderr)
    done = _read(cache)
    return [done[key] for key, _ in keyed]


def print_table(header: Sequence[Any], rows: Iterable[Sequence[Any]], digits: int = 3) -> None:
    """Print a Markdown table, with floats rounded to `digits` decimals."""
    for row in [header, ["---"] * len(header), *rows]:
        cells = (f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |")
    print()


def _record(function: Callable[..., Any], key: str, case: Sequence[Any]) -> str:
    return _encode({"case": key, "result": function(*case)})


def _encode(value: Any) -> str:
    return json.dumps(value, default=lambda array: array.tolist())


def _read(cache: Path) -> dict[str, Any]:
    done = {}
    for line in cache.read_text().splitlines() if cache.exists() else []:
        try:
            record = json.loads(line)
        except json.JSONDecodeError:
            continue  # A run that was killed can leave half a line.
        done[record["case"]] = record["result"]
    return done
