"""The page, in Chromium."""

import re
from datetime import timedelta
from statistics import fmean

import orjson
import pytest
from playwright.sync_api import expect

from ragvigil.judges.evidence import Claim
from ragvigil.statistics import mean_interval
from tests.dashboard.stores import (
    HOUR,
    NOW,
    Store,
    alert,
    claims,
    good_traffic,
    incident,
    judgement,
    run,
    scored,
    served,
)

HOSTILE = (
    '</script><script>window.hacked=1</script><!--<img src=x onerror="window.hacked=1">'
    "$data ${scripts} {{7*7}} \u2028 '\"&amp; __proto__"
)


def test_the_first_screen_says_what_since_when_and_where(visit, bot):
    page = visit(bot)
    health = page.locator(".health-status")
    expect(health).to_be_in_viewport(ratio=1)
    expect(health).to_contain_text("Faithfulness is failing")
    expect(health).to_contain_text("Since 4 Mar, 00:05 UTC, in model = small.")
    expect(page.locator("#notices")).to_be_empty()
    expect(page.locator("#flagged")).to_be_in_viewport(ratio=1)
    expect(page.locator(".trend h3").first).to_have_text("Flagged answers")
    expect(page.locator(".trend h3").nth(1)).to_have_text("FaithfulnessFiring")
    expect(page.locator(".blamed")).to_have_text("model = small")
    expect(page.locator(".segment tr:has(.range.bad) button")).to_have_text(["small"])

    page.locator("#health").get_by_role("button", name="Show").click()
    expect(page.locator(".trend")).to_contain_text(["model = small"] * 2)
    expect(page.locator("#segment option:checked")).to_have_text("small")
    expect(page.locator("#trends")).to_be_focused()
    expect(page.locator(".trend").first).to_be_in_viewport()


def test_it_shows_coverage_quarantine_spend_and_runs(visit, bot):
    page = visit(bot, "#period=all")
    expect(page.locator("#coverage")).to_contain_text("Context recall0 of 3,240 (0%)")
    expect(page.locator("#coverage")).to_contain_text("It has no reference.3,240")
    expect(page.locator("#intake")).to_contain_text("The answer is blank.")
    expect(page.locator("#spend")).to_contain_text("Cost1.25")
    expect(page.locator("#runs tbody")).to_contain_text("42 seconds")


def test_one_incident_is_one_entry_in_its_present_words(visit, store):
    first = alert("firing", summary="faithfulness is at 0.58 on 25 traces.")
    part = alert("firing", alert_id="part", segment="model", segment_value="small")
    older = alert("firing", NOW - 90 * HOUR, alert_id="quiet", kind="health", rule="low volume")
    present = first | {"summary": "faithfulness is at 0.38 on 353 traces."}
    entries = orjson.dumps([incident(older), incident(present, part)]).decode()
    store.add(good_traffic(), alerts=[older, first, part], runs=[run(alerts=entries)]).publish()

    page = visit(store)

    expect(page.locator(".health-status")).to_contain_text(
        "Since 4 Mar, 10:05 UTC, in all traffic."
    )
    expect(page.locator("#health li")).to_have_count(2)
    expect(page.locator("#health li").last).to_contain_text("0.38 on 353 traces")
    expect(page.locator("#health li").last).to_contain_text("1 related alert")


def test_a_past_incident_is_listed_once_in_words(visit, store):
    ended, part = NOW - 30 * HOUR, {"alert_id": "part", "segment": "model", "segment_value": "a"}
    changes = [alert("firing", ended - 5 * HOUR, **fields) for fields in ({}, part)]
    changes += [alert("resolved", ended, summary="it is back.", **fields) for fields in ({}, part)]
    traffic = [*good_traffic(), *good_traffic(7, ended - HOUR)]
    store.add(traffic, alerts=changes, runs=[run()]).publish()

    page = visit(store)

    expect(page.locator(".health-status h2")).to_have_text("Healthy")
    expect(page.locator("#past li")).to_have_count(1)
    expect(page.locator("#past li")).to_contain_text(
        "2 Mar, 23:05 to 3 Mar, 06:05 UTC · closed after 7"
    )
    expect(page.locator("#past li")).to_contain_text("from 0.93 to 0.74")
    page.locator("#past button").click()
    expect(page.locator(".points").first).to_contain_text("7 traces")


def test_an_empty_store_is_not_called_healthy(visit, store):
    store.publish()
    expect(visit(store).locator(".health-status h2")).to_have_text("No scores yet")


def test_a_page_left_open_goes_stale_by_its_schedule(visit, tmp_path):
    store = Store(tmp_path, schedule="0 */4 * * *")
    store.add(good_traffic(), runs=[run()]).publish()
    page = visit(store, now=NOW + 11 * HOUR)
    expect(page.locator(".health-status h2")).to_have_text("Healthy")
    page.clock.fast_forward("01:00:00")
    expect(page.locator("#notices")).to_contain_text("This page is stale.")
    expect(page.locator(".health-status h2")).to_have_text("Health unknown")


