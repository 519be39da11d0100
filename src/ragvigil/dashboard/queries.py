"""What the served page may ask of the tables: a search, one trace, and `why`."""

import logging
import threading
from collections.abc import Mapping
from typing import Any

import orjson

from ragvigil.analysis.lookup import look_up
from ragvigil.analysis.scores import Scores
from ragvigil.analysis.search import Cursor, Index, Query
from ragvigil.analysis.selection import Selection
from ragvigil.analysis.why import Why, find_why
from ragvigil.dashboard.cards import WHOLE, card_of, cut
from ragvigil.dashboard.causes import ON_REQUEST
from ragvigil.errors import RagvigilError, RunError, UsageError, guarded
from ragvigil.judgement import FLAGGED_METRIC
from ragvigil.settings import Settings
from ragvigil.store.tables import Tables

log = logging.getLogger(__name__)

QueryString = Mapping[str, str]

_LONGEST_TEXT = 600


class Queries:
    """Serves many threads. Each method takes the parameters of a request."""

    def __init__(self, settings: Settings, output: str) -> None:
        self._settings, self._output = settings, output
        self._index = Index()
        self._tables = Tables(output)  # Kept open, since opening would use much of a search's time.
        self._reading, self._indexing, self._finding_why = (threading.Lock() for _ in range(3))
        self._tables_of_index = Tables(output)

    def refresh_index(self) -> None:
        """In the background. Until it is done, a search reads what is not yet indexed."""
        if self._indexing.acquire(blocking=False):
            threading.Thread(target=self._refresh_index).start()

    def close(self) -> None:
        """Stop the indexing, and wait for it: Arrow cannot be left at work as Python exits."""
        self._index.is_closed = True
        with self._indexing:
            pass

    def search(self, asked: QueryString) -> dict[str, Any]:
        if len(text := asked.get("text", "")) > _LONGEST_TEXT:
            raise UsageError(f"Search for at most {_LONGEST_TEXT} characters.")
        try:
            least, most = (float(asked[k]) if asked.get(k) else None for k in ("least", "most"))
            numbers = [int(part[:15]) for part in asked.get("cursor", "").split(",") if part]
            cursor = Cursor(*map(abs, numbers)) if numbers else None
        except (ValueError, TypeError):
            raise UsageError("Give numbers for the scores, and a cursor as it came.") from None
        query = Query(
            text=text,
            in_contexts=bool(asked.get("contexts")),
            selection=_selection(asked),
            metric=asked.get("metric") or FLAGGED_METRIC,
            least=least,
            most=most,
        )
        with self._reading:
            scores = Scores(self._tables, self._settings)
            rows, cursor = self._index.search(scores, query, cursor)
            metrics = scores.metrics
        self.refresh_index()
        traces = [
            {name: row[name] for name in ("trace_key", "timestamp")}
            | {"trace_id": cut(row["trace_id"]), "question": cut(row["user_input"], 200)}
            | {"scores": {metric: row[metric] for metric in metrics if row[metric] is not None}}
            for row in rows
        ]
        return {"traces": traces, "cursor": cursor and ",".join(map(str, cursor))}

    def trace(self, asked: QueryString) -> dict[str, Any]:
        """One trace's card, by its `id`. A `key` chooses among traces with the same id."""
        trace_id = asked.get("id", "")
        with self._reading:
            among = self._index.may_hold(trace_id.removesuffix("…"))
            found = look_up(
                Scores(self._tables, self._settings), asked.get("key") or trace_id, among
            )
        row = found.row | {"history": orjson.dumps(found.row["history"])}
        return card_of(row, found.judgements, self._settings, WHOLE)

    def why(self, asked: QueryString) -> Why:
        if not self._finding_why.acquire(blocking=False):
            raise RunError("Causes are being found for another request. Try again in a minute.")
        try:
            scores = Scores(Tables.existing(self._output), self._settings)
            selection = _selection(asked).within_incident(scores.tables, asked.get("alert"))
            return find_why(scores, selection, ON_REQUEST)
        finally:
            self._finding_why.release()

    def _refresh_index(self) -> None:
        try:
            guarded(self._index.refresh)(Scores(self._tables_of_index, self._settings))
        except RagvigilError as error:
            log.warning("Searches will be slower: %s", error)
        finally:
            self._indexing.release()


def _selection(asked: QueryString) -> Selection:
    segments = {asked["segment"]: asked.get("value", "")} if asked.get("segment") else {}
    return Selection.of(asked.get("since"), asked.get("until"), segments)
