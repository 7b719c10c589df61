"""Records audit events in the caller's transaction."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from orchestrator.domain.clock import now
from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.masking import masked
from orchestrator.infra.audit.hashing import salted_digest
from orchestrator.infra.audit.tables import AuditArguments, AuditEvent
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.tables import new_id


class EventType(StrEnum):
    RUN_START = "run:start"
    RUN_CONTROL = "run:control"
    RUN_GUARDRAIL = "run:guardrail"
    RUN_FINISH = "run:finish"
    RUN_ERASE = "run:erase"
    RUN_PUSH = "run:push"
    TOOL_DECISION = "tool:decision"
    TOOL_GUARDRAIL = "tool:guardrail"
    TOOL_RESULT = "tool:result"
    TOOL_LATE_RESULT = "tool:late_result"
    TOOL_DELAYED = "tool:delayed"
    TOOL_CIRCUIT = "tool:circuit"
    TOOL_CHANGED = "tool:changed"
    SURFACE_EMIT = "surface:emit"
    SURFACE_RESOLVE = "surface:resolve"
    SURFACE_ESCALATE = "surface:escalate"
    SURFACE_EXPIRE = "surface:expire"
    SURFACE_CANCEL = "surface:cancel"
    SURFACE_STANDING = "surface:standing"
    SURFACE_PREVIEW = "surface:preview"
    DELEGATION_START = "delegation:start"
    DELEGATION_FINISH = "delegation:finish"
    CONFIG_CHANGE = "config:change"
    CONFIG_CONNECTION = "config:connection"
    CONFIG_ERASE = "config:erase"
    CONFIG_ARTIFACT = "config:artifact"

    @property
    def dimension(self) -> int:
        return ("run", "tool", "surface", "delegation", "config").index(self.partition(":")[0])


@dataclass(frozen=True)
class Scope:
    tenant_id: str
    run_id: str | None = None
    root_run_id: str | None = None


@dataclass(frozen=True)
class Salted:
    """A value and its salt. Once both are erased, the value cannot be guessed from its digest."""

    salt: str
    value: Json

    @cached_property
    def digest(self) -> str:
        return salted_digest(self.salt, self.value)


def record(
    tx: Tx,
    scope: Scope,
    type: EventType,
    actor: str,
    data: JsonObject,
    *,
    tool: str | None = None,
    arguments: Salted | None = None,
    facts: JsonObject | None = None,
    is_first: bool = True,
) -> str:
    """Returns the event's id."""
    event_id = new_id()
    data = {key: value for key, value in data.items() if value is not None}
    if tool is not None:
        data["tool"] = tool
    if arguments is not None:
        data["argumentDigest"] = arguments.digest
        if facts is not None:
            data["factsDigest"] = salted_digest(arguments.salt, facts)
        tx.add(
            AuditArguments(
                event_id=event_id,
                is_first=is_first,
                salt=arguments.salt,
                arguments=arguments.value,
                facts=facts,
            )
        )
    tx.add(
        AuditEvent(
            id=event_id,
            tenant_id=scope.tenant_id,
            run_id=scope.run_id,
            root_run_id=scope.root_run_id,
            type=type,
            actor=actor,
            tool=tool,
            at=now(),
            data=data,
        )
    )
    return event_id


def record_change(tx: Tx, tenant_id: str, actor: str, data: JsonObject) -> str:
    event_id = record(tx, Scope(tenant_id), EventType.CONFIG_CHANGE, actor, masked(data))
    tx.notify(change_topic(tenant_id))
    return event_id


def change_topic(tenant_id: str) -> str:
    """Wakes those who follow the tenant's configuration, users and keys."""
    return f"changes:{tenant_id}"
