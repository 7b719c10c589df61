"""Changing configuration safely: versions, nested fields, masks, and what names an object."""

import pytest

MASK = "********"
GRANT = "/api/grants/agent.pay"
LIMIT = {"calls": 10, "perSeconds": 60}


@pytest.fixture
def grant(admin):
    admin.post("/api/agents", {"name": "agent"})
    admin.tool("pay")
    return admin.grant("pay", rateLimit=LIMIT)


def test_a_change_to_an_outdated_version_is_refused(admin, grant):
    read = {"If-Match": admin.send("GET", GRANT).headers["ETag"]}
    assert read["If-Match"] == f'"{grant["updatedAt"]}"'
    first = admin.send("PATCH", GRANT, {"conditions": {"requireApproval": True}}, headers=read)

    assert admin.patch(GRANT, {"conditions": {}}, headers=read, expect=412)["code"] == "changed"
    admin.delete(GRANT, headers=read, expect=412)
    assert admin.get(GRANT)["conditions"]["requireApproval"] is True

    for current in (f'"other", W/{first.headers["ETag"]}', "*"):
        admin.patch(GRANT, {"permissions": ["read"]}, headers={"If-Match": current})


def test_a_dotted_name_changes_one_nested_field(admin, grant):
    admin.patch(GRANT, {"conditions.requireApproval": True})
    conditions = admin.patch(GRANT, {"conditions.rateLimit.calls": 5})["conditions"]
    assert conditions["requireApproval"] is True
    assert conditions["rateLimit"].items() >= (LIMIT | {"calls": 5}).items()
    assert not admin.patch(GRANT, {"conditions.rateLimit": None})["conditions"].get("rateLimit")

    for wrong in (
        {"conditions.requireAproval": None},
        {"conditions.rateLimit.calls": 1},
        {"conditions.requireApproval": False, "conditions": {}},
        {"permissions.0": "read"},
    ):
        admin.patch(GRANT, wrong, expect=422)
    assert admin.get(GRANT)["conditions"]["requireApproval"] is True


def test_a_developers_requests_add_up_until_they_are_approved(admin):
    developer = admin.user("dev", "developer")
    developer.post("/api/agents", {"name": "agent"})
    admin.tool("pay")
    developer.grant("pay", permissions=["read"], requireApproval=True, rateLimit=LIMIT)
    admin.post(f"{GRANT}/approve")

    developer.patch(GRANT, {"conditions.requireApproval": False})
    developer.patch(GRANT, {"permissions": ["read", "execute"]})
    waiting = developer.patch(GRANT, {"conditions.rateLimit.calls": 20})
    assert (waiting["permissions"], waiting["conditions"]["requireApproval"]) == (["read"], True)

    approved = admin.post(f"{GRANT}/approve")
    assert sorted(approved["permissions"]) == ["execute", "read"]
    assert approved["conditions"]["requireApproval"] is False
    assert approved["conditions"]["rateLimit"]["calls"] == 20


def test_a_secret_with_the_mask_in_it_is_refused(admin):
    admin.post("/api/credentials", {"key": "KEY", "value": "sk-the-first-secret-1234"})
    admin.post("/api/agents", {"name": "agent", "headers": {"X-Key": "first"}})
    for path, body, place in (
        ("/api/credentials/KEY", {"value": f"{MASK}second"}, ["value"]),
        ("/api/credentials/KEY", {"value": f"second{MASK}"}, ["value"]),
        ("/api/agents/agent", {"headers": {"X-Key": f"{MASK}second"}}, ["headers", "X-Key"]),
        ("/api/agents/agent", {"headers.X-Key": "second"}, ["headers"]),
    ):
        assert admin.patch(path, body, expect=422)["place"] == place
    admin.post("/api/credentials", {"key": "COPY", "value": MASK}, expect=422)

    admin.patch("/api/credentials/KEY", {"value": MASK})
    kept = admin.get("/api/credentials/resolve-preview", credentialKey="KEY")
    assert kept["masked"] == "sk-...1234"


def test_no_kinds_is_the_default_for_any_detector(admin):
    for detector in ("secrets", "personal-data"):
        body = {"name": detector, "detector": detector, "kinds": []}
        assert admin.post("/api/guardrails", body).get("kinds") is None


def test_what_names_an_object_is_listed(admin):
    developer = admin.user("dev", "developer")
    developer.post("/api/agents", {"id": "a1", "name": "agent"})
    admin.post("/api/agents", {"name": "a10"})
    admin.tool("pay")
    later = {"afterSeconds": 60, "approvers": {"users": ["dev"]}}
    finance = {"name": "finance", "approvers": {"groups": ["finance"]}, "escalation": [later]}
    admin.post("/api/approval-policies", finance)
    admin.grant("pay", approvalPolicy="finance")
    admin.policy('@approval("finance") forbid (principal == Agent::"a1", action, resource);')
    admin.post("/api/guardrails", {"name": "keys", "detector": "secrets", "agents": ["agent"]})
    admin.post("/api/guardrails", {"name": "other", "detector": "secrets", "agents": ["a10"]})

    def uses(path, person=admin):
        found = person.get(f"/api/{path}/uses")
        return [(u["noun"], u["name"], u["deletedWithIt"]) for u in found["items"]], found["others"]

    rule, granted = ("policy", "rule", False), ("grant", "a1.pay", True)
    assert uses("agents/a1") == ([rule, ("guardrail", "keys", False), granted], 0)
    assert uses("agents/a1", developer) == ([granted], 2)
    developer.get("/api/agents/a10/uses", expect=403)
    assert uses("approval-policies/finance") == ([("grant", "a1.pay", False), rule], 0)
    assert uses("users/dev") == ([("approval policy", "finance", False)], 0)
    assert uses("mcp-servers/tools") == ([("tool", "pay", False)], 0)


def test_memory_is_found_and_erased_by_its_agents_name(admin):
    admin.post("/api/agents", {"id": "a1", "name": "support"})
    entry = {"content": "Refunds go to finance", "scope": "agent", "agentId": "a1"}
    admin.post("/api/memory/import", {"entries": [entry]})
    assert len(admin.items("/api/memory", agentId="support")) == 1
    admin.post("/api/memory/erase", {"agentId": "support"})
    assert admin.items("/api/memory") == []
