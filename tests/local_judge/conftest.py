import pytest

from ragvigil.judges.local import LocalJudge
from tests.support import make_trace


@pytest.fixture(scope="session")
def examine():
    """The local judge's evidence for one metric of one trace."""
    judge = LocalJudge()
    return lambda metric, **fields: judge.examine([(make_trace(**fields), metric)])[0]


def known_miss(*values):
    """A case that the shipped networks get wrong. The model card lists the kinds."""
    return pytest.param(*values, marks=pytest.mark.xfail(reason="a known miss", strict=False))
