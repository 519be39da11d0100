"""The terminal and the page after `ragvigil run`, on a bucket, with an LLM judge (a stand-in)."""

import orjson
from playwright.sync_api import expect

from tests.dashboard.stores import served
from tests.support.commands import BAD, GOOD, cli, record, rows, write_records
from tests.support.stand_in import StandIn


def test_a_run_on_a_bucket_shows_an_llm_judges_evidence(s3, visit, tmp_path):
    answers = [BAD if n < 3 else GOOD for n in range(12)]
    records = [record(n, f"{GOOD} {answer}", model="small") for n, answer in enumerate(answers)]
    write_records(f"{s3}/traces/a.jsonl", records)
    config, output = tmp_path / "ragvigil.toml", f"{s3}/out"
    with StandIn() as judge:
        server = f'[judge]\nmodel = "stand-in"\nbase_url = "{judge.base_url}"'
        config.write_text(f'metrics = ["faithfulness"]\n{server}')
        done = cli("run", f"{s3}/traces", "--output", output, "--config", config, "--no-prefect")

    assert done.stdout.splitlines()[1].startswith("Flagged answers: 25% (3 of 12 ")
    assert "Following the segments model." in done.stdout
    flagged = next(row for row in rows(output, "judgements") if row["score"] < 1)
    [claim] = [c for c in orjson.loads(flagged["evidence"])["claims"] if not c["supported"]]
    with served(output) as url:
        page = visit(None, url=f"{url}/", now=flagged["written_at"])
        expect(page.locator("#flagged")).to_contain_text("25% of answers flagged3 of 12")
        expect(page.locator(".health-status h2")).to_have_text("Healthy")
        expect(page.locator(".segment button")).to_have_text("small")
        expect(page.locator(".answer")).to_have_count(3)
        expect(page.locator(".answer mark").first).to_have_text(claim["text"])
        expect(page.locator(".answer").first).to_contain_text(claim["reason"])
        expect(page.locator("#spend")).to_contain_text("Requests")