def test_a_file_that_is_opened_days_later_is_not_healthy_whatever_the_schedule(visit, tmp_path):
    store = Store(tmp_path, schedule="0 0 1 * *")
    store.add(good_traffic(), runs=[run()]).publish()
    page = visit(store, now=NOW + timedelta(days=3))
    expect(page.locator(".health-status")).to_contain_text("Health unknown")
    expect(page.locator(".health-status")).to_contain_text(
        "nothing has been scored since 2026-03-04"
    )


def test_a_served_page_reloads_when_it_is_left_alone(visit, store):
    store.add(good_traffic(), runs=[run()]).publish()
    with served(store.output) as url:
        page = visit(store, url=f"{url}/")
        page.locator(".points summary").first.click()
        expect(page.locator(".points table")).to_be_visible()
        store.add(alerts=[alert("firing")]).publish()
        page.clock.fast_forward("11:00")
        expect(page.locator(".health-status h2")).to_have_text("Faithfulness is failing")
        expect(page.locator(".points table")).to_be_visible()


def test_an_old_export_shows_its_data_and_its_age(visit, store):
    store.add([scored(0.25, NOW - timedelta(days=200))], runs=[run(mode="manual")]).publish()
    page = visit(store)
    expect(page.locator(".figure .mean")).to_have_text(["100%", "0.25"])
    expect(page.locator(".answer")).to_have_count(1)
    expect(page.locator("#notices")).to_contain_text("The data is 200 days old.")


def test_filters_give_the_mean_and_interval_of_the_tables(visit, bot):
    page = visit(bot)
    page.get_by_role("button", name="24 hours").click()
    page.get_by_label("Metric", exact=True).select_option(label="Faithfulness")
    page.get_by_label("Segment", exact=True).select_option(label="small")

    start = NOW.replace(minute=0) - 23 * HOUR
    rows = bot.tables.read("scores", ["timestamp", "model", "faithfulness"]).to_pylist()
    scores = [r["faithfulness"] for r in rows if r["model"] == "small" and r["timestamp"] >= start]
    lower, upper = mean_interval(len(scores), sum(scores), sum(score**2 for score in scores))
    expected = f"{fmean(scores):.2f}period mean, {lower:.2f} to {upper:.2f}"
    expect(page.locator(".figure").last).to_have_text(expected)
    flagged = f"{len(scores)} traces · {sum(score < 1 for score in scores)} flagged"
    expect(page.locator(".points").first).to_have_text(flagged)
    expect(page.locator(".answer", has_text="model = small").first).to_be_visible()
    expect(page.locator(".answer", has_text="model = large")).to_have_count(0)
    page.reload()
    expect(page.locator(".figure").last).to_have_text(expected)


def test_judges_are_not_pooled_and_small_samples_get_the_shared_interval(visit, store):
    store.add([scored(0.2), scored(0.3), scored(1, judge="local-2")]).publish()
    intervals = mean_interval(2, 0.5, 0.13), mean_interval(1, 1, 1)
    expect(visit(store).locator(".figure", has_text="period mean")).to_have_text(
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
    expect(sides.last).to_contain_text("4 of the answer's 5 claims are unsupported.")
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
    page.locator(".answer summary").first.click()
    expect(page.locator(".answer details li")).to_have_count(2)

    assert page.locator(".answer h3").text_content() == HOSTILE
    assert page.evaluate("window.hacked") is None
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 3)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_it_fits_a_phone_and_draws_its_charts(visit, bot):
    page = visit(bot, viewport={"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    painted = "canvas => canvas.getContext('2d').getImageData(0, 0, 300, 150).data.some(Boolean)"
    assert [canvas.evaluate(painted) for canvas in page.locator("canvas").all()] == [True] * 4


def test_it_works_by_keyboard_and_follows_the_colour_scheme(visit, bot):
    page = visit(bot, color_scheme="dark")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("html")).to_have_css("color-scheme", "light")

    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="24 hours", pressed=True)).to_be_focused()

    page.locator(".points summary").first.press("Enter")
    expect(page.locator(".points tbody tr").first).to_be_visible()


@pytest.mark.parametrize("period", ["24h", "7d", "30d", "90d", "all", "nonsense"])
def test_every_period_draws_a_history_with_gaps(visit, store, period):
    days = [0, 1, 5, 20, 21, 80, 300, 4000]
    store.add([scored(0.5, NOW - timedelta(days=day)) for day in days]).publish()
    page = visit(store, f"#period={period}&metric=absent&since=soon")
    count = {"24h": 1, "30d": 5, "90d": 6, "all": 8}.get(period, 3)
    expect(page.locator(".points").first).to_contain_text(f"{count} trace")
    page.locator("canvas").first.hover()
    page.clock.run_for(100)


def drawn(page, at=0):
    """The hours since NOW's, and the figure, of each point of a chart."""
    vertices = (
        page.locator("canvas").nth(at).evaluate("c => Chart.getChart(c).data.datasets[0].data")
    )
    points = [vertex["point"] for vertex in vertices if "point" in vertex][::2]
    now = NOW.timestamp() // 3600
    return [(point["from"] - now, point["to"] - now, point["mean"]) for point in points]


