"""Registering a program's functions: who may, what is granted, and what is never overwritten."""

import pytest

from orchestrator.engine.provisioning.function_changes import describe, merge
from tests.support.stack import Caller


def schema(*required, **properties):
    shapes = {name: {"type": type} for name, type in properties.items()}
    return {"type": "object", "properties": shapes, "required": list(required)}


REFUND = {"name": "refund", "inputSchema": schema("order", order="string")}
WIDER = REFUND | {"inputSchema": schema("order", "cents", order="string", cents="integer")}
LOOK_UP = {"name": "look_up", "inputSchema": schema(), "category": "read-only"}


def register(who, *functions, agent="shop", expect=None, **fields):
    body = {"agent": agent, "functions": functions, **fields}
    return who.post("/api/functions", body, expect=expect)


def outcomes(registered):
    return [(f["action"], f["status"], f["requireApproval"]) for f in registered["functions"]]


def test_an_administrator_gets_the_agent_its_tools_their_grants_and_one_key(admin):
    unasked = REFUND | {"name": "note", "requireApproval": False}
    rehearsed = register(admin, REFUND, LOOK_UP, unasked, dryRun=True)
    assert rehearsed["agentKey"] is None
    assert admin.items("/api/agents") == []

    first = register(admin, REFUND, LOOK_UP, unasked)
    assert outcomes(first) == [("created", "active", asks) for asks in (True, False, False)]
    assert first["agentKey"]
    assert first["warnings"] == []
    assert {tool["runsIn"] for tool in admin.items("/api/tools")} == {"caller"}
    assert admin.get("/api/grants/shop.look_up")["permissions"] == ["execute", "read"]

    events = len(admin.audit())
    again = register(admin, REFUND, LOOK_UP, unasked)
    assert {f["action"] for f in again["functions"]} == {"unchanged"}
    assert (again["agentKey"], again["warnings"], len(admin.audit())) == (None, [], events)
    assert register(admin, REFUND, key="new")["agentKey"] not in (None, first["agentKey"])


def test_a_changed_signature_is_shown_and_leaves_what_a_person_set(admin):
    register(admin, REFUND)
    admin.patch("/api/tools/refund", {"riskLevel": "critical", "tags": ["money"]})
    conditions = {"requireApproval": True, "approvalPolicy": "finance"}
    admin.post("/api/approval-policies", {"name": "finance", "approvers": {"groups": ["finance"]}})
    admin.patch("/api/grants/shop.refund", {"conditions": conditions})

    changed = register(admin, WIDER | {"riskLevel": "low"})
    assert changed["functions"][0]["changes"] == ["argument cents is new, and required"]
    assert "`riskLevel` of 'refund'" in changed["warnings"][0]
    tool = admin.get("/api/tools/refund")
    assert (tool["riskLevel"], tool["tags"]) == ("critical", ["money"])
    assert tool["inputSchema"] == WIDER["inputSchema"]
    assert admin.get("/api/grants/shop.refund")["conditions"] == conditions


def test_an_approval_that_an_administrator_added_stays(admin):
    unasked = REFUND | {"requireApproval": False}
    register(admin, unasked)
    admin.patch("/api/grants/shop.refund", {"conditions": {"requireApproval": True}})
    again = register(admin, unasked)
    assert outcomes(again) == [("unchanged", "active", True)]
    assert "`requireApproval` of 'refund'" in again["warnings"][0]


def test_a_function_that_stops_being_read_only_waits_for_approval(admin):
    register(admin, LOOK_UP)
    assert outcomes(register(admin, LOOK_UP | {"category": None})) == [("updated", "active", True)]
    assert "category" not in admin.get("/api/tools/look_up")


def test_a_revoked_grant_is_not_restored(admin):
    register(admin, REFUND)
    admin.delete("/api/grants/shop.refund")
    assert "was revoked" in register(admin, REFUND)["warnings"][0]
    assert admin.items("/api/grants") == []


def test_a_developer_requests_and_an_administrator_approves_with_the_same_code(admin):
    developer = admin.user("dev", "developer")
    asked = register(developer, REFUND)
    assert outcomes(asked) == [("created", "requested", True)]
    assert asked["agentKey"] is None
    assert "orchestrator keys create shop --user dev" in asked["warnings"][0]
    assert "requested a different tool" in register(admin, WIDER, expect=409)["detail"]
    assert outcomes(register(admin, REFUND)) == [("approved", "active", True)]

    wider = WIDER | {"requireApproval": False}
    assert outcomes(register(developer, wider)) == [("updated", "requested", True)]
    assert outcomes(register(developer, wider)) == [("unchanged", "requested", True)]
    tool = admin.get("/api/tools/refund")
    assert tool["inputSchema"] == REFUND["inputSchema"]
    assert tool["requestedChange"] == {"inputSchema": WIDER["inputSchema"]}
    assert outcomes(register(admin, REFUND)) == [("unchanged", "requested", True)]
    assert outcomes(register(developer, REFUND)) == [("updated", "active", True)]
    register(developer, wider)
    assert outcomes(register(admin, wider)) == [("approved", "active", False)]


