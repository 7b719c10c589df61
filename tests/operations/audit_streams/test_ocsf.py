"""The mapping to OCSF. The numbers and captions are those of its version 1.8.0."""

from datetime import UTC, datetime
from typing import get_args

import pytest

from orchestrator.domain.guardrails import Action
from orchestrator.infra.audit.tables import AuditEvent, AuditLink
from orchestrator.infra.audit.trail import EventType
from orchestrator.operations.audit_streams.ocsf import ocsf_event

AT = datetime(2026, 3, 2, 9, 14, 6, 512_999, UTC)
REQUIRED = {6003: ("actor", "api", "src_endpoint"), 3004: ("entity",)}


def mapped(type, actor="alice", **data):
    event = AuditEvent(id="e", tenant_id="t", type=type, actor=actor, at=AT, data=data)
    return ocsf_event(AuditLink(position=1, hash="h", sealed_at=AT), event)


@pytest.mark.parametrize("type", [*EventType, "added:later"])
def test_every_type_has_what_its_class_requires_even_without_data(type):
    event = mapped(type)

    assert all(event[name] for name in REQUIRED[event["class_uid"]])
    assert divmod(event["type_uid"], 100) == (event["class_uid"], event["activity_id"])
    assert event["time"] == 1_772_442_846_512


def test_each_action_of_a_guardrail_has_a_disposition():
    found = {it: mapped("tool:guardrail", action=it)["disposition_id"] for it in get_args(Action)}

    assert found == {"block": 2, "redact": 11, "ask": 14, "log": 15}


@pytest.mark.parametrize(
    ("type", "data", "expected"),
    [
        ("tool:decision", {"verdict": "ask"}, {"disposition_id": 14, "severity_id": 1}),
        ("surface:resolve", {"decision": "approved"}, {"disposition_id": 8, "action_id": 1}),
        ("surface:resolve", {"decision": "rejected"}, {"disposition_id": 25, "action_id": 2}),
        ("tool:result", {"error": "tool_error"}, {"status_id": 2, "severity_id": 2}),
        ("tool:result", {"error": "outcome_unknown"}, {"status_id": 0, "severity_id": 3}),
        ("run:finish", {"status": "cancelled"}, {"status_id": 99, "status": "Cancelled"}),
        ("config:change", {"action": "deleted"}, {"type_uid": 300404}),
        ("config:erase", {"userId": "bob"}, {"entity": {"type": "users", "uid": "bob"}}),
    ],
)
def test_outcomes(type, data, expected):
    assert mapped(type, **data).items() >= expected.items()


def test_sentences_and_bodies_stay_behind():
    spec = {"name": "bob", "roles": ["admin"], "email": "text", "instructions": "text"}
    log_only = {"verdict": "deny", "reason": "text"}

    event = mapped("config:change", spec=spec, logOnly=log_only, reason="text", cause="text")

    assert "text" not in str(event)
    assert event["unmapped"]["spec"] == {"name": "bob", "roles": ["admin"]}
    assert event["unmapped"]["logOnly"] == {"verdict": "deny"}
