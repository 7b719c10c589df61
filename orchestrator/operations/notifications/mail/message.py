"""Writes a mail. It never holds arguments, questions or conversation, since mail is forwarded.

Names are untrusted, so they appear in no header, and the body is plain text.
"""

import re
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP

from orchestrator.engine.surfaces.a2ui.escaping import one_line
from orchestrator.operations.notifications.channels import Batch, Message
from orchestrator.operations.notifications.notices import subject_of
from orchestrator.operations.notifications.tables import Reason

MAX_LISTED = 20
_MAX_NAME_LENGTH = 200
_PRODUCT = "Agentic Orchestrator"
_HEADLINES = {
    Reason.OPENED: "{} waits for your answer",
    Reason.ESCALATED: "{} has been escalated to you",
    Reason.REMINDER: "{} still waits for your answer",
}
_LINK_START = re.compile(r"(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE)


def compose(sender: str, batch: Batch, public_url: str) -> EmailMessage:
    assert batch.user
    assert batch.user.email
    subject, body = _content(batch.messages, public_url)
    # Not every server takes 8-bit text.
    mail = EmailMessage(SMTP.clone(cte_type="7bit"))
    mail["From"] = Address(_PRODUCT, addr_spec=sender)
    mail["To"] = Address(addr_spec=batch.user.email)
    mail["Subject"] = subject
    mail["Date"] = batch.created_at
    # The same on every attempt, so that a mailbox can drop a repeat.
    mail["Message-ID"] = f"<{batch.id}@{sender.rpartition('@')[2]}>"
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(body)
    return mail


def _content(messages: list[Message], public_url: str) -> tuple[str, str]:
    if not messages:
        return f"A test from {_PRODUCT}", f"Mail from {public_url} reaches you."
    count = len(messages)
    subject = _headline(messages[0]) if count == 1 else f"{count} requests wait for your answer"
    if all(message.reason is Reason.REMINDER for message in messages):
        subject = f"Reminder: {subject}"
    parts = [_paragraph(message) for message in messages[:MAX_LISTED]]
    if count > MAX_LISTED:
        parts.append(f"And {count - MAX_LISTED} more, in your inbox:\n{public_url}/inbox")
    parts.append("Opening a link decides nothing: you sign in, read the request, and answer there.")
    return subject, "\n\n".join(parts)


def _headline(message: Message) -> str:
    return _HEADLINES[message.reason].format(subject_of(message.surface.kind))


def _paragraph(message: Message) -> str:
    surface = message.surface
    names = {
        "Tool": surface.card.tool_name if surface.card else None,
        "Agents": " > ".join(surface.chain),
        "Requested by": surface.user_id,
    }
    lines = [f"  {label}: {_as_text(name)}" for label, name in names.items() if name]
    expires = f"  Expires: {surface.expires_at:%Y-%m-%d %H:%M} UTC"
    return "\n".join([f"{_headline(message)}.", *lines, expires, message.link])


def _as_text(name: str) -> str:
    """Keeps a name on its line, and breaks what mail programs would turn into a link."""
    cut = name if len(name) <= _MAX_NAME_LENGTH else f"{name[:_MAX_NAME_LENGTH]}…"
    return _LINK_START.sub(" ", one_line(cut))
