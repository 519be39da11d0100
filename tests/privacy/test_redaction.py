"""What redaction finds, what it leaves, and how it numbers its placeholders."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragvigil.errors import UsageError
from ragvigil.privacy import redacted, redacted_row
from ragvigil.settings import load_settings
from ragvigil.settings.sections import PrivacySettings
from ragvigil.trace import Trace

ON = PrivacySettings(redact=True)
VALUES = {
    "EMAIL": ["ana@example.org", "o'neil+x@mail.example.co.uk", "jörg@bücher.de", "a%40b.org"],
    "PHONE": [
        *("+1 415 555 0132", "(415) 555-0132", "415-555-0132", "415.555.0132", "4155550132"),
        *("1-800-555-0199", "+44 (0)20 7946 0958", "020 7946 0958", "07700 900123"),
        *("+49 30 901820", "030/9018 2044", "06 12 34 56 78", "+919876543210", "0044 20 7946 0958"),
    ],
    "CARD": ["4111 1111 1111 1111", "4111111111111111", "3782 822463 10005", "4000-1234-5678-9011"],
    "ACCOUNT": ["DE89 3704 0044 0532 0130 00", "GB29NWBK60161331926819", "078-05-1120"],
    "SECRET": [
        *(f"sk-proj-{'a1B2' * 8}", f"AKIA{'A1' * 8}", f"ghp_{'a1' * 18}", f"xoxb-{'12' * 12}"),
        f"eyJ{'a' * 12}.{'b' * 12}.{'c' * 12}",
        "-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----",
    ],
}
KINDS = [(kind, value) for kind, values in VALUES.items() for value in values]


def trace(answer, **fields):
    fields = {"trace_id": "t", "timestamp": datetime.now(UTC), "user_input": "?"} | fields
    return Trace(response=answer, **fields)


def redact(text):
    return redacted(trace(text), ON).response


@pytest.mark.parametrize(("kind", "value"), KINDS)
def test_a_value_is_replaced_wherever_it_stands(kind, value):
    for place in ("{}", "Use {}.", "It is ({}), thanks", "**{}** or not", "请用：{}。"):  # noqa: RUF001
        assert redact(place.format(value)) == place.format(f"{kind}_101")
    raw = json.dumps({"text": f"Use\n{value}\nnow"}, ensure_ascii=False)
    row = redacted_row({"raw": raw, "reason": "", "owners": []}, ON)
    assert json.loads(row["raw"]) == {"text": f"Use\n{kind}_101\nnow"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("My account number is 31926819.", "My account number is ACCOUNT_101."),
        ("Call me on 555 0132", "Call me on PHONE_101"),
        ("4111 1111 1111 1111 12/27", "CARD_101 12/27"),
        ("415-555-0132 415-555-0199", "PHONE_101 PHONE_102"),
        ("BE68 5390 0754 7034 from today", "ACCOUNT_101 from today"),
        ("My password is hunter2!", "My password is SECRET_101"),
        ("https://a.example/x?token=abcdef&b=1", "https://a.example/x?token=SECRET_101&b=1"),
        ("postgres://app:swordfish@db/x", "postgres://app:SECRET_101@db/x"),
        ("Authorization: Bearer abc123def456ghi", "Authorization: Bearer SECRET_101"),
    ],
)
def test_its_surroundings_can_give_a_value_away(text, expected):
    assert redact(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "On 2026-03-01 09:30:15, or 01.02.2026 14:00, from 1990-2020.",
        "It costs 1,250,000.50, or 1 250 000 000, up +3.141592 to 0.123456789012.",
        "Version 10.0.19041.1237 at 192.168.100.200; order 48213377; ISBN 978-3-16-148410-0.",
        "In 2018 2019 2020 2021 2022 sales were 100 200 300 400, at 1767225600000.",
        "The password is required, and a token: something you have. Ask @ana or use scikit-learn.",
    ],
)
def test_ordinary_text_stays(text):
    assert redact(text) == text


def test_equal_values_get_equal_placeholders_and_others_do_not():
    contexts = ["Ring +1 415 555 0132, or write to Help@Example.org."]
    answer = "Ring (415) 555-0132 or (415) 555-0199, or write to help@example.org."
    metadata = {"phone": 5550132, "api_key": "abc", "max_tokens": 512, "ana@example.org": [True]}

    new = redacted(trace(answer, retrieved_contexts=contexts, metadata=metadata), ON)

    assert new.response == "Ring PHONE_101 or PHONE_102, or write to EMAIL_103."
    assert new.retrieved_contexts == ["Ring PHONE_101, or write to EMAIL_103."]
    assert new.metadata == {
        "phone": "PHONE_104",
        "api_key": "SECRET_105",
        "max_tokens": 512,
        "EMAIL_106": [True],
    }


@given(st.lists(st.sampled_from([v for _, v in KINDS] + ["token=", "call ", " ", "7", "\n", "x"])))
def test_the_key_stays_and_no_placeholder_is_redacted_again(parts):
    original = trace(" and ".join(parts), user_id=parts[0] if parts else None)
    once = redacted(original, ON)
    assert (once.key, redacted(once, ON)) == (original.key, once)


@pytest.mark.parametrize(
    "privacy",
    [
        {"patterns": ["a"]},
        {"redact": True, "patterns": ["("]},
        {"redact": True, "patterns": ["a*"]},
    ],
)
def test_a_pattern_that_would_not_work_is_refused(privacy):
    with pytest.raises(UsageError, match="privacy"):
        load_settings(privacy=privacy)
