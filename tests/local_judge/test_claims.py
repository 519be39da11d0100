"""Which parts of an answer are claims."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragvigil.judges.evidence import Claims, Skip
from ragvigil.judges.local import sentence_spans
from tests.local_judge.conftest import known_miss

OPENS = "The depot opens at seven."


@pytest.fixture
def claims_of(examine):
    def texts(response):
        found = examine("faithfulness", response=response, retrieved_contexts=[OPENS])
        return [claim.text for claim in found.claims]

    return texts


@pytest.mark.parametrize(
    "response",
    [
        f"Great question! {OPENS} Let me know if you need anything else.",
        f"Hi Sam,\n\nThanks for reaching out! {OPENS}\n\nBest regards,",
        f"{OPENS}\n\nBest regards,\nThe Acme Team",
        f"Happy to help! {OPENS} Would you like directions?",
        "## Hours\n\n1. **The depot** opens at `seven` [1].",
        "> - The [depot](https://depot.example/a_b) opens at seven (Passage 2).",
        "<p>The depot opens at <b>seven</b>.</p>",
        f"{OPENS}[doc1][2]",
        f"{OPENS}\n\nSources:\n- [Depot FAQ](https://depot.example)\n- hours.pdf",
        f"{OPENS}\n\n[2]: https://depot.example",
        f"{OPENS}\n\n[1] Depot FAQ",
        f"Here is what I found:\n\n{OPENS}",
        f"<think>It may be nine. No, seven.</think>\n{OPENS}",
        f"{OPENS} The documents don't mention Sundays.",
        f"{OPENS} \U0001f600",
        "The depot\nopens at seven.",
    ],
)
def test_what_surrounds_a_claim_is_no_claim(claims_of, response):
    assert claims_of(response) == [OPENS]


@pytest.mark.parametrize(
    ("response", "claims"),
    [
        ("According to the provided context, it opens at 7.", None),
        ("Sorry for the wait, your order ships today.", None),
        ("I don't know about Sundays, but it opens at 7.", ["but it opens at 7."]),
        ("It opens at 7 but the document does not say where.", ["It opens at 7"]),
        (f"Yes. {OPENS}", ["Yes.", OPENS]),
        (f"## Free parking for all\n{OPENS}", ["Free parking for all", OPENS]),
        ("We can't refund gift cards.", ["We can't refund gift cards."]),
        ("The information desk does not have a phone.", None),
        known_miss("Dr. Lee joined Acme Inc. in the U.S. for approx. $3.50 an hour.", None),
        ("Yes, it does.", None),
        ("The scan takes 200 ms. Parking is free.", ["The scan takes 200 ms.", "Parking is free."]),
        ("The page is /hours?day=1&region=north.", None),
        ("It is -5 degrees, and 2*3 = 6.", ["It is -5 degrees", "and 2*3 = 6."]),
        ("It opens at 7 a.m. Parking is free.", ["It opens at 7 a.m.", "Parking is free."]),
        ("Oslo is a port, located on a fjord.", ["Oslo is a port", "located on a fjord."]),
        ("It opens at 7; parking is free.", ["It opens at 7", "parking is free."]),
        ("- Monday\n- Friday", ["Monday", "Friday"]),
        ("| Plan | Price |\n|--|--|\n| Pro | $20 |", ["Plan: Pro, Price: $20"]),
        known_miss("Run this:\n```sh\nacme init --fast\n```", ["acme init --fast"]),
    ],
)
def test_claims_are_kept_whole(claims_of, response, claims):
    assert claims_of(response) == (claims or [response])


def test_an_invented_command_is_an_unsupported_claim(examine):
    (claim,) = examine(
        "faithfulness",
        user_input="How do I create a project?",
        retrieved_contexts=["Create a project with acme new NAME."],
        response="Run this:\n```sh\nacme init --fast\n```",
    ).claims
    assert (claim.text, claim.supported) == ("acme init --fast", False)


@pytest.mark.parametrize(
    "response",
    [
        "I\u2019m not sure.",
        "Sorry, I can't help with that.",
        "I'm sorry, but I couldn't find that in the documents. Please contact our support team.",
        "Unfortunately, the context doesn't say when it opens.",
        "That information isn't available in my knowledge base.",
        "Unable to answer based on given passages. The passages only discuss parking.",
        "I wasn't able to find an answer. Let me connect you with a colleague.",
        "As an AI language model, I cannot give medical advice.",
    ],
)
def test_a_refusal_has_no_claims_and_no_relevancy(examine, response):
    skip = examine("faithfulness", response=response)
    relevancy = examine("answer_relevancy", response=response)
    assert skip == Skip(reason="The answer is a refusal, which makes no claims.")
    assert (relevancy.refusal, relevancy.similarity) == (True, 0)


def test_a_span_marks_the_claim_in_the_original(examine):
    items = "- **Parking** costs two euros [2].\r\n- It opens at seven."
    response = f"\U0001f600 Good question!\r\n\r\n{items}"
    spans = [claim.span for claim in examine("faithfulness", response=response).claims]
    assert [response[start:end] for start, end in spans] == [
        "Parking** costs two euros [2].",
        "It opens at seven.",
    ]


PIECES = [
    "The depot",
    " opens",
    "7",
    ". ",
    ", and it ",
    "\n",
    "\r",
    "\n\n",
    "- ",
    "|",
    "|-|",
    "```",
]
PIECES += [
    "**",
    "[1]",
    "# ",
    ":",
    "\0",
    "\ud83d",
    " I don't know",
    ", but ",
    "Sure, ",
    "\u2028",
    "&",
]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_gives_claims_inside_it_or_a_skip(examine, response):
    found = examine("faithfulness", response=response, retrieved_contexts=[])
    for claim in found.claims if isinstance(found, Claims) else []:
        assert 0 <= claim.span[0] < claim.span[1] <= len(response)
        assert not claim.supported
        assert claim.text.encode()


def test_sentences_are_found_in_any_language_and_none_is_dropped():
    text = "# Hallo\nSure, it is 7. 仓库七点开门。好的\n- Es öffnet früh."
    sentences = [text[start:end] for start, end in sentence_spans(text)]
    assert sentences == ["Hallo", "Sure, it is 7.", "仓库七点开门。", "好的", "Es öffnet früh."]
