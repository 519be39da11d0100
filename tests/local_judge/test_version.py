"""The judge's name must change whenever its scores can."""

from ragvigil.judges.local.checks import checks_of
from ragvigil.judges.local.judge import RULES_VERSION
from ragvigil.trace import digest
from tests.support import ROOT


def test_a_change_in_what_the_model_reads_raises_the_rules_version():
    paragraphs = (ROOT / "training/dialogues/articles.txt").read_text("utf-8").split("\n\n")[:10]
    checks = [
        (check.premise, check.hypothesis, check.is_quoted, len(check.statement.clauses()))
        for question, context, *answers in map(str.splitlines, paragraphs)
        for check in checks_of("\n".join(answers), question, [context])
    ]
    # When this fails, raise RULES_VERSION and record the new digest with it.
    assert (RULES_VERSION, digest(checks)[:8]) == (1, "37628490")
