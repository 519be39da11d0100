"""Which texts of a trace a metric reads, and whether the judge knows their languages."""

from ragvigil.judges.evidence import Skip
from ragvigil.judges.local.language import MEASURED, foreign_language
from ragvigil.judges.local.pairs import Exchange, Question
from ragvigil.judges.local.statements import FRAGMENT_WORDS
from ragvigil.judges.local.words import word_count
from ragvigil.trace import Trace

_CONTEXTS_SAMPLED = 10


def exchange_of(trace: Trace, metric: str) -> Exchange:
    """The texts that the metric reads, and no others."""
    said = [message.content for message in trace.history if message.role == "user"]
    question = Question.following(said, trace.user_input)
    contexts = [] if metric == "answer_relevancy" else trace.retrieved_contexts or []
    if metric == "context_recall" or (metric == "context_precision" and trace.reference):
        return Exchange(question, trace.reference or "", contexts, "reference")
    return Exchange(question, "" if metric == "context_relevance" else trace.response, contexts)


def is_english(exchange: Exchange, metric: str) -> bool | Skip:
    """Only a text that the metric is about can cause a skip. One known context is enough."""
    question = foreign_language(exchange.question.in_full)
    answer = foreign_language(exchange.answer)
    if exchange.answer and word_count(exchange.answer) <= FRAGMENT_WORDS:
        answer = question or answer  # A few words are too little to tell by.
    texts = [text for text in exchange.contexts if text.strip()][:_CONTEXTS_SAMPLED]
    contexts = [foreign_language(text) for text in texts]
    needed = {exchange.answer_name: [answer], "retrieved text": contexts}
    if metric not in ("faithfulness", "context_recall"):
        needed["question"] = [question]
    for name, codes in needed.items():
        if codes and all(code and code not in MEASURED for code in codes):
            reason = f"The local judge does not know the language of the {name} ({codes[0]})."
            return Skip(reason=reason, applies=True)
    has_foreign_contexts = 2 * sum(code in MEASURED for code in contexts) > len(contexts)
    together = foreign_language(f"{exchange.question.text} {exchange.answer}")
    return not has_foreign_contexts and MEASURED.isdisjoint([question, answer, together])
