"""Turns a sealed audit event into an event of the Open Cybersecurity Schema Framework."""

from datetime import datetime
from typing import NamedTuple

from orchestrator.domain.json import JsonObject
from orchestrator.domain.principals import SYSTEM
from orchestrator.infra.audit.tables import AuditEvent, AuditLink
from orchestrator.infra.audit.trail import EventType
from orchestrator.operations.audit_streams.sent_fields import sent_fields

VERSION = "1.8.0"
PRODUCT = "Agentic Orchestrator"
SERVICE = "orchestrator"


class Named(NamedTuple):
    """A value of one of OCSF's enumerations, with its caption."""

    id: int
    name: str

    def under(self, attribute: str) -> JsonObject:
        return {f"{attribute}_id": self.id, attribute: self.name}


_API_ACTIVITY = Named(6, "Application Activity"), Named(6003, "API Activity")
_ENTITY_MANAGEMENT = Named(3, "Identity & Access Management"), Named(3004, "Entity Management")

_OTHER = 99
_CREATE, _UPDATE, _DELETE = Named(1, "Create"), Named(3, "Update"), Named(4, "Delete")
_ACTIVITIES: dict[str, Named] = {
    EventType.RUN_START: _CREATE,
    EventType.RUN_CONTROL: _UPDATE,
    EventType.RUN_ERASE: _DELETE,
    EventType.RUN_PUSH: _UPDATE,
    EventType.SURFACE_EMIT: _CREATE,
    EventType.DELEGATION_START: _CREATE,
    EventType.CONFIG_ERASE: _DELETE,
}
_CHANGES = {
    "created": _CREATE,
    "updated": _UPDATE,
    "approved": Named(10, "Activate"),
    "revoked": Named(11, "Deactivate"),
    "deleted": _DELETE,
    "erased": _DELETE,
}

_SUCCESS, _FAILURE = Named(1, "Success"), Named(2, "Failure")
_INFORMATIONAL, _LOW, _MEDIUM = Named(1, "Informational"), Named(2, "Low"), Named(3, "Medium")

_ALLOWED, _DENIED = Named(1, "Allowed"), Named(2, "Denied")
_BLOCKED = _DENIED, Named(2, "Blocked")
_HELD = Named(_OTHER, "Approval required"), Named(14, "Delayed")
_GUARDRAIL_ACTIONS = {
    "block": _BLOCKED,
    "ask": _HELD,
    "redact": (Named(4, "Modified"), Named(11, "Corrected")),
    "log": (Named(3, "Observed"), Named(15, "Detected")),
}
_VERDICTS = {"allow": (_ALLOWED, _ALLOWED), "deny": _BLOCKED, "ask": _HELD}
_VOTES = {
    "approved": (_ALLOWED, Named(8, "Approved")),
    "rejected": (_DENIED, Named(25, "Rejected")),
}
_CONTROLS: dict[str, tuple[str, dict[str, tuple[Named, Named]]]] = {
    EventType.TOOL_DECISION: ("verdict", _VERDICTS),
    EventType.TOOL_GUARDRAIL: ("action", _GUARDRAIL_ACTIONS),
    EventType.RUN_GUARDRAIL: ("action", _GUARDRAIL_ACTIONS),
    EventType.SURFACE_RESOLVE: ("decision", _VOTES),
}
"""For each type that decides something: the field that says what, and what its values mean."""


def ocsf_event(link: AuditLink, event: AuditEvent) -> JsonObject:
    """The result depends only on what was sealed, so an event that is sent twice is the same."""
    data = sent_fields(event.data)
    is_change = event.type.startswith("config:")
    category, kind = _ENTITY_MANAGEMENT if is_change else _API_ACTIVITY
    activity = _activity(event, data)
    control = _control(event, data)
    metadata = {
        "version": VERSION,
        "product": {"name": PRODUCT, "vendor_name": PRODUCT},
        "profiles": ["security_control"] if control else None,
        "log_name": "audit",
        "uid": event.id,
        "sequence": link.position,
        "event_code": event.type,
        "tenant_uid": event.tenant_id,
        "correlation_uid": event.root_run_id,
        "logged_time": _milliseconds(link.sealed_at),
    }
    own = {"actor": event.actor, "runId": event.run_id, "hash": link.hash}
    return {
        "time": _milliseconds(event.at),
        "category_uid": category.id,
        "category_name": category.name,
        "class_uid": kind.id,
        "class_name": kind.name,
        "activity_id": activity.id,
        "activity_name": activity.name,
        "type_uid": kind.id * 100 + activity.id,
        "message": _message(event, data),
        "actor": _actor(event, data),
        **(_entity(event, data) if is_change else _api_call(event, data)),
        **_outcome(data, control),
        **control,
        "metadata": _present(metadata),
        "unmapped": data | _present(own),
    }


