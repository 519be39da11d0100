"""Reading an answer on the page, and the way to it from an alert."""

import re

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from ragvigil.dashboard.markdown import tree_of
from ragvigil.judges.evidence import Claim
from ragvigil.store import erasing
from ragvigil.trace import Message
from tests.causes.traffic import help_desk
from tests.dashboard.stores import (
    HOUR,
    NOW,
    Store,
    alert,
    claims,
    content,
    example_cards,
    incident,
    judgement,
    run,
    scored,
    served,
)


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    store = help_desk(tmp_path_factory.mktemp("desk"), trace_url="https://tool.example/{trace_id}")
    store.publish()
    return store


def text_of(node, only_marked=False):
    if isinstance(node, str):
        return "" if only_marked else node
    return "".join(text_of(child, only_marked and node[0] != "mark") for child in node[2:])


@pytest.mark.parametrize(
    ("text", "claim", "marked"),
    [
        ("Steps:\n\n1. Open it.\n2. Close it.", "2. Close it.", "Close it."),
        ("It is **free.** Or not.", "It is **free.**", "It is free."),
        ("| a | b |\n|---|---|\n| c | d |\n| e | f |", "| c | d |", "cd"),
        (
            "See [this](https://a.example/b) now. Fine.",
            "See [this](https://a.example/b)",
            "See this",
        ),
        ("# $5 a day\n\nTrue.", "# $5 a day", "$5 a day"),
        ("```sh\nmake all\n```\nTrue.", "```sh\nmake all\n```", "sh\nmake all"),
    ],
)
def test_a_claim_is_marked_through_markdown_and_leaves_it_as_it_was(text, claim, marked):
    start = text.index(claim)
    tree = tree_of(text, [(start, start + len(claim), 1)])
    assert text_of(tree, only_marked=True).strip() == marked
    assert text_of(tree) == text_of(tree_of(text))


@given(
    st.text("ab1. \n*_`>[]()|#-\ufdd0<!", max_size=80),
    st.lists(st.tuples(*[st.integers(0, 90)] * 3), max_size=4),
)
def test_any_text_and_spans_give_a_tree_with_no_boundary_in_it(text, spans):
    assert not set(orjson.dumps(tree_of(text, spans)).decode()) & set("\ufdd0\ufdd1\ufdd2")


TABLE = "| Plan | Price |\n|---|---|\n"


@pytest.mark.parametrize(
    ("text", "claim"),
    [
        (TABLE + "| Pro | $5 | billed yearly, no refunds |", "billed yearly, no refunds"),
        (TABLE + "| `a|b` | deletes all data |", "deletes all data"),
        ("``` Refunds take 5 days.\n```", "Refunds take 5 days."),
        ("It holds 2*3*4 boxes.", "It holds 2*3*4 boxes."),
        ('See [this](https://a.example "Refunds are free").', "Refunds are free"),
        ("> " * 120 + "Refunds are free", "Refunds are free"),
    ],
    ids=["extra cell", "pipe in code", "fence's line", "product", "link's title", "deep quote"],
)
def test_a_claim_that_markdown_would_drop_is_on_the_page(store, text, claim):
    found = claims(Claim(text=claim, supported=False))
    store.add([scored(0, evidence=found, response=text)]).publish()
    assert text_of(example_cards(store)[0]["response"], only_marked=True) == claim


def test_ordinary_markdown_is_rendered_with_its_own_numbers(visit, store):
    text = f"1990. **Opened**\n2005. 这是**重点**内容\n\n{TABLE}"
    text += "| [Pro](/a%20b) | ✓ |\n\n```sh\nls\n```"
    store.add([scored(0, response=text)]).publish()
    answer = visit(store).locator(".answer .markdown").first
    expect(answer.locator("li").last).to_have_attribute("value", "2005")
    expect(answer.locator("strong")).to_have_text(["Opened", "重点"])
    expect(answer.locator("td u")).to_have_attribute("title", "/a%20b")
    expect(answer.locator("pre")).to_have_text("sh ls")


