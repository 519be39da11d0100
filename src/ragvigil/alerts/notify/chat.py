"""What a `webhook` is sent. Chat services refuse or drop our JSON, so each gets its own form."""

import html
import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

AlertMessage = dict[str, Any]

_SLACK = re.compile(r"hooks\.slack(-gov)?\.com/(?P<workflow>workflows/|triggers/)?")
_DISCORD = re.compile(r"(\w+\.)?discord(app)?\.com/api/(v\d+/)?webhooks/")
_TEAMS_CONNECTOR = re.compile(r"([\w-]+\.webhook|outlook)\.office(365)?\.(com|us)/webhook")
_TEAMS_WORKFLOW = re.compile(r"[\w.-]+\.(logic\.azure|(power|apps)platform)\.[\w.]+/.*/invoke")

# In characters. Teams allows 28 KB, and a character may take four bytes.
_LONGEST = {"slack": 4000, "discord": 2000, "teams": 5000}


class HttpPost(NamedTuple):
    url: str
    body: object
    refusal: str | None = None
    """Words with which the service refuses a message, though it answers with 200."""


def webhook_request(url: str, message: AlertMessage) -> HttpPost:
    parts = urlsplit(url)
    address = f"{parts.hostname}{parts.path}"
    if slack := _SLACK.match(address):
        if slack["workflow"]:  # Its variables cannot be nested.
            return HttpPost(url, {k: v for k, v in message.items() if isinstance(v, str)})
        text = html.escape(_titled(message, "*", _LONGEST["slack"]), quote=False)
        return HttpPost(url, {"text": text})
    if _DISCORD.match(address):
        # Without `wait`, Discord reports success for a message that it then fails to save.
        query = "&".join(filter(None, [re.sub(r"(^|&)wait=\w*", "", parts.query), "wait=true"]))
        path = parts.path.rstrip("/").removesuffix("/slack")
        text = _titled(message, "**", _LONGEST["discord"])
        body = {"content": text, "allowed_mentions": {"parse": []}}
        return HttpPost(parts._replace(path=path, query=query).geturl(), body)
    if _TEAMS_CONNECTOR.match(address):
        return HttpPost(url, _teams_card(message), refusal="endpoint returned HTTP error")
    if _TEAMS_WORKFLOW.match(address):
        # The same address may be a flow of the user's own, which reads our fields.
        return HttpPost(url, message | _teams_card(message))
    return HttpPost(url, message)


def shortened(text: str, longest: int) -> str:
    """The text cut to length. Its last paragraph, the link, is kept if there is room."""
    if len(text) <= longest:
        return text
    last = text.rpartition("\n\n")[2]
    ending = f"…\n\n{last}" if len(last) < longest / 2 else "…"
    return text[: longest - len(ending)] + ending


def _titled(message: AlertMessage, bold: str, longest: int) -> str:
    return shortened(f"{bold}{message['title']}{bold}\n{message['text']}", longest)


def _teams_card(message: AlertMessage) -> AlertMessage:
    """An Adaptive Card. It would join the lines of one block, so each line gets its own."""
    title = {"text": message["title"], "weight": "Bolder", "size": "Medium"}
    lines = filter(None, shortened(message["text"], _LONGEST["teams"]).splitlines())
    blocks = [title, *({"text": line} for line in lines)]
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [{"type": "TextBlock", "wrap": True} | block for block in blocks],
    }
    if (link := message["dashboard"] or "").startswith(("http://", "https://")):
        card["actions"] = [{"type": "Action.OpenUrl", "title": "Open the dashboard", "url": link}]
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment | {"contentUrl": None}]}
