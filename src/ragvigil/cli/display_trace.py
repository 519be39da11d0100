"""One trace, for people. Nothing is cut."""

from collections.abc import Iterator
from typing import Any

from rich.padding import Padding

from ragvigil.analysis.findings import finding, other_evidence
from ragvigil.analysis.lookup import TraceDetail, document_ids
from ragvigil.cli.display import console, plain, say
from ragvigil.judgement import Judgement
from ragvigil.settings import Settings
from ragvigil.store.schemas import WHY_NO_TEXT

_OTHERS_NAMED = 5
_FACTS = ("model", "session_id", "user_id", "latency_ms", "feedback_thumb", "feedback_rating")


def print_trace(found: TraceDetail, settings: Settings) -> None:
    row = found.row
    say(plain(row["trace_id"], "bold"), plain(f"{row['timestamp']:%Y-%m-%d %H:%M:%S} UTC", "dim"))
    if url := settings.url_of_trace(row["trace_id"]):
        say(url)
    facts = {name: row[name] for name in _FACTS} | (row["segments"] or {})
    facts |= {f"metadata.{key}": value for key, value in row["metadata"].items()}
    facts["source"] = f"{row['source']}, record {row['position']}"
    for name, value in facts.items():
        if value is not None:
            say(plain(f"{name}:", "dim"), plain(value))

    for heading, text in _texts(row):
        say()
        say(plain(heading, "bold"))
        _print_indented(text, 2)
    for judgement in found.judgements:
        _print_judgement(judgement, settings)

    if found.others:
        say()
        say(plain(f"Other traces with this id: {len(found.others):,}. Show one by its key:", "dim"))
    for other in found.others[:_OTHERS_NAMED]:
        say(plain(f"  {other['trace_key']} {other['timestamp']:%Y-%m-%d %H:%M}", "dim"))


def _texts(row: dict[str, Any]) -> Iterator[tuple[str, str]]:
    contexts = row["retrieved_contexts"]
    ids = document_ids(contexts, row["context_ids"])
    if not row["has_text"]:
        yield "Text", f"It was {WHY_NO_TEXT}."
        if ids:
            yield "Documents", "\n".join(ids)
        return
    for message in row["history"]:
        yield f"Earlier, {message['role']}", message["content"]
    yield "Question", row["user_input"]
    yield "Answer", row["response"]
    if row["reference"]:
        yield "Reference", row["reference"]
    if not contexts:
        yield "Contexts", "Not recorded." if contexts is None else "The retrieval returned nothing."
    for number, (text, name) in enumerate(zip(contexts or [], ids, strict=False), 1):
        yield f"Context {number}, document {name}", text
    for number, text in enumerate(row["reference_contexts"] or [], 1):
        yield f"Reference context {number}", text


def _print_judgement(judgement: Judgement, settings: Settings) -> None:
    result, style = str(judgement.status), "dim"
    if judgement.score is not None:
        passes = settings.passes(judgement.metric, judgement.score)
        result, style = f"{judgement.score:.2f}", "bold" if passes else "bold red"
    say()
    variant = "" if judgement.variant == judgement.metric else f"{judgement.variant}, "
    how = plain(f"{variant}by {judgement.judge}", "dim")
    say(plain(judgement.metric, "bold"), plain(result, style), how)
    _print_indented(finding(judgement, settings), 2)
    evidence = judgement.evidence or {}
    _print_claims(evidence.get("claims") or [])
    for number, verdict in enumerate(evidence.get("contexts") or [], 1):
        if verdict.get("reason"):
            _print_indented(f"Context {number}: {verdict['reason']}", 2, "dim")
    for name, text in other_evidence(judgement).items():
        _print_indented(f"{name}:", 2, "dim")
        _print_indented(text, 4, "dim")


def _print_claims(claims: list[dict[str, Any]]) -> None:
    for claim in claims:
        verdict, style = ("supported", "") if claim["supported"] else ("unsupported", "red")
        _print_indented(f"{verdict}: {claim['text']}", 2, style)
        if claim.get("passage"):
            place = "" if claim.get("context") is None else f", in context {claim['context'] + 1}"
            _print_indented(f"nearest passage{place}: {claim['passage']}", 4, "dim")
        _print_indented(claim.get("reason") or "", 4, "dim")


def _print_indented(text: str, indent: int, style: str = "") -> None:
    out = console()
    for line in text.splitlines():
        if out.is_terminal:
            out.print(Padding.indent(plain(line, style), indent))
        else:  # Unwrapped, for grep.
            say(" " * (indent - 1), plain(line))
