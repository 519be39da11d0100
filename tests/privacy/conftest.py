import pytest

from tests.monitor.conftest import _own_folder, configure, hook
from tests.support.stand_in import StandIn
from tests.write_back.conftest import langfuse

__all__ = ["_own_folder", "configure", "hook", "langfuse"]


@pytest.fixture
def judge():
    with StandIn() as judge:
        yield judge


@pytest.fixture
def monitor(configure, judge, hook):
    """Writes settings for an LLM judge and a webhook that is sent text. `top` has further keys."""

    def write(top="", privacy="", **places):
        configure(
            f'metrics = ["faithfulness"]\n{top}\n'
            f'[judge]\nmodel = "stand-in"\nbase_url = "{judge.base_url}"\nmax_retries = 0\n'
            f'[alerts]\nwebhook = "{hook.url}"\ninclude_text = true\n'
            f"[privacy]\n{privacy}\n",
            **places,
        )

    write()
    return write
