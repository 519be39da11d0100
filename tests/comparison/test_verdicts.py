"""What makes B better, worse or neither."""

import numpy as np
import pytest
from scipy import stats

from ragvigil.analysis.comparison import compare_sides
from ragvigil.analysis.differences import difference
from ragvigil.analysis.sides import Side
from ragvigil.errors import UsageError
from ragvigil.settings import Settings
from ragvigil.trace import Message
from tests.comparison.answers import answer, answers
from tests.dashboard.stores import judgement

HALF_BAD = "gf" * 30


def compared(a, b, **settings):
    return compare_sides(Side.judged("a", a), Side.judged("b", b), Settings(**settings), 100)


def row(findings, metric):
    return next(row for row in findings.metrics if row.metric == metric)


@pytest.mark.parametrize(("first", "test"), [(0, "paired"), (1000, "unpaired")])
def test_fewer_flagged_answers_are_better_and_the_reverse_is_worse(first, test):
    bad, good = answers(HALF_BAD), answers("g" * 60, first)
    found, reverse = compared(bad, good), compared(good, bad)
    assert (found.verdict, reverse.verdict, found.test) == ("better", "worse", test)
    assert found.paired == (0 if first else 60)
    flagged = row(found, "flagged")
    assert (flagged.a, flagged.b, flagged.difference) == (0.5, 0, -0.5)
    assert flagged.interval[0] < -0.5 < flagged.interval[1] < 0
    assert row(found, "answer_relevancy").verdict == "unclear"


def test_pairing_sees_a_change_that_hard_questions_hide():
    before, after = "f" * 50 + "g" * 50, "f" * 62 + "g" * 38
    assert compared(answers(before), answers(after)).verdict == "worse"
    assert compared(answers(before), answers(after, first=1000)).verdict == "unclear"


def test_questions_pair_whatever_their_case_but_not_after_other_turns():
    def follow_up(earlier, reply):
        history = [Message("user", earlier), Message("assistant", reply)]
        return answer("And then?", "g", earlier, history=history)

    a = [answer("When is it open?", "g"), follow_up("Tea?", "Yes."), follow_up("Bus?", "No.")]
    b = [answer(" when is it  OPEN?", "g"), follow_up("Tea?", "No."), follow_up("Map?", "No.")]
    assert compared(a, b).paired == 2


@pytest.mark.parametrize("settings", [{}, {"metrics": ["faithfulness"]}], ids=["all", "one"])
@pytest.mark.parametrize("first", [0, 1000], ids=["paired", "unpaired"])
@pytest.mark.parametrize("instead", "ru", ids=["refuses", "is not scored"])
def test_a_side_cannot_win_by_dodging_what_it_would_get_wrong(instead, first, settings):
    honest, dodging = answers("gggf" * 30), answers(f"gg{instead}g" * 30, first)
    found = compared(honest, dodging, **settings)
    assert row(found, "flagged").interval[1] < 0
    assert found.verdict != "better"
    assert "B's lead on flagged does not count" in found.notes[0]
    assert compared(dodging, honest, **settings).verdict != "worse"


def test_a_side_cannot_win_by_leaving_out_what_it_would_get_wrong():
    found = compared(answers("ggfg" * 30), [a for n, a in enumerate(answers("g" * 120)) if n % 4])
    assert (found.verdict, found.paired) == ("unclear", 90)
    assert "Left out of A, questions that the other side lacks: 30." in found.notes


def test_a_few_refusals_do_not_spoil_a_real_gain():
    assert compared(answers(HALF_BAD), answers("rrr" + "g" * 57)).verdict == "better"


def test_refusing_is_worse_than_answering_but_not_than_inventing():
    refusing = answers("gr" * 30)
    assert compared(answers("g" * 60), refusing).verdict == "worse"
    assert compared(answers("g" * 60), answers("r" * 60)).verdict == "worse"
    assert compared(refusing, answers(HALF_BAD)).verdict == "unclear"