MARKS = [*' \n|*_`\\[]()<>#&;"', "\n\n", "**", "~~", "\n```", "\n- ", "![", "](", "\n7. ", TABLE]


@given(
    st.lists(st.sampled_from(MARKS) | st.none(), max_size=30),
    st.lists(st.tuples(*[st.integers(0, 90)] * 3), max_size=3),
)
def test_no_word_of_an_answer_vanishes(parts, spans):
    def readable(node):
        if isinstance(node, str):
            return node
        return "".join(map(readable, node[2:])) + node[1].get("title", "")

    text = "".join(part or f"w{number}x" for number, part in enumerate(parts))
    words = re.compile(r"w\d+x|Plan|Price").findall
    assert words(readable(tree_of(text, spans))) == words(text)


def test_short_rows_under_a_wide_header_do_not_swell_the_page():
    text = "|a" * 256 + "|\n" + "|-" * 256 + "|\n" + "x\n" * 256
    tree = tree_of(text)
    assert text_of(tree).count("x") == 256
    assert len(orjson.dumps(tree)) < 10 * len(text)


def test_a_long_follow_up_can_be_read_whole(visit, store):
    sentences = [f"Claim **{number}** is {'very ' * 70}wrong." for number in range(14)]
    found = claims(*(Claim(text=sentence, supported=False) for sentence in sentences))
    verdicts = {"contexts": [{"useful": number == 9} for number in range(10)]}
    trace, judgements = scored(
        0,
        evidence=found,
        user_input="And the other one?",
        history=[Message("user", "What does the blue pass cost?"), Message("assistant", "*Ten*.")],
        response="\n".join(f"- {each}" for each in sentences) + "\n\n![a](https://a.example/a.png)",
        reference="The red pass costs twelve.",
        retrieved_contexts=[f"{'Filler. ' * 200}End of {number}." for number in range(10)],
    )
    judgements += [
        judgement(0.1, "context_precision", evidence=verdicts),
        judgement(1.0, "answer_relevancy", evidence={"similarity": 1, "refusal": False}),
        judgement(0.0, "context_recall", evidence={"met": False, "reason": "It is curt."}),
    ]
    store.add([(trace, judgements)]).publish()
    page = visit(store)

    first = page.locator(".answer").first
    expect(first).to_contain_text("After: What does the blue pass cost?")
    expect(first.locator(".markdown li mark[data-claim]")).to_have_count(14)
    expect(first.locator(".markdown strong").last).to_have_text("13")
    first.get_by_text("2 earlier messages").click()
    expect(first.locator(".earlier em")).to_have_text("Ten")
    first.get_by_text("Its other metrics").click()
    expect(first).to_contain_text("The answer addresses the question.")
    expect(first).to_contain_text("Not met. It is curt.")

    precision = page.locator(".answer", has=page.locator(".badge", has_text="Context precision"))
    expect(precision).to_contain_text("The red pass costs twelve.")
    expect(precision).to_contain_text("Only context 10 of 10 is useful.")
    precision.locator(".useful summary").click()
    expect(precision.locator(".useful")).to_contain_text("End of 9.")


def test_an_alerts_traces_stay_while_it_is_open(store):
    def naming(trace_id):
        return {"text": "", "worst": [{"trace_id": trace_id, "score": 0.9}]}

    def held():
        return {card["trace_id"] for card in content(store)["cards"].values()}

    fired = alert("firing", diagnosis=naming("first"))
    store.add([scored(0.9, trace_id="first"), scored(0.9, trace_id="later")], alerts=[fired])
    store.publish()
    present = orjson.dumps([incident(alert("firing", diagnosis=naming("later")))]).decode()
    worse = [scored(0, trace_id=f"worse-{number}") for number in range(30)]
    store.add(worse, runs=[run(alerts=present)]).publish()
    assert {"first", "later"} <= held()
    store.add(alerts=[alert("resolved", NOW + HOUR)]).publish()
    assert not {"first", "later"} & held()


