"""An agent holds the rights that its manifest calls for, and no others."""

import json

from tests.support.manifests import flow, llm, load, mcp
from tests.support.model_server import calls


def grants(admin):
    return {grant["id"] for grant in admin.items("/api/grants")}


def test_a_tool_that_is_removed_takes_its_grant_from_the_agent_and_its_callers(admin, models):
    model = models.add("Hi")
    keeper = llm(model, "keeper", tools=[mcp("pay"), {"kind": "agent", "agent": "helper"}])
    load(admin, llm(model, "helper", tools=[mcp("pay", "echo")]), keeper)
    load(admin, flow("sequential", {"ref": "helper"}))
    admin.tool("lookup")
    admin.grant("lookup", "helper")

    answer = load(admin, llm(model, "helper", tools=[mcp("echo")]))

    kept = {"helper.echo", "helper.lookup", "agent.echo", "keeper.echo", "keeper.pay"}
    assert grants(admin) == kept
    deleted = {change["id"] for change in answer["changes"] if change["action"] == "deleted"}
    assert deleted == {"helper.pay", "agent.pay"}


def test_a_patch_takes_away_a_delegate_its_grants_and_a_skill(admin, models):
    model = models.add("Hi")
    admin.post("/api/skills", {"name": "tact", "instructions": "Be kind"})
    using = llm(model, tools=[{"kind": "agent", "agent": "helper"}], skills=["tact"])
    load(admin, llm(model, "helper", tools=[mcp("pay")]), using)

    admin.patch("/api/agents/agent", {"manifest": llm(model)})

    assert grants(admin) == {"helper.pay"}
    assert admin.items("/api/delegates") == admin.items("/api/skill-assignments") == []


def test_a_release_takes_a_grant_away_and_a_rollback_restores_its_conditions(admin, models):
    model = models.add("Hi")
    load(admin, llm(model, tools=[mcp("pay")]))
    admin.patch("/api/grants/agent.pay", {"conditions": {"requireApproval": True}})
    body = {"manifest": {"manifest": json.dumps(llm(model))}}

    assert admin.post("/api/agents/agent/releases", body, wait=60)["status"] == "promoted"
    assert grants(admin) == set()

    admin.post("/api/agents/agent/rollback", {})
    assert admin.get("/api/grants/agent.pay")["conditions"]["requireApproval"] is True


def test_of_a_whole_server_only_what_reads_runs_unasked(admin, user, models, tools, mark):
    model = models.add(calls("lookup", {"id": mark}), calls("pay", {"amount": 1, "to": mark}))
    load(admin, llm(model, tools=[{"kind": "mcp", "server": "tools"}]))

    (surface,) = user.pending(user.run())

    assert surface["toolCall"]["name"] == "pay"
    assert (len(tools.calls(id=mark)), tools.calls(to=mark)) == (1, [])


def test_no_tool_is_taken_to_be_safe_to_repeat(admin, models, api):
    get = {"kind": "http", "name": "get", "url": api.url}
    callback = {"kind": "callback", "name": "back", "url": api.url, "secret": "K", "maxRetries": 2}
    load(admin, llm(models.add("Hi"), tools=[get, callback | {"inputSchema": {"q": "string"}}]))

    registered = admin.items("/api/tools")

    assert [(t.get("category"), t["idempotent"]) for t in registered] == [(None, False)] * 2


def test_max_retries_bounds_how_often_an_idempotent_callback_is_sent(admin, user, api):
    admin.post("/api/credentials", {"key": "K", "value": "the-signing-key"})
    entry = {"kind": "callback", "name": "back", "url": f"{api.url}/?status=503", "secret": "K"}
    entry |= {"inputSchema": {"type": "object"}, "idempotent": True, "maxRetries": 1}
    load(admin, {"id": "agent", "kind": "tool", "tool": entry})

    user.run()

    assert len(api.seen) == 2