def _activity(event: AuditEvent, data: JsonObject) -> Named:
    if event.type in (EventType.CONFIG_CHANGE, EventType.CONFIG_CONNECTION):
        action = data.get("action", event.type)
        return _CHANGES.get(action, Named(_OTHER, action))
    return _ACTIVITIES.get(event.type, Named(_OTHER, event.type))


def _message(event: AuditEvent, data: JsonObject) -> str:
    outcome = next(filter(None, map(data.get, ("verdict", "decision", "action", "status"))), None)
    words = (event.type, event.tool, data.get("resource"), data.get("id"), outcome)
    return " ".join(str(word) for word in words if word)


def _actor(event: AuditEvent, data: JsonObject) -> JsonObject:
    if event.actor == SYSTEM:
        return {"app_name": PRODUCT}
    if event.actor.startswith("agent:"):
        user = {"uid": data["userId"]} if data.get("userId") else None
        return _present({"app_uid": event.actor.removeprefix("agent:"), "user": user})
    return {"user": {"uid": event.actor}}


def _entity(event: AuditEvent, data: JsonObject) -> JsonObject:
    if event.type == EventType.CONFIG_CONNECTION:
        type, id = "connections", data.get("connectionId")
    elif event.type == EventType.CONFIG_ERASE:
        type, id = "users", data.get("userId") or data.get("ownerId")
    else:
        type, id = data.get("resource", event.type), data.get("id")
    name = data.get("spec", {}).get("name")
    return {"entity": _present({"type": type, "uid": id or type, "name": name})}


def _api_call(event: AuditEvent, data: JsonObject) -> JsonObject:
    ids = {
        "tool": event.tool,
        "agent": data.get("agentId"),
        "run": event.run_id,
        "surface": data.get("surfaceId"),
    }
    request = {"uid": data["callId"]} if data.get("callId") else None
    return {
        "api": _present({"operation": event.type, "request": request}),
        # OCSF requires a source. The trail records no network addresses.
        "src_endpoint": {"svc_name": SERVICE},
        "resources": [{"type": type, "uid": id} for type, id in ids.items() if id],
    }


def _control(event: AuditEvent, data: JsonObject) -> JsonObject:
    field, outcomes = _CONTROLS.get(event.type, ("", {}))
    if (found := outcomes.get(data.get(field, ""))) is None:
        return {}
    action, disposition = found
    rule = data.get("guardrail") or next(iter(data.get("policies", ())), None)
    policy = {"policy": {"name": rule}} if rule else {}
    return action.under("action") | disposition.under("disposition") | policy


def _outcome(data: JsonObject, control: JsonObject) -> JsonObject:
    error = data.get("error")
    if control.get("action_id") == _DENIED.id:
        status, severity = _FAILURE, _MEDIUM
    elif error == "outcome_unknown":
        status, severity = Named(0, "Unknown"), _MEDIUM
    elif error or "failed" in (data.get("status"), data.get("action")):
        status, severity = _FAILURE, _LOW
    elif data.get("status") == "cancelled":
        status, severity = Named(_OTHER, "Cancelled"), _INFORMATIONAL
    else:
        status, severity = _SUCCESS, _INFORMATIONAL
    return status.under("status") | severity.under("severity") | _present({"status_code": error})


def _present(fields: JsonObject) -> JsonObject:
    return {name: value for name, value in fields.items() if value is not None}


def _milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 10**6) // 1000
