"""One reader for each file format. None knows what the columns mean."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from blockggm.errors import InputError

ARRAYS = (".npy", ".npz", ".mat")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
TABLES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".1d", *WORKBOOKS, *PARQUET)
R_OBJECTS = (".rds", ".rda", ".rdata")


def stem_and_suffix(path: Path) -> tuple[str, str]:
    """Split a file's name, ignoring a final .gz.

    >>> stem_and_suffix(Path("s1.CSV.gz"))
    ('s1', '.csv')
    """
    inner = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    return inner.stem, inner.suffix.lower()


@contextmanager
def opening(path: Path, kind: str, extra: str | None = None) -> Iterator[None]:
    """Report a library's failure on a file as bad input. Each library has errors of its own."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except ImportError as error:
        remedy = f"pip install 'blockggm[{extra}]'"
        raise InputError(f"Reading {path} needs another package. Run: {remedy}") from error
    except Exception as error:
        cause = str(getattr(error, "strerror", None) or error).strip().rstrip(".")
        raise InputError(
            f"Cannot read {path} as {kind}: {cause}. Check the file, or save it again."
        ) from error
