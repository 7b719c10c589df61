"""Puts the stored answer to a question into words, for the card that asked it."""

from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.surfaces.tables import Choice, Kind, Surface


def answer_in_words(surface: Surface, *, is_answerer: bool) -> str | None:
    """Masks secret fields. An answer that was erased, or withheld by a guardrail, gives None."""
    if not (surface.question and surface.response and surface.choice is Choice.ANSWERED):
        return None
    if surface.kind is Kind.AGENT:
        context = surface.response.get("action", {}).get("context", {})
    elif is_answerer:  # An answer to a tool is in no transcript, so nobody else reads it.
        context = {"fields": surface.response.get("content")}
    else:
        return None
    return a2ui.describe_answer(surface.question.envelopes, context)
