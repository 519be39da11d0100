import pytest


@pytest.fixture
def written(tmp_path):
    """Writes bytes to a file, by default with a name that says nothing of its format."""

    def write(data, name="object"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path

    return write
