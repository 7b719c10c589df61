"""Renders the title and the A2UI card that a person reads before deciding about a call."""

from collections.abc import Collection, Sequence
from datetime import datetime

from orchestrator.domain.approvals import Requirement
from orchestrator.domain.facts import Note
from orchestrator.domain.json import JsonObject, compact
from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.surfaces.a2ui.escaping import one_line
from orchestrator.engine.surfaces.tables import Kind, Surface, Vote
from orchestrator.registry.tools.tables import APPROVE_RELEASE, APPROVE_STEP

_CHOICES: dict[Kind, list[tuple[str, JsonObject]]] = {
    Kind.TOOL_APPROVAL: [("Approve", {"confirmed": True}), ("Reject", {"confirmed": False})],
    Kind.REVIEW: [("Approve", {"confirmed": True}), ("Reject", {"confirmed": False})],
    Kind.CLIENT_TOOL: [],
    Kind.CONNECT: [("Decline", {"confirmed": False})],
    Kind.OUTCOME_UNKNOWN: [
        ("It succeeded", {"selected": ["succeeded"]}),
        ("It failed", {"selected": ["failed"]}),
        ("Try again", {"selected": ["retry"]}),
    ],
}


def title(surface: Surface) -> str:
    if surface.question:
        return surface.question.prompt
    assert surface.card
    if surface.kind is Kind.OUTCOME_UNKNOWN:
        return f"Did {surface.card.name} take effect?"
    if needed := surface.consent_needed:
        whose = "your account" if needed.per == "user" else "an account for everybody"
        return f"Connect {whose} at {needed.server}"
    if surface.kind is Kind.REVIEW:
        return "May this pass the guardrail?"
    if surface.kind is Kind.CLIENT_TOOL:
        return f"Waiting for the client to run {surface.card.name}"
    if any(str(reason.rule) == "tool_change" for reason in surface.card.reasons):
        return f"Accept the changed definition of {surface.card.arguments.get('tool')}?"
    if surface.card.name == APPROVE_RELEASE:
        return f"Release a new version of {surface.chain[-1]}?"
    if surface.card.name == APPROVE_STEP:
        return f"Allow {surface.chain[-1]} to go on?"
    return f"Allow {surface.chain[-1]} to call {surface.card.name}?"


def envelopes(
    surface: Surface,
    votes: Sequence[Vote],
    lapsed: Collection[Vote],
    client_gone_at: datetime | None,
    notes: Sequence[Note],
) -> list[JsonObject]:
    if surface.question:
        return surface.question.envelopes
    assert surface.card
    needed, original = surface.consent_needed, surface.card.original_arguments
    through = "" if surface.user_id == surface.owner_id else f", through {surface.owner_id}"
    facts = [
        *([("Client gone", _client_gone(client_gone_at))] if client_gone_at else []),
        ("Asked by", surface.user_id + through),
        ("Agents", " → ".join(surface.chain)),
        ("Content", "Reviewers can read it in the Portal's inbox.")
        if surface.kind is Kind.REVIEW
        else ("Arguments", compact(surface.card.arguments)),
        *([] if original is None else [("Before the edit", compact(original))]),
        # A note may quote an outsider, who must not be able to start a line of the card.
        *(("Note", one_line(note.text)) for note in notes),
        *(("Why", reason.message) for reason in surface.card.reasons),
        *([("Why", needed.explanation), ("Connect at", needed.url)] if needed else []),
        *(("Needs", describe(requirement)) for requirement in surface.requirements),
        *((f"Vote of {vote.user_id}", _vote(vote, vote in lapsed)) for vote in votes),
        ("Expires", f"{surface.expires_at:%Y-%m-%d %H:%M:%S} UTC")
        if surface.is_pending
        else ("Settled", surface.choice or surface.status),
    ]
    choices = _CHOICES[surface.kind] if surface.is_pending else []
    if choices and surface.can_stand:
        choices = [*choices, ("Approve for this session", {"confirmed": True, "standing": True})]
    return a2ui.card(
        surface.id, title=title(surface), facts=facts, choices=choices, ask_reason=bool(choices)
    )


def _vote(vote: Vote, has_lapsed: bool) -> str:
    choice = f"{vote.choice} (does not count: not an approver any more)"
    return ": ".join(filter(None, [choice if has_lapsed else vote.choice, vote.reason]))


def _client_gone(last_seen: datetime) -> str:
    return (
        f"The client that made this call has gone away (last seen {last_seen:%Y-%m-%d %H:%M:%S} "
        "UTC). It may have been cancelled there. Your answer still takes effect."
    )


def describe(requirement: Requirement) -> str:
    if requirement.policy is None:
        other = " other than the requester" if requirement.exclude_requester else ""
        admins = [f"an administrator{other}"] if requirement.admins else []
        return " or ".join([*requirement.approvers.users, *admins])
    people = "1 approver" if requirement.quorum == 1 else f"{requirement.quorum} approvers"
    return f"{people} under the policy {requirement.policy}"
