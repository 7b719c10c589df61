"""Builds a segment from the messages, artifacts and final status of an A2A task."""

from typing import Literal

from orchestrator.domain.json import Json, compact, digest, parse
from orchestrator.domain.segments import AgentFault, Question, Segment, Usage
from orchestrator.engine.delegation.tables import Pause
from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.turns.drivers.a2a import faults, wire
from orchestrator.engine.turns.drivers.a2a.text import TaskText
from orchestrator.engine.turns.drivers.a2a.transport import LIMITS
from orchestrator.engine.turns.drivers.agui.limits import Allowance
from orchestrator.engine.turns.drivers.metadata import GOVERNANCE, parse_usage
from orchestrator.infra.db.tables import new_id


class _Governance(wire.Shape):
    state: str | None = None
    usage: Json = None
    continuation: str | None = None
    awaiting: Literal["tool_calls"] | None = None


def digest_of(status: wire.Status) -> str:
    return digest([status.state, status.message and status.message.model_dump(), status.timestamp])


def outcome(status: wire.Status, text: TaskText, state: Json) -> tuple[Segment, Pause | None]:
    """Returns the segment, and the pause to store if there is one. Raises AgentFault on failure."""
    message = status.message or wire.Message()
    given = (message.metadata or {}).get(GOVERNANCE) or {}
    governance = wire.read(_Governance, given, f"its {GOVERNANCE}")
    used = _usage(governance.usage)
    if status.state in faults.ENDINGS:
        code, cause = faults.ENDINGS[status.state]
        raise AgentFault(code, f"{cause} It said: {message.text}" if message.text else cause, used)
    kept = Allowance(LIMITS.state_bytes, "bytes of state and continuation")
    kept.spend_on((governance.state or "") + (governance.continuation or ""))
    try:
        state = state if governance.state is None else parse(governance.state)
    except ValueError as error:
        raise faults.malformed(f"its state is not usable JSON ({error})") from None
    if status.state == "COMPLETED":
        return Segment(text.close(message.text, whole_task=True), state, usage=used), None
    segment = Segment(
        text.close(message.text, whole_task=False),
        state,
        questions=[] if governance.awaiting else [_question(message, used)],
        usage=used,
        awaits_own_calls=bool(governance.awaiting),
    )
    return segment, Pause(
        status_digest=digest_of(status),
        continuation=governance.continuation,
        artifacts=text.artifacts,
    )


def _question(message: wire.Message, used: list[Usage]) -> Question:
    prompt = message.text or "The agent needs your answer to go on."
    own = [envelope for part in message.parts if part.is_a2ui for envelope in part.envelopes]
    try:
        # Envelopes without a button are never shown, so they are not validated.
        drawn = a2ui.normalise(own) if '"action":' in compact(own) else []
        if pressable := a2ui.ids_with_buttons(drawn):
            return Question(prompt=prompt, envelopes=drawn, needs_surface_id=len(pressable) > 1)
        envelopes = a2ui.text_input(new_id(), prompt)
    except ValueError as error:
        cause = f"The agent's question cannot be shown: {error}"
        raise AgentFault("agent_error", cause, used) from None
    return Question(prompt=prompt, envelopes=envelopes, reply_to={"askedInText": True})


def _usage(entries: Json) -> list[Usage]:
    """Reads token usage. Protobuf turns every number into a float, so counts are converted back."""
    whole = [
        {name: int(value) if isinstance(value, float) else value for name, value in entry.items()}
        for entry in (entries if isinstance(entries, list) else [entries])
        if isinstance(entry, dict)
    ]
    return parse_usage(whole)
