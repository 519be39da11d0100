"""The page, in Chromium."""

from datetime import timedelta
from pathlib import Path
from statistics import fmean

import pytest
from playwright.sync_api import expect

from ragvigil.judges.evidence import Claim
from ragvigil.statistics import mean_interval
from tests.dashboard.browsing import CHROMIUM, chromium
from tests.dashboard.stores import HOUR, NOW, Store, alert, claims, run, scored, served

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
expect.set_options(timeout=30_000)  # Five seconds is too little on a busy machine.

HOSTILE = (
    '</script><script>window.hacked=1</script><!--<img src=x onerror="window.hacked=1">'
    "$data ${scripts} {{7*7}} \u2028 '\"&amp; __proto__"
)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a store's page. Any error, policy violation or further request fails the test."""
    pages, troubles = [], []

    def visit(store, fragment="", now=NOW, url=None, **options):
        url = url or Path(store.output, "dashboard.html").as_uri()
        page = browser.new_page(**options)
        pages.append(page)
        page.clock.install(time=now)
        page.on("pageerror", troubles.append)
        page.on("console", lambda message: troubles.append(message.text))
        page.on("request", lambda sent: sent.url == url or troubles.append(sent.url))
        page.goto(url + fragment)
        return page

    yield visit
    for page in pages:
        page.close()
    assert troubles == []


def test_the_first_screen_says_what_since_when_and_where(visit, bot):
    page = visit(bot)
    verdict = page.locator(".verdict")
    expect(verdict).to_be_in_viewport(ratio=1)
    expect(verdict).to_contain_text("Faithfulness is failing")
    expect(verdict).to_contain_text("Since 4 Mar, 00:05 UTC, in model = small.")
    expect(page.locator("#notices")).to_be_empty()
    expect(page.locator(".trend").first).to_contain_text("Firing")
    expect(page.locator(".blamed")).to_have_text("model = small")

    page.get_by_role("button", name="Show", exact=True).click()
    expect(page.locator(".trend")).to_have_count(1)
    expect(page.locator("#segment option:checked")).to_have_text("model = small")


def test_it_shows_coverage_quarantine_spend_and_runs(visit, bot):
    page = visit(bot, "#period=all")
    expect(page.locator("#coverage")).to_contain_text("Context recall0% scored")
    expect(page.locator("#coverage")).to_contain_text("It has no reference.3,240")
    expect(page.locator("#intake")).to_contain_text("The answer is blank.")
    expect(page.locator("#spend")).to_contain_text("Cost1.25")
    expect(page.locator("#runs tbody")).to_contain_text("42 seconds")


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [
        ({}, "Healthy"),
        ({"alerts": [alert("firing", NOW - HOUR), alert("resolved")]}, "Healthy"),
        ({"alerts": [alert("suspect")]}, "Worth watching"),
        ({"alerts": [alert("firing", kind="health", metric=None)]}, "The monitor needs attention"),
        ({"runs": [run(status="failed", error="The judge is down.")]}, "Health unknown"),
    ],
    ids=["no alert", "resolved", "suspect", "health alert", "failed run"],
)
def test_verdicts(visit, store, rows, verdict):
    store.add([scored(0.9)], runs=[run()]).add(**rows).publish()
    expect(visit(store).locator(".verdict h2")).to_have_text(verdict)


def test_an_empty_store_is_not_called_healthy(visit, store):
    store.publish()
    expect(visit(store).locator(".verdict h2")).to_have_text("No scores yet")


def test_a_page_left_open_goes_stale_by_its_schedule(visit, tmp_path):
    store = Store(tmp_path, schedule="0 */4 * * *")
    store.add([scored(0.9)], runs=[run()]).publish()
    page = visit(store, now=NOW + 11 * HOUR)
    expect(page.locator(".verdict h2")).to_have_text("Healthy")
    page.clock.fast_forward("01:00:00")
    expect(page.locator("#notices")).to_contain_text("This page is stale.")
    expect(page.locator(".verdict h2")).to_have_text("Health unknown")


def test_a_served_page_reloads_when_it_is_left_alone(visit, store):
    store.add([scored(0.9)], runs=[run()]).publish()
    with served(store.output) as url:
        page = visit(store, url=f"{url}/")
        store.add(alerts=[alert("firing")]).publish()
        page.clock.fast_forward("11:00")
        expect(page.locator(".verdict h2")).to_have_text("Faithfulness is failing")


def test_an_old_export_shows_its_data_and_its_age(visit, store):
    store.add([scored(0.25, NOW - timedelta(days=200))], runs=[run(mode="manual")]).publish()
    page = visit(store)
    expect(page.locator(".figure .mean")).to_have_text("0.25")
    expect(page.locator(".answer")).to_have_count(1)
    expect(page.locator("#notices")).to_contain_text("The data is 200 days old.")


