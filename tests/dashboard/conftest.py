import pytest

from tests.dashboard.stores import Store, support_bot


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


@pytest.fixture(scope="session")
def bot(tmp_path_factory):
    """A published store with a regression. Tests only read it."""
    store = support_bot(tmp_path_factory.mktemp("bot"))
    store.publish()
    return store
