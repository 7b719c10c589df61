"""Builds webhook payloads. They hold ids and states, never arguments, prompts or results."""

from datetime import datetime
from enum import StrEnum

from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces.tables import Kind, Surface, SurfaceStatus
from orchestrator.infra.audit.tables import AuditEvent
from orchestrator.infra.audit.trail import EventType
from orchestrator.infra.db.database import Tx

TEST = "webhook.test"
CHANNEL_TEST = "channel.test"
CHANNEL_MESSAGES = "channel.messages"
TASK_PUSH = "task.push"


class Occasion(StrEnum):
    SURFACE_OPENED = "surface.opened"
    SURFACE_ESCALATED = "surface.escalated"
    SURFACE_SETTLED = "surface.settled"
    RUN_FINISHED = "run.finished"


WEBHOOK_EVENTS: dict[str, Occasion] = {
    EventType.SURFACE_EMIT: Occasion.SURFACE_OPENED,
    EventType.SURFACE_ESCALATE: Occasion.SURFACE_ESCALATED,
    EventType.SURFACE_RESOLVE: Occasion.SURFACE_SETTLED,
    EventType.SURFACE_EXPIRE: Occasion.SURFACE_SETTLED,
    EventType.SURFACE_CANCEL: Occasion.SURFACE_SETTLED,
    EventType.RUN_FINISH: Occasion.RUN_FINISHED,
}


_SUBJECTS = {
    Kind.TOOL_APPROVAL: "A tool call's approval",
    Kind.REVIEW: "A guardrail's review",
    Kind.CONNECT: "A request to connect to an MCP server",
    Kind.OUTCOME_UNKNOWN: "A write of unknown outcome",
}


class Notice(Model):
    """The payload, as Standard Webhooks shapes it."""

    type: str
    timestamp: datetime
    data: JsonObject


async def notice_of(tx: Tx, event: AuditEvent, public_url: str) -> tuple[str, Notice] | None:
    """Returns a deduplication key and the notice. Events about the same fact share a key."""
    occasion = WEBHOOK_EVENTS[event.type]
    if occasion is Occasion.RUN_FINISHED:
        if (run := await tx.get(Run, event.run_id)) is None or run.rehearsal:
            return None
        return event.id, Notice(type=occasion, timestamp=event.at, data=_run_data(run, public_url))

    surface = await tx.get(Surface, event.data.get("surfaceId"))
    if surface is None or not is_for_people(surface):
        return None
    data = _surface_data(surface, public_url)
    if occasion is not Occasion.SURFACE_SETTLED:
        return event.id, Notice(type=occasion, timestamp=event.at, data=data)
    # Every vote has an event, so only the surface shows whether the votes have settled it.
    if surface.settled_at is None:
        return None
    data |= {"status": surface.status, "decision": surface.choice}
    return surface.id, Notice(type=occasion, timestamp=surface.settled_at, data=data)


def is_for_people(surface: Surface) -> bool:
    """A client answers its own tools, and an evaluation's surfaces have no audience."""
    return surface.kind is not Kind.CLIENT_TOOL and bool(surface.audience)


def subject_of(kind: Kind) -> str:
    return _SUBJECTS.get(kind, "A question")


def surface_link(surface: Surface, public_url: str) -> str:
    return f"{public_url}/surfaces/{surface.id}"


def _run_data(run: Run, public_url: str) -> JsonObject:
    return {
        "tenantId": run.tenant_id,
        "runId": run.id,
        "rootRunId": run.root_run_id,
        "agentId": run.agent_id,
        "chain": run.chain,
        "requestedBy": run.user_id,
        "status": run.status,
        "errorCode": run.error.code if run.error else None,
        "link": f"{public_url}/runs/{run.id}",
    }


def _surface_data(surface: Surface, public_url: str) -> JsonObject:
    """Describes the surface as it was while pending."""
    return {
        "tenantId": surface.tenant_id,
        "surfaceId": surface.id,
        "runId": surface.run_id,
        "rootRunId": surface.root_run_id,
        "kind": surface.kind,
        "tool": surface.card.tool_name if surface.card else None,
        "chain": surface.chain,
        "requestedBy": surface.user_id,
        "expiresAt": surface.expires_at.isoformat(),
        "status": SurfaceStatus.PENDING,
        "link": surface_link(surface, public_url),
    }
