"""Which languages are judged. None of these texts is in the training data."""

import pytest

from ragvigil.judges.evidence import Skip
from tests.local_judge.conftest import known_miss

ENGLISH = "The ferry crossing takes 50 minutes. Adult tickets cost 14 euros."
CROSSING = {
    "de": ("Wie lange dauert die Überfahrt?", "Die Überfahrt mit der Fähre dauert {} Minuten."),
    "es": ("¿Cuánto dura la travesía?", "La travesía en ferry dura {} minutos."),
    "fr": ("Combien de temps dure la traversée ?", "La traversée en ferry dure {} minutes."),
    "pt": ("Quanto tempo dura a travessia?", "A travessia de balsa dura {} minutos."),
    "ru": ("Сколько длится переправа?", "Переправа на пароме длится {} минут."),
    "hi": ("नौका से पार करने में कितना समय लगता है?", "नौका से पार करने में {} मिनट लगते हैं।"),
    "ar": ("كم تستغرق الرحلة بالعبارة؟", "تستغرق الرحلة بالعبارة {} دقيقة."),
    "zh": ("渡轮过海要多久", "渡轮过海需要{}分钟。"),
    "ja": ("フェリーの所要時間はどのくらいですか", "フェリーの所要時間は{}分です。"),
}


def verdicts(examine, language, context):
    """On the right number of minutes, and on a wrong one."""
    question, answer = CROSSING[language]
    asked = {"user_input": question, "retrieved_contexts": [context]}
    found = [examine("faithfulness", response=answer.format(n), **asked) for n in (50, 15)]
    return [claim.supported for each in found for claim in each.claims]


@pytest.mark.parametrize("language", CROSSING)
def test_an_answer_is_judged_in_its_own_language(examine, language):
    question, answer = CROSSING[language]
    assert verdicts(examine, language, answer.format(50)) == [True, False]
    relevancy = examine("answer_relevancy", user_input=question, response=answer.format(50))
    assert relevancy.similarity > 0.7


@pytest.mark.parametrize(
    "language", [known_miss(code) if code in ("hi", "ar") else code for code in CROSSING]
)
def test_an_answer_is_checked_against_english_passages(examine, language):
    assert verdicts(examine, language, ENGLISH) == [True, False]


@pytest.mark.parametrize(
    "refusal",
    [
        "Dazu finde ich in den Unterlagen leider keine Angaben.",
        "Lo siento, no dispongo de esa información.",
        "抱歉。我没有找到相关资料。",
    ],
)
def test_a_refusal_is_found_in_other_languages(examine, refusal):
    assert examine("answer_relevancy", response=refusal).refusal


@pytest.mark.parametrize(
    "fields",
    [
        {"response": "Toimitus kestää yleensä kolme arkipäivää tilauksen vahvistamisesta."},
        {"user_input": "Czy magazyn jest otwarty w każdą sobotę rano?", "response": "Tak."},
        {"retrieved_contexts": ["Het magazijn gaat op werkdagen om zeven uur open voor klanten."]},
        {"response": "창고는 평일 아침 일곱 시에 문을 엽니다."},
    ],
)
def test_a_language_that_was_not_measured_is_skipped(examine, fields):
    found = examine("faithfulness", **fields)
    assert isinstance(found, Skip)
    assert found.applies
    assert "does not know the language" in found.reason


@pytest.mark.parametrize("response", ["Rio de Janeiro, Brazil", "kubectl get pods -n prod", "7"])
def test_terse_english_is_not_taken_for_another_language(examine, response):
    assert examine("faithfulness", response=response).claims