def test_refusing_a_little_less_is_no_gain_if_as_many_answers_are_flagged():
    found = compared(answers("r" * 14 + "gggf" * 34), answers("gggggf" + "g" * 8 + "gfgg" * 34))
    assert (row(found, "refusals").verdict, found.verdict) == ("better", "unclear")


def test_gains_and_losses_are_weighed():
    parrot, useful = answers("g" * 100, relevancy=0.1), answers("ggggf" * 20)
    assert compared(useful, parrot).verdict == "worse"
    assert compared(parrot, useful).verdict == "better"
    # Where neither outweighs the other, more flagged answers must not pass a gate.
    terse = answers("g" * 100, relevancy=0.7)
    assert compared(terse, useful).verdict == "worse"
    assert compared(useful, terse).verdict == "unclear"


def test_repeats_and_sessions_count_once():
    def repeated(kind):
        return [answer(n % 3, kind, n) for n in range(90)]

    def in_three_sessions(kind):
        return [answer(n, kind, session_id=f"{kind}{n % 3}") for n in range(90)]

    for make in (repeated, in_three_sessions):
        found = compared(make("g"), make("f"))
        assert found.verdict == "unclear"
        assert "a side has only 3" in found.notes[0]


def test_a_greeting_does_not_join_all_sessions_into_one():
    def sessions(kind):
        asked = [(n, question) for n in range(30) for question in ("Hello", n)]
        return [answer(question, kind, n, session_id=f"s{n}") for n, question in asked]

    assert compared(sessions("g"), sessions("f")).verdict == "worse"


@pytest.mark.parametrize("first", [0, 1000], ids=["paired", "unpaired"])
def test_sides_that_are_alike_rarely_get_a_verdict_though_sessions_go_wrong_together(first):
    random = np.random.default_rng(0)

    def side(first):
        kinds = random.choice(list("gfr"), 12, p=[0.5, 0.4, 0.1]).repeat(3)
        return [answer(n, k, session_id=f"s{(n - first) // 3}") for n, k in enumerate(kinds, first)]

    assert sum(compared(side(0), side(first)).verdict != "unclear" for _ in range(60)) <= 3


def test_an_unclear_verdict_says_what_could_hide_and_what_would_settle_it():
    before, after = "ffggg" + "g" * 25, "gffff" + "g" * 25
    found = compared(answers(before), answers(after))
    doubt = found.doubt
    assert (found.verdict, doubt.metric) == ("unclear", "flagged")
    assert doubt.could_be_worse_by == row(found, "flagged").interval[1]
    assert doubt.difference_to_settle == pytest.approx(2 / 30, abs=1e-5)
    times = 1 + doubt.more_questions // 30
    assert compared(answers(before * times), answers(after * times)).verdict == "worse"
    assert compared(answers(before * (times // 4)), answers(after * (times // 4))).doubt


def test_the_interval_is_near_the_plain_paired_one_on_many_questions():
    a, b = np.random.default_rng(0).random((2, 2000))
    found = difference(a, b, np.arange(2000), is_paired=True, confidence=0.95)
    expected = stats.ttest_rel(b, a).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-4)


def test_a_metric_on_which_lower_is_better_keeps_its_units():
    def side(score):
        return [(trace, [judgement(score, "noise_sensitivity")]) for trace, _ in answers("g" * 30)]

    found = compared(side(0.2), side(0.7))
    assert (found.verdict, found.metrics[0].difference) == ("worse", 0.5)


def test_judges_are_never_mixed():
    with pytest.raises(UsageError, match=r"by local-1, and B's by other.*ragvigil rescore"):
        compared(answers(HALF_BAD), answers("g" * 60, judge="other"))
    found = compared(answers("g" * 30) + answers("f" * 30, judge="old"), answers("g" * 30))
    assert (found.verdict, row(found, "flagged").a) == ("unclear", 0)
    assert "Left out of A, answers by a judge that the other side lacks: 30." in found.notes
