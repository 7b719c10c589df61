"""The main job: a message, a call, a decision, a person, a result, an answer."""

import json

from tests.support.agents import call, calls, echo_results, event, finish, say, state
from tests.support.frameworks import pydantic_ai_agent
from tests.support.serving import serve_in_thread
from tests.support.stack import error_of


def test_a_governed_turn_runs_from_message_to_audit_trail(admin, user, add_agent, tools, mark):
    payment = {"amount": 120.5, "to": mark}
    agent = add_agent([say("Paying."), call("pay", payment)], echo_results)
    admin.tool("pay", category="write")
    admin.grant("pay", requireApproval=True)

    run = user.run("Pay it")
    assert run["status"] == "awaiting_input"
    (surface,) = user.pending(run)
    assert surface["kind"] == "tool_approval"
    assert surface["toolCall"] == {"name": "pay", "arguments": payment}
    assert tools.calls(to=mark) == []

    assert user.approve(surface)["status"] == "resolved"
    run = user.wait(run)

    assert (run["status"], run["output"]) == ("completed", "paid 120.5")
    (sent,) = tools.calls(to=mark)
    assert sent["meta"]["orchestrator/userId"] == "requester"
    assert run["traceId"] in sent["meta"]["traceparent"]
    assert run["traceId"] in agent.headers[0]["traceparent"]
    assert [tool["name"] for tool in agent.requests[0]["tools"]] == ["pay"]
    assert agent.requests[1]["messages"][-1]["role"] == "tool"
    assert [m["content"] for m in user.messages(run, "system")] == ["requester approved pay."]
    trail = admin.audit(run)
    assert [(e["type"], e["dimension"], e["actor"], e["data"].get("verdict")) for e in trail] == [
        ("run:start", 0, "requester", None),
        ("tool:decision", 1, "agent:agent", "ask"),
        ("surface:emit", 2, "agent:agent", None),
        ("surface:resolve", 2, "requester", None),
        ("tool:decision", 1, "agent:agent", "allow"),
        ("tool:result", 1, "agent:agent", None),
        ("run:finish", 0, "agent:agent", None),
    ]
    assert trail[3]["data"]["context_keys"] == ["confirmed"]
    assert len({e["data"]["argumentDigest"] for e in trail[1:5]}) == 1
    assert mark not in json.dumps(trail)


def test_a_stock_pydantic_ai_agent_writes_a_file_only_after_approval(operator, shared_folder):
    target = shared_folder / "note.txt"
    with serve_in_thread(pydantic_ai_agent().app) as url:
        operator.post("/api/agents", {"name": "writer", "agUiUrl": f"{url}/"})
        operator.tool("write_file", "files", category="write", riskLevel="high")
        operator.grant("write_file", "writer")

        arguments = json.dumps({"path": str(target), "content": "approved text"})
        run = operator.run(f"call write_file {arguments}", "writer")
        assert run["status"] == "awaiting_input"
        assert not target.exists()
        operator.approve(*operator.pending(run))
        run = operator.wait(run)

    assert run["status"] == "completed"
    assert run["output"].startswith("Result: Successfully wrote")
    assert target.read_text() == "approved text"


def test_a_session_carries_the_transcript_and_state_from_run_to_run(user, add_agent):
    patch = [{"op": "replace", "path": "/count", "value": 2}]
    agent = add_agent(
        [state({"count": 1}), say("One", id="m")],
        [event("STATE_DELTA", delta=patch), say("Two", id="m")],
        say("Three", id="m"),
    )
    for text in "abc":
        run = user.run(text, sessionId="talk")

    assert [request["state"] for request in agent.requests] == [{}, {"count": 1}, {"count": 2}]
    assert [m["content"] for m in agent.requests[2]["messages"]] == ["a", "One", "b", "Two", "c"]
    transcript = user.items("/api/sessions/talk/messages", limit=4)
    assert [m["content"] for m in transcript] == ["a", "One", "b", "Two", "c", "Three"]
    assert len({m["id"] for m in transcript}) == 6
    assert run["output"] == "Three"


def test_a_state_that_changes_from_one_to_true_is_kept(user, add_agent):
    agent = add_agent([state({"done": 1}), say("a")], [state({"done": True}), say("b")], say("c"))
    for text in "abc":
        user.run(text, sessionId="talk")

    assert agent.requests[2]["state"]["done"] is True


def test_parallel_calls_run_side_by_side_and_answer_in_their_order(
    admin, user, add_agent, tools, mark
):
    add_agent(calls(("hold", {"key": mark}), ("echo", {"text": "quick"})), echo_results)
    admin.post("/api/mcp-servers/tools/import", {"agentId": "agent", "requireApproval": False})

    run = user.run(wait=0)
    user.events_until(run, "TOOL_CALL_RESULT", toolCallId="call_2")
    tools.release(mark)

    assert user.wait(run)["output"] == f"released {mark}\nquick"


