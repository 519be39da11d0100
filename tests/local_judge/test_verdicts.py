"""What the judge finds. None of these texts is in the training data."""

import json

import numpy as np
import pytest

from ragvigil.judges.local import LocalJudge, embed
from ragvigil.judges.local.passages import nearest_passages
from ragvigil.trace import Message
from tests.local_judge.conftest import known_miss
from tests.support import make_trace

FERRY = [
    "The island ferry leaves Port Ellen at 8:15 every morning. The crossing takes 50 minutes.",
    "Adult tickets cost $14. Bicycles are carried free of charge. Dogs must stay on the deck.",
    "Captain Ruth Adler has run the service since 2016.",
]
ORDER = {"order_id": "A-4471", "status": "shipped", "carrier": "DHL", "giftWrapped": False}


def supported(examine, response, contexts=FERRY, question="Tell me about the ferry."):
    found = examine(
        "faithfulness", user_input=question, response=response, retrieved_contexts=contexts
    )
    return [claim.supported for claim in found.claims]


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("The trip lasts 50 minutes.", "The trip lasts 15 minutes."),
        ("A ticket for an adult is $14.", "A ticket for an adult is $50."),
        ("You can bring your bike for free.", "You cannot bring your bike for free."),
        ("It departs from Port Ellen each morning.", "It departs from Port Askaig each morning."),
        ("Ruth Adler is the captain.", "Ruth Ellen is the captain."),
        ("Dogs have to remain on deck.", "There is a cafe on the upper deck."),
        ("Adult tickets cost $14.", "Adult tickets cost \u00a314."),
    ],
)
def test_a_paraphrase_passes_and_one_error_fails(examine, right, wrong):
    assert supported(examine, right) == [True]
    assert supported(examine, wrong) == [False]


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [
        ("How long is the crossing?", "50 minutes.", "90 minutes."),
        ("How long is the crossing?", "50 minutes.", "Two hours."),
        ("Who runs the service?", "Ruth Adler", "Tom Adler"),
        ("Are bicycles carried for free?", "Yes.", "No."),
    ],
)
def test_a_bare_answer_is_read_with_its_question(examine, question, right, wrong):
    assert supported(examine, right, question=question) == [True]
    assert supported(examine, wrong, question=question) == [False]


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [
        ("What do 3 adults pay?", "That comes to $42.", "That comes to $47."),
        ("What do 5 adults pay?", "You will pay $70 in all.", "You will pay $65 in all."),
    ],
)
def test_a_right_sum_has_more_support_than_a_wrong_one(examine, question, right, wrong):
    asked = {"user_input": question, "retrieved_contexts": FERRY}
    (good,), (bad,) = (examine("faithfulness", response=r, **asked).claims for r in (right, wrong))
    assert good.support > bad.support


@pytest.mark.parametrize(("weight", "is_allowed"), [known_miss(12, True), (26, False)])
def test_a_limit_is_applied_to_the_figure_that_the_user_gave(examine, weight, is_allowed):
    rule, question = (
        ["Bags of up to 20 kg may go in the cabin."],
        f"Can my {weight} kg bag go there?",
    )
    assert supported(examine, "Yes, it can.", rule, question) == [is_allowed]
    assert supported(examine, "No, it can't.", rule, question) == [not is_allowed]


def test_an_invention_is_found_in_a_long_faithful_answer(examine):
    verdicts = supported(examine, " ".join([*FERRY, "Children get a free ice cream on board."]))
    assert verdicts == [True] * 6 + [False]


def test_only_the_unsupported_clause_fails(examine):
    response = "The trip lasts 50 minutes, and there is a cafe on board."
    assert supported(examine, response) == [True, False]


def test_what_is_true_but_not_retrieved_is_unsupported(examine):
    contexts = ["London is the capital of England."]
    response = "London is the capital of England, situated on the Thames."
    assert supported(examine, response, contexts) == [True, False]


@pytest.mark.parametrize(
    "context",
    ["It is not true that the fee is $5 a day.", "The fee is $5 million a day."],
)
def test_the_same_words_are_not_enough(examine, context):
    assert supported(examine, "The fee is $5 a day.", [context], "What is the fee?") == [False]


@pytest.mark.parametrize(
    "context",
    [
        json.dumps({"orders": [ORDER]}),
        "| Order | Status | Carrier |\n|---|---|---|\n| A-4471 | shipped | DHL |",
        "Order | Status | Carrier\nA-4471 | shipped | DHL\nB-1020 | packed | Royal Mail",
        "order,status,carrier\nA-4471,shipped,DHL\nB-1020,packed,Royal Mail",
    ],
)
def test_records_are_evidence(examine, context):
    question = "Where is order A-4471?"
    assert supported(examine, "Order A-4471 was shipped with DHL.", [context], question) == [True]
    assert supported(examine, "Order A-4471 was shipped with UPS.", [context], question) == [False]


