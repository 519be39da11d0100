import pytest

from ragvigil.judges.local import LocalJudge
from tests.support import make_trace


@pytest.fixture(scope="session")
def examine():
    """The local judge's evidence for one metric of one trace."""
    judge = LocalJudge()
    return lambda metric, **fields: judge.examine([(make_trace(**fields), metric)])[0]