def test_a_reused_call_id_is_a_new_call(admin, user, add_agent, tools, mark):
    pay = call("pay", {"amount": 1, "to": mark}, id="call_1")
    add_agent(pay, pay, say("Done"))
    admin.post("/api/mcp-servers/tools/import", {"agentId": "agent", "requireApproval": False})

    assert user.run()["status"] == "completed"

    assert len({c["meta"]["orchestrator/idempotencyKey"] for c in tools.calls(to=mark)}) == 2


def test_results_keep_structured_content_and_images(admin, user, add_agent):
    agent = add_agent(calls(("lookup", {"id": "7"}), ("image", {})), say("Seen"))
    admin.post("/api/mcp-servers/tools/import", {"agentId": "agent", "requireApproval": False})

    user.run()

    order, picture = agent.requests[1]["messages"][-2:]
    assert order["metadata"]["structuredContent"] == {"id": "7", "status": "shipped"}
    assert [part["type"] for part in picture["content"]] == ["text", "image"]
    assert picture["content"][1]["source"]["mimeType"] == "image/png"


def test_usage_adds_up_over_segments(admin, user, add_agent):
    used = finish(usage=[{"inputTokens": 10, "outputTokens": 5}])
    add_agent([call("nothing"), used], [say("Done"), used])

    usage = user.run()["usage"]

    assert usage == {"inputTokens": 20, "outputTokens": 10, "totalTokens": 30, "costUsd": None}


def test_a_failed_call_reaches_the_agent_and_the_run_goes_on(admin, user, add_agent):
    failing = [
        ("nothing", {}, "unknown_tool"),
        ("lookup", {"id": "7"}, "denied"),
        ("pay", {}, "invalid_arguments"),
        ("pay", '{"amount": ', "invalid_arguments"),
        ("pay", '{"amount": NaN}', "invalid_arguments"),
        ("pay", '{"amount": 1e999}', "invalid_arguments"),
        ("pay", "[1]", "invalid_arguments"),
        ("pay", "[" * 100_000, "invalid_arguments"),
        ("fail", {}, "tool_error"),
        ("later", {}, "tool_unavailable"),
    ]
    agent = add_agent(calls(*(each[:2] for each in failing)), say("Sorry"))
    admin.post("/api/mcp-servers/tools/import", {"agentId": "agent", "tools": ["pay", "fail"]})
    admin.tool("lookup")
    admin.tool("later", "not-there-yet")
    admin.grant("later")

    assert user.run()["output"] == "Sorry"

    results = [message for message in agent.requests[1]["messages"] if message["role"] == "tool"]
    assert list(map(error_of, results)) == [code for _, _, code in failing]


def test_a_5_mb_result_works_and_one_past_the_limit_is_named(admin, user, add_agent):
    agent = add_agent(calls(("big", {"bytes": 5_000_000}), ("big", {"bytes": 9_000_000})), say("."))
    admin.post("/api/mcp-servers/tools/import", {"agentId": "agent", "requireApproval": False})

    assert user.run()["status"] == "completed"

    large, too_large = agent.requests[1]["messages"][-2:]
    assert len(large["content"]) == 5_000_000
    assert too_large["metadata"] == {"resultError": "result_too_large"}


def test_odd_text_never_wedges_a_run(admin, user, add_agent, tools, mark):
    odd, stored = "nul \0 lone \ud83d emoji 😀 \u2028", "nul \0 lone \ufffd emoji 😀 \u2028"
    add_agent(
        [say(odd), calls(("echo", {"text": odd + mark}), ("odd_text", {}), (odd, {odd: odd}))],
        [state({odd: odd}), say(odd)],
    )
    admin.post("/api/mcp-servers/tools/import", {"agentId": "agent", "requireApproval": False})
    admin.patch("/api/tools/echo", {"riskLevel": "high"})

    run = user.run(odd)
    user.approve(*user.pending(run), reason=odd, **{odd: 1})
    run = user.wait(run)

    assert (run["status"], run["input"], run["output"]) == ("completed", stored, stored)
    assert len(tools.calls(text=stored + mark)) == 1
    echoed, odd_result, unknown = user.messages(run, "tool")
    assert echoed["content"] == stored + mark
    assert "\0" in odd_result["content"]
    assert error_of(unknown) == "unknown_tool"
    assert user.events(run)[-1]["result"] == stored
    assert admin.audit(run)[-1]["type"] == "run:finish"