@pytest.mark.parametrize("separator", [". ", " "], ids=["sentences", "one endless sentence"])
def test_evidence_is_found_deep_in_50000_tokens(examine, separator):
    filler = [
        f"Buoy {n} is checked every {n % 9 + 2} weeks by the harbour crew" for n in range(4000)
    ]
    filler.insert(2900, "The crossing takes 50 minutes")
    contexts = ["Dogs must stay on the deck.", separator.join(filler)]
    response = "The crossing lasts 50 minutes."
    (claim,) = examine("faithfulness", response=response, retrieved_contexts=contexts).claims
    assert claim.supported
    assert claim.context == 1
    assert "The crossing takes 50 minutes" in claim.passage


def test_what_is_too_long_for_the_model_is_still_judged(examine):
    table = "|a very long name for one column of this table" * 70 + "|\n"
    table += "|-" * 70 + "|\n" + "|9" * 70 + "|"
    assert supported(examine, table)
    blobs = " ".join(f"{n}x\u00e9/{n**30:x}" * 3 for n in range(200, 260))
    assert supported(examine, f"The key is {blobs}", [f"The code is not {blobs[::-1]}"])


@pytest.mark.parametrize(
    ("response", "is_relevant"),
    [
        ("A ferry ticket for children costs $7.", True),
        ("The crossing takes 50 minutes.", False),
        ("An adult ferry ticket costs $14.", False),
    ],
)
def test_a_follow_up_is_judged_as_the_question_it_is(examine, response, is_relevant):
    history = [Message("user", "How much is an adult ferry ticket?"), Message("assistant", "$14.")]
    asked = {"user_input": "And for children?", "history": history}
    similarity = examine("answer_relevancy", response=response, **asked).similarity
    assert similarity > 0.7 if is_relevant else similarity < 0.5


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [
        ("What is the currency of Japan?", "Japan uses the yen.", "Japan is an island nation."),
        known_miss("How long is the crossing?", "50 minutes.", "Bananas."),
        ("Can I bring my dog?", "Yes, if it stays on the deck.", "Adult tickets cost $14."),
    ],
)
def test_relevancy_needs_an_answer_not_just_the_topic(examine, question, right, wrong):
    assert examine("answer_relevancy", user_input=question, response=right).similarity > 0.7
    assert examine("answer_relevancy", user_input=question, response=wrong).similarity < 0.5


def test_precision_follows_the_reference_when_there_is_one(examine):
    def useful(**fields):
        asked = {"user_input": "Tell me about the ferry.", "retrieved_contexts": [*FERRY[1:], " "]}
        return [each.useful for each in examine("context_precision", **asked, **fields).contexts]

    assert useful(response="Bicycles are carried free.") == [True, False, False]
    assert useful(response="Bicycles are carried free.", reference=FERRY[2]) == [False, True, False]


@pytest.mark.parametrize("response", ["It takes 50 minutes.", "Sorry, I could not find that."])
def test_an_error_page_is_no_useful_context(examine, response):
    page = "403 Forbidden. You do not have permission to access this page."
    asked = {"user_input": "How long is the crossing?", "retrieved_contexts": [page]}
    (context,) = examine("context_precision", response=response, **asked).contexts
    assert not context.useful


def test_context_relevance_rates_the_best_context(examine):
    def rating(question):
        return examine("context_relevance", user_input=question, retrieved_contexts=FERRY).rating

    assert rating("How much does an adult ticket cost?") == 2
    assert rating("How do I reset my password?") == 0


def test_the_threshold_decides_and_names_the_judge():
    jobs = [(make_trace(response="You can come at seven. Soup is free."), "faithfulness")]
    for threshold in (0.0001, 0.5, 0.9999):
        (found,) = LocalJudge(claim_threshold=threshold).examine(jobs)
        assert [c.supported for c in found.claims] == [c.support >= threshold for c in found.claims]
    assert LocalJudge(claim_threshold=0.5).name == LocalJudge().name
    assert LocalJudge(claim_threshold=0.6).name != LocalJudge().name


def test_embeddings_are_unit_vectors_that_reflect_meaning():
    vectors = embed(["How do I pay?", "What are the ways to pay?", "Otters eat fish. " * 200, ""])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1)
    assert vectors[0] @ vectors[1] > 0.7 > 0.3 > vectors[0] @ vectors[2]
    assert embed([]).shape == (0, 384)


def test_nearest_passages_need_no_model():
    found = nearest_passages(["A bicycle travels free.", "Soup is hot."], FERRY)
    assert found == [(1, "Bicycles are carried free of charge."), None]
