import pytest

from tests.support.servers import prefect_server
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


@pytest.fixture(scope="session")
def prefect(tmp_path_factory):
    with prefect_server(tmp_path_factory.mktemp("prefect-server")) as variables:
        yield variables
