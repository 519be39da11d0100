"""The served page's search, at a million made-up traces."""

import resource
import sys
import tempfile
import time

import httpx

from benchmarks.dashboard import HISTORY, SEGMENTS, Traffic, fill
from benchmarks.report import print_table, verdict
from ragvigil.analysis.lookup import text_id
from ragvigil.dashboard import serving
from ragvigil.settings import Settings
from tests.dashboard.stores import NOW


def requests(traffic: Traffic, count: int) -> dict[str, tuple[str, dict]]:
    trace_id = str(count * 123_457 // 1_000_000)
    early = NOW - 0.9 * HISTORY
    period = {"since": early.isoformat(), "until": (early + HISTORY / 90).isoformat()}
    tenant = {"segment": "metadata.tenant", "value": "tenant-499"}
    return {
        "An id": ("search", {"text": trace_id}),
        "That trace, whole": ("trace", {"id": trace_id}),
        "A common word": ("search", {"text": traffic.words[1]}),
        "Six words that seldom meet": ("search", {"text": " ".join(traffic.words[2000:2006])}),
        "A word that no trace has": ("search", {"text": "zebra"}),
        "That word, in contexts too": ("search", {"text": "zebra", "contexts": "yes"}),
        "The hash of a context": ("search", {"text": text_id("zebra")}),
        "A rare tenant": ("search", tenant),
        "One day": ("search", period),
        "A score of 0": ("search", {"most": 0}),
        "A word, a tenant, a day and a score": (
            "search",
            {"text": traffic.words[1], "most": 0.7, **tenant, **period},
        ),
    }


def timed(api: httpx.Client, name: str, path: str, parameters: dict) -> list[object]:
    wall, cpu = time.perf_counter(), time.process_time()
    found = api.get(path, params=parameters).raise_for_status().json()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    count = len(found.get("traces", [found]))
    is_whole = count == 20 or not found.get("cursor")
    return [
        name,
        count,
        "yes" if is_whole else "no",
        f"{wall:.2f}",
        f"{cpu:.2f}",
        verdict(wall < 1),
    ]


def wait_for_the_index() -> float:
    """The CPU seconds that it took. It is done when the process falls idle."""
    start = last = time.process_time()
    while True:
        time.sleep(2)
        if (now := time.process_time()) - last < 0.02:
            return now - start
        last = now


def main(count: str = "1000000") -> None:
    traffic = Traffic()
    settings = Settings(segments=SEGMENTS, dashboard={"port": 0})
    with tempfile.TemporaryDirectory() as output:
        fill(output, traffic, int(count), HISTORY)
        with (
            serving(settings, output) as url,
            httpx.Client(base_url=f"{url}/api", timeout=60) as api,
        ):
            rows = [timed(api, "The first, with no index yet", "search", {"text": "zebra"})]
            indexing = wait_for_the_index()
            searches = requests(traffic, int(count))
            rows += [timed(api, name, *asked) for name, asked in searches.items()]
    header = ["Search", "Traces", "A full page, or all", "Seconds", "CPU seconds", "Under a second"]
    print_table(f"Searching {int(count):,} traces", header, rows)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"\nThe index took {indexing:.0f} CPU seconds. The process peaked at {peak:,.0f} MB.")


if __name__ == "__main__":
    main(*sys.argv[1:])
