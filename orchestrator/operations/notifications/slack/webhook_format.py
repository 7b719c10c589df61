"""Formats a notice as a message for one of Slack's incoming webhooks.

Names are untrusted, so they appear only in `plain_text` fields. Any field that Slack or a
compatible server reads as markup contains only our own words and link.
"""

from html import escape

from orchestrator.domain.json import JsonObject
from orchestrator.operations.notifications.notices import TEST, Notice, Occasion, subject_of

_LABELS = {
    "tool": "Tool",
    "chain": "Agents",
    "requestedBy": "Requested by",
    "expiresAt": "Expires",
    "errorCode": "Error",
}
# Slack refuses a field of over 2,000 characters, and escaping can turn one character into five.
_MAX_VALUE_LENGTH = 390


def message(notice: Notice) -> JsonObject:
    if notice.type == TEST:
        return {"text": "This is a test from Agentic Orchestrator."}
    data = notice.data
    text = f"{_headline(notice)} <{escape(data['link'], quote=False)}|Open it>"
    fields = [_field(label, data[key]) for key, label in _LABELS.items() if data.get(key)]
    section = {"type": "section", "text": {"type": "mrkdwn", "text": text}, "fields": fields}
    return {"text": text, "blocks": [section], "unfurl_links": False, "unfurl_media": False}


def _headline(notice: Notice) -> str:
    data = notice.data
    if notice.type == Occasion.RUN_FINISHED:
        return f"A run has ended: {data['status']}."
    subject = subject_of(data["kind"])
    if notice.type == Occasion.SURFACE_OPENED:
        return f"{subject} waits for an answer."
    if notice.type == Occasion.SURFACE_ESCALATED:
        return f"{subject} still waits, and has been escalated."
    return f"{subject} is settled: {data.get('decision') or data['status']}."


def _field(label: str, value: str | list[str]) -> JsonObject:
    text = value if isinstance(value, str) else " → ".join(value)
    shown = escape(text[:_MAX_VALUE_LENGTH], quote=False)
    return {"type": "plain_text", "text": f"{label}: {shown}", "emoji": False}