def test_filters_give_the_mean_and_interval_of_the_tables(visit, bot):
    page = visit(bot)
    page.get_by_role("button", name="24 hours").click()
    page.get_by_label("Metric", exact=True).select_option(label="Faithfulness")
    page.get_by_label("Segment", exact=True).select_option(label="model = small")

    start = NOW.replace(minute=0) - 23 * HOUR
    rows = bot.tables.read("scores", ["timestamp", "model", "faithfulness"]).to_pylist()
    scores = [r["faithfulness"] for r in rows if r["model"] == "small" and r["timestamp"] >= start]
    lower, upper = mean_interval(len(scores), sum(scores), sum(score**2 for score in scores))
    expected = f"{fmean(scores):.2f}period mean, {lower:.2f} to {upper:.2f}"
    expect(page.locator(".figure")).to_have_text(expected)
    expect(page.locator(".points")).to_contain_text(f"{len(scores)} traces")
    expect(page.locator(".answer", has_text="model = small").first).to_be_visible()
    expect(page.locator(".answer", has_text="model = large")).to_have_count(0)
    page.reload()
    expect(page.locator(".figure")).to_have_text(expected)


def test_judges_are_not_pooled_and_small_samples_get_the_shared_interval(visit, store):
    store.add([scored(0.2), scored(0.3), scored(1, judge="local-2")]).publish()
    intervals = mean_interval(2, 0.5, 0.13), mean_interval(1, 1, 1)
    expect(visit(store).locator(".figure")).to_have_text(
        [
            f"{mean}period mean, {lower:.2f} to {upper:.2f}"
            for mean, (lower, upper) in zip(["0.25", "1.00"], intervals, strict=True)
        ]
    )


def test_unsupported_claims_are_marked_beside_their_passages(visit, store):
    response = "😀 We open at seven. Parking is free. Dogs are welcome."
    evidence = claims(
        Claim(text="We open at seven.", supported=True, span=(2, 19)),
        Claim(text="Parking is free.", supported=False, span=(20, 36), passage="It costs money."),
        Claim(text="Parking is free always.", supported=False, span=(20, 36)),
        Claim(text="Dogs are welcome.", supported=False),
        Claim(text="A claim in the judge's own words.", supported=False),
    )
    store.add([scored(0.2, evidence=evidence, response=response)]).publish()
    sides = visit(store).locator(".sides > div")
    expect(sides.first.locator("p")).to_have_text(response)
    expect(sides.first.locator("mark")).to_have_text(["Parking is free.", "Dogs are welcome."])
    expect(sides.last).to_contain_text("4 of 5 claims unsupported")
    expect(sides.last.locator("li").first).to_contain_text("It costs money.")


def test_hostile_text_stays_text(visit, tmp_path):
    store = Store(tmp_path, dashboard={"title": HOSTILE})
    evidence = claims(Claim(text=HOSTILE, supported=False, passage=HOSTILE, reason=HOSTILE))
    texts = dict.fromkeys(["user_input", "response", "model", "trace_id", "judge"], HOSTILE)
    place = {"segment": "model", "segment_value": HOSTILE}
    store.add(
        [scored(0, evidence=evidence, retrieved_contexts=[HOSTILE, "W" * 500], **texts)],
        alerts=[alert("firing", summary=HOSTILE, diagnosis={"text": HOSTILE}, **place)],
        quarantine=[{"reason": HOSTILE}],
        runs=[run(status="failed", error=HOSTILE)],
    ).publish()
    store.publish()  # This time the text comes from the page before.

    page = visit(store, viewport={"width": 360, "height": 740})
    page.locator(".segment button").click()
    expect(page.locator(".segment button")).to_have_attribute("aria-pressed", "true")
    page.locator(".answer summary").click()

    assert page.locator(".answer h3").text_content() == HOSTILE
    assert page.evaluate("window.hacked") is None
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 3)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_it_fits_a_phone_and_draws_its_charts(visit, bot):
    page = visit(bot, viewport={"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    painted = "canvas => canvas.getContext('2d').getImageData(0, 0, 300, 150).data.some(Boolean)"
    assert [canvas.evaluate(painted) for canvas in page.locator("canvas").all()] == [True] * 3


def test_it_works_by_keyboard_and_follows_the_colour_scheme(visit, bot):
    page = visit(bot, color_scheme="dark")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("html")).to_have_css("color-scheme", "light")

    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="24 hours", pressed=True)).to_be_focused()

    page.locator(".points summary").first.press("Enter")
    expect(page.locator(".points tbody tr").first).to_be_visible()


@pytest.mark.parametrize("period", ["24h", "7d", "30d", "90d", "all", "nonsense"])
def test_every_period_draws_a_history_with_gaps(visit, store, period):
    days = [0, 1, 5, 20, 21, 80, 300, 4000]
    store.add([scored(0.5, NOW - timedelta(days=day)) for day in days]).publish()
    page = visit(store, f"#period={period}&metric=absent&segment=model&value=absent")
    count = {"24h": 1, "30d": 5, "90d": 6, "all": 8}.get(period, 3)
    expect(page.locator(".points")).to_contain_text(f"{count} trace")
    page.locator("canvas").hover()
    page.clock.run_for(100)
