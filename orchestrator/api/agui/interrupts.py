"""Translates surfaces into AG-UI interrupts, and `resume` payloads into surface answers."""

from pydantic import ConfigDict, StrictBool

from orchestrator.api.agui.threads import PendingSurface
from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.model import Model, parse_model
from orchestrator.engine.surfaces import cards
from orchestrator.engine.surfaces.tables import Kind, Surface
from orchestrator.engine.surfaces.views import SurfaceView

REFUSALS: dict[Kind, JsonObject] = {
    Kind.TOOL_APPROVAL: {"confirmed": False},
    Kind.REVIEW: {"confirmed": False},
    Kind.CONNECT: {"confirmed": False},
    Kind.ELICITATION: {"action": "cancel"},
}
"""The answer that a `cancelled` resume submits, for the kinds of surface that can be rejected."""


class _Approval(Model):
    model_config = ConfigDict(extra="ignore")

    approved: StrictBool
    edited_args: JsonObject | None = None
    reason: str | None = None
    standing: StrictBool = False


def interrupt(
    pending: PendingSurface, view: SurfaceView, subagent_run_id: str | None
) -> JsonObject:
    surface = pending.surface
    reason = "input_required"
    if surface.kind is Kind.TOOL_APPROVAL:
        reason = "tool_call" if pending.tool_call_id else "confirmation"
    fields = {
        "id": surface.id,
        "reason": reason,
        "message": _message(view),
        "toolCallId": pending.tool_call_id,
        "subagentRunId": subagent_run_id,
        "responseSchema": _schema(surface),
        "expiresAt": surface.expires_at.isoformat(),
        "metadata": {"surface": view.model_dump(mode="json", by_alias=True, exclude={"envelopes"})},
    }
    return {name: value for name, value in fields.items() if value is not None}


def context_of(surface: Surface, payload: Json) -> JsonObject:
    if surface.kind in (Kind.TOOL_APPROVAL, Kind.REVIEW):
        if not isinstance(payload, dict):
            raise Invalid('Answer with an object, such as {"approved": true}.')
        approval = parse_model(_Approval, payload).dump()
        return {"confirmed": approval.pop("approved"), **approval}
    if surface.kind is Kind.OUTCOME_UNKNOWN:
        match payload:
            case {"outcome": "succeeded" | "failed" | "retry" as outcome}:
                return {"selected": [outcome], "reason": payload.get("reason")}
        raise Invalid("Answer with `outcome`: succeeded, failed or retry.")
    if not isinstance(payload, dict):
        return {"confirmed" if isinstance(payload, bool) else "value": payload}
    if surface.question and surface.question.response_schema:
        return {"fields": payload}
    return {"confirmed": payload["approved"], **payload} if "approved" in payload else payload


def _message(view: SurfaceView) -> str:
    if not any(requirement.policy for requirement in view.requirements):
        return view.message
    needs = " and ".join(map(cards.describe, view.requirements))
    votes = ", ".join(f"{vote.user_id} ({vote.decision})" for vote in view.votes)
    return f"{view.title} It needs {needs}." + (f" Counted so far: {votes}." if votes else "")


def _schema(surface: Surface) -> JsonObject | None:
    if surface.question:
        return surface.question.response_schema
    if surface.kind is Kind.CONNECT:
        return None
    properties: JsonObject = {"approved": {"type": "boolean"}}
    if surface.kind is Kind.OUTCOME_UNKNOWN:
        properties = {"outcome": {"type": "string", "enum": ["succeeded", "failed", "retry"]}}
    required = list(properties)
    properties["reason"] = {"type": "string"}
    if surface.can_edit:
        properties["editedArgs"] = {"type": "object"}
    if surface.can_stand:
        properties["standing"] = {"type": "boolean"}
    return {"type": "object", "properties": properties, "required": required}