def test_a_fall_is_drawn_when_it_began_and_its_rollout_is_marked(visit, store):
    old = [scored(1, NOW - n * HOUR, model="old") for n in range(17, 48)]
    store.add([*old, *(scored(0, NOW - n * HOUR, model="new") for n in range(17))]).publish()
    page = visit(store)
    assert {(start >= -16, share) for start, _, share in drawn(page)} == {(False, 0), (True, 1)}
    page.locator(".points summary").first.click()
    expect(page.locator(".points").first).to_contain_text("model = new began 3 Mar, 20:05")


def test_a_month_of_thin_traffic_shows_a_fall_of_two_days(visit, store):
    days = range(30)
    store.add([scored(int(day not in (15, 16)), NOW - 24 * day * HOUR) for day in days]).publish()
    points = drawn(visit(store, "#period=30d"))
    assert [end - start for start, end, share in points if share == 1] == [24, 24]


def test_each_metric_is_drawn_on_its_own_scale_and_feedback_like_a_score(visit, tmp_path):
    metrics = ["noise_sensitivity", "rubrics_score_without_reference"]
    judge = {"model": "any"}
    store = Store(tmp_path, metrics=metrics, thresholds={metrics[0]: 0.2}, judge=judge)

    def judged(number, model, noise, rubric, thumb):
        trace, _ = scored(0, trace_id=f"{model}-{number}", model=model, feedback=thumb)
        return trace, [judgement(noise, metrics[0]), judgement(rubric, metrics[1])]

    good = [judged(n, "good", 0.1, 5, True) for n in range(30)]
    store.add([*good, *(judged(n, "poor", 0.7, 2, False) for n in range(10))]).publish()
    page = visit(store)

    expect(page.locator(".figure .mean")).to_have_text(["0.75", "0.25", "4.25"])
    expect(page.locator(".trend")).to_contain_text(["from users", "lower is better", "1 to 5"])
    expect(page.locator(".points")).to_contain_text(["75% at or below 0.2", "75% at or above 3"])
    lower, upper = mean_interval(40, 170, 790, store.settings.scale(metrics[1]))
    expect(page.locator(".figure").last).to_contain_text(f"{lower:.2f} to {upper:.2f}")
    limits = "c => ['min', 'max'].map((end) => Chart.getChart(c).scales.y[end])"
    assert page.locator("canvas").nth(1).evaluate(limits)[0] == 0
    assert page.locator("canvas").nth(2).evaluate(limits)[1] == 5
    expect(page.locator(".segment button")).to_have_text(["poor", "good"])
    expect(page.locator(".answer .badge.bad")).to_have_count(4)
    expect(page.locator(".answer", has_text="model = poor")).to_have_count(4)


def test_a_link_keeps_its_dates_when_more_traces_come(visit, store):
    store.add(good_traffic(5)).publish()
    page = visit(store)
    page.get_by_label("Metric", exact=True).select_option(label="Faithfulness")
    expect(page).to_have_url(re.compile("period=24h"))
    link = page.locator("#dates").get_attribute("href")

    later = NOW + 50 * HOUR
    store.add(good_traffic(9, later), later).publish(later)

    expect(visit(store, link, later).locator(".points").first).to_contain_text("5 traces")


def test_a_link_to_a_pooled_value_says_why_it_has_no_chart(visit, store):
    models = [*(f"busy-{n}" for n in range(50))] * 2 + ["rare"]
    store.add([scored(1, trace_id=str(n), model=m) for n, m in enumerate(models)]).publish()
    page = visit(store, "#segment=model&value=rare")
    expect(page.locator("#absence")).to_contain_text("model = rare has no chart of its own.")
    expect(page.locator("canvas")).to_have_count(0)
    page.get_by_role("button", name="Show (other)").click()
    expect(page.locator(".points").first).to_contain_text("1 trace")


def test_typing_finds_a_segment_and_what_is_open_stays_open(visit, bot):
    page = visit(bot, viewport={"width": 900, "height": 500})
    page.locator(".answer summary").first.click()
    page.get_by_role("button", name="Dark theme").click()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    expect(page.locator(".answer details[open] li")).not_to_have_count(0)

    page.locator("#fold-answers").press("Enter")
    expect(page.locator("#fold-answers")).to_be_focused()
    expect(page.locator("#fold-answers")).to_be_in_viewport()

    page.clock.pause_at(NOW + HOUR)
    page.get_by_label("Segment", exact=True).press_sequentially("tenant-5")
    page.clock.resume()
    expect(page.locator(".trend").first).to_contain_text("metadata.tenant = tenant-5")


def test_the_true_rate_stands_beside_the_headline_with_its_period_and_judge(store, visit):
    sample = {"sample": "a", "stratum": 0, "stratum_sizes": [400, 0, 0], "judge": "local-1"}
    sample |= {"since": NOW - 48 * HOUR, "until": NOW}
    labels = [sample | {"trace_key": str(n), "faithful": n >= 5} for n in range(20)]
    store.add(good_traffic(), labels=labels).publish()
    shown = visit(store).locator("#true-rate")
    expect(shown).to_contain_text("25% unfaithful")
    expect(shown).to_contain_text("2 Mar to 4 Mar, when local-1 flagged 0%")
