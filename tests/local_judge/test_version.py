"""The judge's name must change whenever its scores can."""

from ragvigil.judges.local.judge import RULES_VERSION
from ragvigil.judges.local.pairs import check_of
from ragvigil.judges.local.passages import Contexts
from ragvigil.judges.local.statements import statements_of
from ragvigil.trace import digest
from training.dialogues import dialogue_cases


def test_a_change_in_what_the_networks_read_raises_the_rules_version():
    pairs = [
        check_of(statement, case.question, Contexts(case.contexts), room=40).pair
        for case in dialogue_cases()[::100]
        for statement in statements_of(case.answer)
    ]
    # When this fails, raise RULES_VERSION and record the new digest with it.
    assert (RULES_VERSION, digest(pairs)[:8]) == (3, "388733c7")
