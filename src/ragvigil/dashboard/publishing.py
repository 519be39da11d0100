"""The `report` step of a run: the page, and the figures for `/metrics`."""

from datetime import datetime
from functools import partial
from typing import Any

import orjson

from ragvigil.analysis.scores import Scores
from ragvigil.dashboard import files, page
from ragvigil.dashboard.cache import up_to_date
from ragvigil.dashboard.content import page_content
from ragvigil.dashboard.gauges import gauges
from ragvigil.settings.root import Settings
from ragvigil.store.tables import Tables, again_if_replaced
from ragvigil.trace import digest

_TABLES_WITH_TEXT = ("scores", "judgements")


def publish(tables: Tables, settings: Settings, now: datetime) -> str:
    """Write the dashboard under the output, and return its URI."""
    while True:
        versions = {name: tables.version(name) for name in _TABLES_WITH_TEXT}
        uri = again_if_replaced(partial(_write, tables, settings, now, versions))
        # If `forget` changed rows meanwhile, this page may hold forgotten text: write it again.
        if all(tables.has_only_grown(name, version) for name, version in versions.items()):
            return uri


def _write(tables: Tables, settings: Settings, now: datetime, versions: dict[str, int]) -> str:
    output, scores = tables.output, Scores(tables, settings)
    cache = up_to_date(files.read(output, files.CACHE), scores, now)
    basis = digest(cache.basis, settings.trace_url)

    content = page_content(cache, scores, now, _last_page_if_it_holds(tables, basis))
    content["source"] = {"basis": basis, "versions": versions}
    uri = files.write(output, files.PAGE, page.render(content))
    files.write(output, files.GAUGES, orjson.dumps(gauges(cache.rollup, settings, now)))
    files.write(output, files.CACHE, cache.to_bytes())
    return uri


def _last_page_if_it_holds(tables: Tables, basis: str) -> dict[str, Any]:
    """The last page's content, to save reading its traces again. Empty if it may be outdated."""
    last = page.content_of(files.read(tables.output, files.PAGE))
    source = last.get("source", {})
    is_unchanged = source.get("basis") == basis and all(
        tables.has_only_grown(name, version) for name, version in source["versions"].items()
    )
    return last if is_unchanged else {}