def test_the_file_leads_from_an_alert_to_its_traces_and_causes(visit, desk):
    page = visit(desk, viewport={"width": 360, "height": 740})
    link = page.locator("#health .traces a").first
    trace_id = link.text_content()
    link.click()
    expect(page.locator("dialog mark").first).to_contain_text("A refund is paid")
    tool = page.locator("dialog").get_by_role("link", name="Open in tool.example")
    expect(tool).to_have_attribute("href", f"https://tool.example/{trace_id}")
    page.keyboard.press("Escape")
    expect(page.locator("#health .traces a").first).to_be_focused()

    page.get_by_role("button", name="Why?").click()
    documents, gaps, _ = page.locator("#causes .card").all()
    expect(documents).to_be_in_viewport()
    expect(documents).to_contain_text("refunds.md")
    expect(documents).to_contain_text("at the onset")
    gaps.get_by_role("link").first.click()
    expect(page.locator("dialog")).to_contain_text("The answer is a refusal.")
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    expect(page.locator("#left-out")).to_contain_text("of 288 traces")
    expect(visit(desk, "#trace=desk-1").locator("dialog")).to_contain_text("ragvigil show desk-1")


def test_the_file_has_the_causes_of_each_incident(visit, tmp_path):
    traffic = [scored(0.5, trace_id=f"t{n}", model=m) for n, m in enumerate(["small", "large"])]
    fired = [
        alert("firing", alert_id=m, segment="model", segment_value=m) for m in ("small", "large")
    ]
    store = Store(tmp_path).add(traffic, alerts=fired)
    store.publish()
    page = visit(store)
    expect(page.locator("#causes")).to_contain_text("model = small")
    page.get_by_role("button", name="Why?").last.click()
    expect(page.locator("#causes")).to_contain_text("model = large")
    expect(page.locator("#causes .traces a")).to_have_text("t1")


def test_the_served_page_searches_and_finds_causes(visit, desk):
    with served(desk.output) as url:
        page = visit(desk, "#trace=desk-1", url=f"{url}/")
        expect(page.locator("dialog")).to_contain_text("The contexts support every claim")
        page.get_by_role("button", name="Close").click()
        page.get_by_role("searchbox").fill("MUZZLE dog")
        page.keyboard.press("Enter")
        page.locator(".matches a").first.click()
        expect(page.locator("dialog h3")).to_have_text("Must my dog wear a muzzle on the train?")
        page.keyboard.press("Escape")
        page.get_by_label("Also in the text of contexts").check()
        page.get_by_role("searchbox").fill("written")
        page.keyboard.press("Enter")
        expect(page.locator(".matches li").first).to_contain_text("Faithfulness 0.00")

        page.get_by_role("button", name="Find them for these filters").click()
        expect(page.locator("#causes .heading")).to_contain_text("All traffic")
        expect(page.locator("#causes .card").first).to_contain_text("refunds.md")


def test_labels_leave_the_page_with_the_text(tmp_path):
    store = help_desk(tmp_path)
    store.publish()
    assert "dog" in content(store)["causes"][0]["gaps"][0]["label"]
    erasing.remove_text(store.tables, NOW + HOUR)
    store.publish()
    assert b"dog" not in orjson.dumps(content(store))


def test_a_run_does_not_find_the_same_causes_again(tmp_path):
    store = Store(tmp_path).add([scored(0.5)], alerts=[alert("firing", count=10)])
    store.publish()
    store.add([scored(0.4)]).publish(NOW + HOUR)
    assert content(store)["causes"][0]["traces"] == 1
    store.add(alerts=[alert("firing", count=20)]).publish(NOW + HOUR)
    assert content(store)["causes"][0]["traces"] == 2