def test_another_owners_tool_and_agent_are_left_alone(admin):
    developer = admin.user("dev", "developer")
    register(admin, REFUND)
    register(developer, LOOK_UP, expect=403)
    register(admin.user("plain"), LOOK_UP, agent="other", expect=403)
    kept = register(admin.user("second", "admin"), WIDER)
    assert outcomes(kept) == [("kept", "active", True)]
    assert "inputSchema" in kept["warnings"][0]
    assert admin.get("/api/tools/refund")["inputSchema"] == REFUND["inputSchema"]


def test_two_programs_share_a_name_only_for_an_equal_function(admin):
    register(admin, REFUND, LOOK_UP)
    for other in (WIDER, LOOK_UP | {"category": None}):
        refused = register(admin, other, agent="till", expect=409)
        assert "for the agent 'shop'" in refused["detail"]
    assert [agent["id"] for agent in admin.items("/api/agents")] == ["shop"]
    assert outcomes(register(admin, REFUND, agent="till")) == [("shared", "active", True)]
    assert "also applies to till" in register(admin, WIDER)["warnings"][0]


def test_a_shared_function_cannot_start_writing_under_a_read_only_name(admin):
    register(admin, LOOK_UP)
    register(admin, LOOK_UP, agent="till")
    refused = register(admin, LOOK_UP | {"category": None}, agent="till", expect=409)
    assert "another `category`" in refused["detail"]


def test_a_name_with_a_dot_is_called_as_written_and_lends_nothing_to_a_look_alike(admin):
    key = register(admin, LOOK_UP | {"name": "crm.look_up"})["agentKey"]

    def ask(tool):
        headers = {"Idempotency-Key": tool}
        return Caller(admin.http, key).post("/api/calls", {"tool": tool}, headers=headers)

    assert ask("crm.look_up")["status"] == "run"
    assert ask("crm/look_up")["error"]["code"] == "unknown_tool"
    assert "crm.look_up" in register(admin, LOOK_UP | {"name": "crm/look_up"}, expect=409)["detail"]


def test_an_mcp_tools_name_is_refused(admin):
    before = admin.tool("refund")
    assert "an MCP tool" in register(admin, LOOK_UP, REFUND, expect=409)["detail"]
    assert [tool["mcpEndpoint"] for tool in admin.items("/api/tools")] == [before["mcpEndpoint"]]


def test_what_cannot_be_a_function_is_refused_by_name(admin):
    for functions, words in (
        ([REFUND, REFUND], "Two functions are named"),
        ([REFUND | {"name": "invoke_agent"}], "built in"),
        ([REFUND | {"inputSchema": {"type": "string"}}], "type: object"),
        ([REFUND | {"mcpEndpoint": "mcp://tools/refund"}], "mcpEndpoint"),
        ([REFUND | {"argumentKinds": {"nothing": "path"}}], "argumentKinds"),
    ):
        assert words in register(admin, *functions, expect=422)["detail"]


def test_a_tool_that_runs_in_the_caller_has_a_schema_and_no_endpoint(admin):
    tool = REFUND | {"runsIn": "caller"}
    for wrong in ({"inputSchema": None}, {"mcpEndpoint": "mcp://tools/refund"}):
        assert "runs in the caller" in admin.post("/api/tools", tool | wrong, expect=422)["detail"]
    admin.post("/api/apply", {"resources": {"tools": [tool]}})
    admin.policy('forbid (principal, action == Action::"refund", resource);')
    admin.post("/api/tools/refund/accept-schema", expect=422)
    assert outcomes(register(admin, REFUND)) == [("shared", "active", True)]


@pytest.mark.parametrize(
    ("earlier", "declared", "current", "overrides", "expected"),
    [
        (1, 2, 1, False, ({"field": 2}, [])),
        (1, None, 1, False, ({"field": None}, [])),
        (1, 1, 3, False, ({}, [])),
        (1, 1, 3, True, ({}, [])),
        (1, 2, 3, False, ({}, ["field"])),
        (1, 2, 3, True, ({"field": 2}, [])),
        (1, 2, 2, False, ({}, [])),
    ],
)
def test_merging(earlier, declared, current, overrides, expected):
    sides = ({"field": value} for value in (earlier, declared, current))
    assert merge(*sides, overrides=overrides) == expected


def test_a_signatures_changes_are_told_by_argument():
    before = {"inputSchema": schema("a", a="string", b="string")}
    after = {"inputSchema": schema(a="integer", c="string"), "category": "write"}
    assert describe(before, after) == [
        'argument a: {"type":"string"} -> {"type":"integer"}',
        "argument a becomes optional",
        "argument b is removed",
        "argument c is new, and optional",
        'category: none -> "write"',
    ]
