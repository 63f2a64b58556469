import pytest

from blockggm.data import Layout, read_dataset


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, and return its path."""

    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write):
    """Read text or bytes as a CSV file, with these fields."""
    return lambda content, **fields: read_dataset([write(content)], Layout(**fields))
