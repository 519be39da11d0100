import pytest

from tests.support.webhook import webhook


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def configure(tmp_path):
    """Writes ragvigil.toml, for a source in traces/ and an output in out/."""

    def write(more="", source="traces", output="out"):
        (tmp_path / "ragvigil.toml").write_text(f'source = "{source}"\noutput = "{output}"\n{more}')

    write()
    return write


@pytest.fixture
def hook():
    with webhook() as hook:
        yield hook
