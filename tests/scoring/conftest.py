import pytest

from ragvigil.judges.llm import transport
from tests.support.stand_in import StandIn


@pytest.fixture
def server():
    with StandIn() as stand_in:
        yield stand_in


@pytest.fixture(autouse=True)
def short_back_off(monkeypatch):
    monkeypatch.setattr(transport, "FIRST_DELAY", 0.002)
