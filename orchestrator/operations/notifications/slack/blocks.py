"""Renders a surface as a Slack message.

Untrusted text appears only in `rich_text` elements, where Slack reads no markup, mention or emoji.
"""

import json
from html import escape

from orchestrator.domain.json import JsonObject, compact
from orchestrator.engine.surfaces import cards
from orchestrator.engine.surfaces.a2ui.escaping import one_line, visible
from orchestrator.engine.surfaces.tables import Choice, Kind, Surface
from orchestrator.engine.surfaces.views import SurfaceView
from orchestrator.operations.notifications.notices import subject_of
from orchestrator.registry.tools.tables import APPROVE_RELEASE

APPROVE, REJECT = "approve", "reject"
MAX_DETAIL_CHARACTERS = 3000
"""Slack's limit for the text of a section. It refuses a whole message at about 13,000."""
_MAX_FACT_CHARACTERS = 600


def is_decidable(surface: Surface) -> bool:
    """Whether the surface can be answered in Slack.

    A release or a changed tool cannot, because the approver must read its diff in the Portal.
    """
    card = surface.card
    if surface.kind is not Kind.TOOL_APPROVAL or card is None:
        return False
    is_tool_change = card.changed_tool or any(r.rule == "tool_change" for r in card.reasons)
    return not is_tool_change and card.name != APPROVE_RELEASE


def button_value(message_id: str, surface: Surface) -> str:
    """Ties a button to the arguments that stand above it."""
    return f"{message_id}:{surface.card.argument_digest if surface.card else ''}"


def request(
    surface: Surface, view: SurfaceView, link: str, message_id: str, *, with_details: bool
) -> JsonObject:
    """The buttons come only with the whole of the arguments."""
    headline = _headline(surface)
    blocks = [_markup(headline), _literal("rich_text_section", _facts(surface, view))]
    invitation = "Open it in the Portal"
    if with_details and surface.is_pending and is_decidable(surface):
        arguments, context = _arguments(surface), _context(surface, view)
        # Slack counts UTF-16 code units.
        if len((arguments + context).encode("utf-16-le")) // 2 <= MAX_DETAIL_CHARACTERS:
            blocks += [
                _literal("rich_text_preformatted", arguments),
                _literal("rich_text_section", context),
                _buttons(button_value(message_id, surface)),
            ]
        else:
            invitation = "It is too long to show here. Read and answer it in the Portal"
    return {"text": headline, "blocks": [*blocks, _markup(_link(link, invitation))]}


def reminder(link: str) -> JsonObject:
    return {"text": f"This still waits for an answer. {_link(link, 'Open it in the Portal')}"}


def plain(text: str) -> JsonObject:
    """An update keeps a message's blocks unless it brings others."""
    return {"text": escape(text, quote=False), "blocks": [_literal("rich_text_section", text)]}


def _headline(surface: Surface) -> str:
    subject = subject_of(surface.kind)
    if surface.is_pending:
        return f"{subject} waits for an answer."
    if surface.choice is Choice.EDITED:
        return f"{subject} is replaced, because the arguments were edited."
    return f"{subject} is settled: {surface.choice or surface.status}."


def _facts(surface: Surface, view: SurfaceView) -> str:
    """Names and states only: a title, a rule's reason or a vote's may quote the arguments."""
    through = "" if surface.user_id == surface.owner_id else f", through {surface.owner_id}"
    facts = {
        "Tool": surface.card.tool_name if surface.card else "",
        "Agents": " → ".join(surface.chain),
        "Requested by": surface.user_id + through,
        "Votes": ", ".join(f"{vote.user_id} {vote.decision}" for vote in view.votes if vote.counts),
    }
    if surface.is_pending:
        facts["Needs"] = " and ".join(map(cards.describe, surface.requirements))
        facts["Expires"] = f"{surface.expires_at:%Y-%m-%d %H:%M} UTC"
    return "\n".join(f"{label}: {_short(one_line(text))}" for label, text in facts.items() if text)


def _short(text: str) -> str:
    return text if len(text) <= _MAX_FACT_CHARACTERS else f"{text[:_MAX_FACT_CHARACTERS]}…"


def _arguments(surface: Surface) -> str:
    assert surface.card
    return visible(json.dumps(surface.card.arguments, ensure_ascii=False, indent=2))


def _context(surface: Surface, view: SurfaceView) -> str:
    gone = "The client that made this call has gone away. Your answer still takes effect."
    original = view.original_arguments
    lines = [
        *([] if original is None else [f"Before the edit: {compact(original)}"]),
        *([gone] if view.client_gone_at else []),
        *(f"Note: {note.text}" for note in view.notes),
        *(f"Why: {reason.message}" for reason in view.reasons),
        cards.title(surface),
    ]
    return "\n".join(map(one_line, lines))


def _link(url: str, label: str) -> str:
    return f"<{escape(url, quote=False)}|{label}>"


def _markup(text: str) -> JsonObject:
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}


def _literal(style: str, text: str) -> JsonObject:
    element = {"type": style, "elements": [{"type": "text", "text": text}]}
    return {"type": "rich_text", "elements": [element]}


def _buttons(value: str) -> JsonObject:
    buttons = [
        {
            "type": "button",
            "action_id": action,
            "text": {"type": "plain_text", "text": action.capitalize()},
            "style": style,
            "value": value,
        }
        for action, style in ((APPROVE, "primary"), (REJECT, "danger"))
    ]
    return {"type": "actions", "elements": buttons}
