"""Erasing one user's content."""

from tests.cli.shell import Shell
from tests.engine.delegation.test_delegation import invoke
from tests.support.agents import call, echo_results, fail, say, state
from tests.support.mcp_callers import bearer, failure_of, mcp_client

# A new table goes in one of these. If it can hold what a user, agent or tool said, erase it in
# orchestrator/operations/retention, and let the first test below put its mark there.
SHOWN_TO_BE_ERASED = {
    *("turns", "run_client_tools"),
    *("sessions", "runs", "messages", "run_events", "calls", "surfaces", "votes"),
    *("audit_arguments", "memory_entries", "memory_summaries"),
}
ERASED_AND_UNREADABLE = {
    *("credentials", "outside_calls", "remote_sends", "standing_approvals", "mcp_sessions"),
    *("caller_calls", "caller_session_runs", "server_connections", "pending_consents"),
    *("schedules", "artifacts", "artifact_blocks"),
    "push_configs",
}
# Only some runs and calls have these. They are emptied with their run, or deleted with their call.
ERASED_WITH_THEIR_RUN_OR_CALL = {
    *("flow_runs", "release_runs", "run_idempotency_keys", "held_segments"),
    *("call_results", "call_guardrails", "call_elicitations", "call_edits"),
}
IDS_AND_COUNTS = {
    *("slack_messages", "slack_presses"),
    *("audit_events", "audit_chain", "audit_checkpoints", "audit_unsealed", "segment_attempts"),
    *("agui_threads", "agui_exchanges", "outbox", "webhook_deliveries", "charges", "daily_totals"),
    *("overview_hours", "overview_positions", "rate_charges", "circuits", "continuity"),
    *("evaluations", "releases", "containers", "outside_requests", "deleted_ids"),
    *("run_retention", "surface_previews", "workflow_generations", "leases", "total_entries"),
    *("resource_subscriptions", "planned_messages", "artifact_uses"),
}
CONFIGURATION = {
    *("alembic_version", "config_versions", "tenants", "users", "tokens", "agent_keys", "sign_ins"),
    *("agents", "agent_versions", "skills", "skill_versions", "skill_assignments", "mcp_servers"),
    *("tools", "grants", "delegates", "policies", "approval_policies", "stops", "webhooks"),
    *("prices", "budgets", "guardrails", "memory_settings", "identity_providers"),
    *("datasets", "evaluation_cases", "totals", "client_tokens", "allowed_clients"),
    "server_clients",
    *("slack_apps", "mail_servers", "audit_streams", "audit_stream_notices"),
}


def summarise(tables, run, text):
    summary = """insert into memory_summaries (tenant_id, session_id, run_id, before_run,
        before_segment, content) select tenant_id, session_id, id, 1, 1, to_json($2::text)"""
    tables.rows(f"{summary} from runs where id = $1", run["id"], text)


def test_every_table_is_accounted_for(tables):
    assert tables.names() == (
        SHOWN_TO_BE_ERASED
        | ERASED_AND_UNREADABLE
        | ERASED_WITH_THEIR_RUN_OR_CALL
        | IDS_AND_COUNTS
        | CONFIGURATION
    )


def test_a_users_content_leaves_every_table_and_the_chain_still_verifies(
    admin, user, add_agent, tables, mark, tmp_path
):
    add_agent([state({"note": mark}), invoke("payer", message=mark)], say(mark), say("Hello"))
    add_agent(call("pay", {"amount": 3, "to": mark}), fail(mark), name="payer")
    admin.post("/api/agents/agent/delegates", {"agentId": "payer"})
    admin.tool("pay")
    admin.grant("pay")
    admin.grant("pay", "payer", requireApproval=True)
    admin.post("/api/credentials", {"key": "KEY", "value": mark, "userId": "requester"})
    admin.post("/api/credentials", {"key": "KEY", "value": mark})
    client_tools = [{"name": "show", "description": mark}]
    once = {"headers": {"Idempotency-Key": "once"}, "clientTools": client_tools}
    run = user.run(mark, **once)

    assert run["id"] in admin.delete("/api/users/requester/content", expect=409)["detail"]
    admin.approve(*user.pending(run), reason=mark)
    user.ended(run)
    summarise(tables, run, mark)
    for person, content in ((user, mark), (admin, "Someone else's")):
        person.post("/api/memory/import", {"entries": [{"content": content}]})
    other = admin.run("Someone else's")
    assert tables.holding(mark) == SHOWN_TO_BE_ERASED

    user.delete("/api/users/requester/content", expect=403)
    erased = admin.delete("/api/users/requester/content")

    assert erased == {"runs": 2, "memories": 1, "credentials": 1}
    assert tables.holding(mark) == set()
    assert not any(admin.delete("/api/users/requester/content").values())
    assert len(admin.messages(other)) == 2
    assert len(admin.items("/api/credentials")) == len(admin.items("/api/memory")) == 1
    repeated = user.run(mark, **once)
    assert (repeated["id"], repeated["erased"], repeated["output"]) == (run["id"], "all", None)
    assert [event["type"] for event in user.events(run)] == ["RUN_STARTED", "RUN_FINISHED"]
    spans = user.get(f"/api/runs/{run['id']}/trace")["spans"]
    assert {span["runId"] for span in spans} == {event["runId"] for event in admin.audit(run)}
    assert user.run(sessionId=run["sessionId"])["output"] == "Hello"
    assert [event["actor"] for event in admin.audit(run, type="run:erase")] == ["admin"] * 2
    assert admin.get("/api/audit/chain")["intact"]
    shell, export = Shell.of(admin), tmp_path / "trail.jsonl"
    shell("audit", "export", "-o", export)
    assert "arguments had been erased" in shell("audit", "verify", export)


def test_a_name_that_two_services_use_can_be_erased_for_one(admin, add_agent):
    add_agent(say("Hello"))
    services = [admin.user(id, "service") for id in ("shop", "bank")]
    runs = [service.run(onBehalfOf="eu/Zoë") for service in services]

    assert admin.delete("/api/users/eu%2FZo%C3%AB/content", ownerId="shop")["runs"] == 1

    assert [admin.wait(run)["output"] for run in runs] == [None, "Hello"]


async def test_a_call_whose_result_was_erased_is_not_made_again(
    admin, user, add_agent, tools, mark
):
    add_agent(echo_results)
    admin.tool("pay")
    admin.grant("pay")
    key = admin.post("/api/agents/agent/keys", {"userId": "requester"})
    payment = ("pay", {"amount": 1, "to": mark})
    meta = {"orchestrator/idempotencyKey": "once"}
    async with mcp_client(admin.url, bearer(key)) as client:
        assert not (await client.call_tool(*payment, meta=meta)).is_error
        admin.delete("/api/users/requester/content")

        assert failure_of(await client.call_tool(*payment, meta=meta))["code"] == "erased"

    assert len(tools.calls(to=mark)) == 1
