"""The last step of a run: the page, and the figures for `/metrics`."""

from datetime import datetime, timedelta

import orjson

from ragvigil.analysis.scores import Scores
from ragvigil.dashboard import files, page
from ragvigil.dashboard.content import page_content
from ragvigil.dashboard.gauges import gauges
from ragvigil.dashboard.rollup import catch_up, resumed
from ragvigil.settings.root import Settings
from ragvigil.store.tables import Tables


def publish(tables: Tables, settings: Settings, now: datetime) -> str:
    """Write the dashboard under the output, and return its URI."""
    output, scores = tables.output, Scores(tables, settings)
    rollup = resumed(files.read(output, files.ROLLUP), scores, settings)
    # The last page has the text of most examples, which spares reading old files for it. A new
    # rollup starts afresh, so that deleting it also clears text that was deleted from the tables.
    last_page = files.read(output, files.PAGE) if rollup.cursors else b""
    days = settings.retention_days
    catch_up(rollup, scores, settings, expiry=now - timedelta(days=days) if days else None)

    content = page_content(rollup, scores, settings, now, page.examples_in(last_page))
    uri = files.write(output, files.PAGE, page.render(content))
    files.write(output, files.GAUGES, orjson.dumps(gauges(rollup, settings)))
    files.write(output, files.ROLLUP, rollup.to_bytes())
    return uri
