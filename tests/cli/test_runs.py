import json
import re
import signal

from tests.cli.shell import Shell
from tests.support.agents import Gate, call, echo_results, fail, say, truncated
from tests.support.mcp_requests import RawClient


def test_start_shows_the_text_the_calls_and_their_results(shell, admin, add_agent):
    add_agent([say("Let me ", "look."), call("lookup", {"id": "7"})], call("pay"), say("Done."))
    admin.tool("lookup")
    admin.tool("pay")
    admin.grant("lookup")
    shown = shell("runs", "start", "agent", "Where is it?")
    assert '  Let me look.\n  → lookup {"id": "7"}\n  ✓ lookup {"id": "7", "status"' in shown
    assert "✗ pay denied: " in shown
    assert shown.endswith("  Done.\n\nRun completed.\n")

    (run,) = shell.json("runs", "list")
    assert "Done." in shell("runs", "show", run["id"])
    trail = shell("audit", "list", "--run", run["id"], "--tool", "pay", "--from", "2020-01-01")
    assert [line.split()[2:] for line in trail.splitlines()[1:]] == [
        ["tool:decision", "agent:agent", "pay", "deny", "(denied)"],
        ["tool:result", "agent:agent", "pay", "failed", "(denied)"],
    ]
    assert [event["type"] for event in shell.json("audit", "list", "-n", 1)] == ["run:finish"]


def test_a_failed_run_exits_with_1(shell, add_agent):
    add_agent(fail("out of ideas"))
    assert "Run failed (agent_error)" in shell("runs", "start", "agent", "Go", expect=1)


def test_json_is_one_event_a_line(shell, add_agent):
    add_agent(say("Hi"))
    events = list(map(json.loads, shell("runs", "start", "agent", "Go", "--json").splitlines()))
    assert (events[0]["type"], events[-1]["result"]) == ("RUN_STARTED", "Hi")


def test_a_session_carries_the_conversation(shell, add_agent):
    agent = add_agent(say("Hi"))
    for words in ("one", "two"):
        shell("runs", "start", "agent", words, "--session", "chat")
    assert [message["content"] for message in agent.requests[1]["messages"]] == ["one", "Hi", "two"]


def test_text_of_a_failed_attempt_is_marked_as_withdrawn(shell, admin, add_agent):
    add_agent(truncated(say("Half", gate := Gate())), say("Whole"))
    run = shell.json("runs", "start", "agent", "Go", "--detach")
    admin.events_until(run, "TEXT_MESSAGE_CONTENT")
    gate.open()
    assert "Half\n  ↻ The agent failed." in shell("runs", "watch", run["id"])


def test_agents_and_tools_cannot_write_markup_or_escapes(shell, admin, add_agent):
    words = "[red]a[/] \x1b]0;b\x07 \x9b2J \r \u202e :smile:"
    add_agent([say(words), call("echo", {"text": words})], echo_results)
    admin.tool("echo")
    admin.grant("echo", requireApproval=True)
    run = admin.run(words)
    (surface,) = admin.pending(run)
    card = shell("surfaces", "show", surface["id"])
    admin.approve(surface)
    outputs = [card, *(shell("runs", verb, run["id"]) for verb in ("watch", "show"))]
    for shown in [*outputs, shell("runs", "list")]:
        assert "[red]a[/]" in shown
        assert set(shown).isdisjoint("\x1b\x07\x9b\r\u202e😄")


def test_a_run_is_paused_resumed_and_cancelled(shell, add_agent):
    add_agent(say("Half", gate := Gate()))
    run_id = shell("runs", "start", "agent", "Go", "--detach").strip()
    gate.wait_reached()
    assert shell.json("runs", "pause", run_id)["status"] == "paused"
    assert "is running" in shell("runs", "resume", run_id)
    shell("runs", "cancel", run_id)
    assert "Run cancelled." in shell("runs", "watch", run_id, expect=3)


def test_ctrl_c_leaves_the_run_going_and_says_how_to_return(admin, add_agent, needs_approval):
    add_agent(call("pay", {"amount": 1}))
    needs_approval()
    with Shell.of(admin).start("runs", "start", "agent", "Go") as screen:
        screen.until(r"Approve\?")
        screen.process.send_signal(signal.SIGINT)
        shown = screen.ends(130)
    (run,) = admin.items("/api/runs", status="awaiting_input")
    assert f"orchestrator runs watch {run['id']}" in shown


def test_a_run_whose_input_has_several_parts_is_listed_and_shown(admin, shell, add_agent):
    add_agent(say("Seen"))
    image = {"type": "image", "source": {"type": "data", "value": "AAAA", "mimeType": "image/png"}}
    run = admin.run([{"type": "text", "text": "Look"}, image])

    assert "Look [image]" in shell("runs", "list")
    assert "Look [image]" in shell("runs", "show", run["id"])


def test_show_gives_the_result_of_a_call_through_mcp(admin, user, shell, mark):
    admin.post("/api/agents", {"name": "agent"})
    for tool in ("pay", "echo"):
        admin.tool(tool, riskLevel="low")
        admin.grant(tool)
    key = admin.post("/api/agents/agent/keys", {"userId": "requester"})
    client = RawClient(user.http, key)
    client.call("pay", {"amount": 7, "to": mark})
    client.call("pay", {"amount": "many", "to": mark})
    client.call("echo", {"text": "§" * 5000})
    runs = admin.items("/api/runs")
    long, refused, paid = (shell("runs", "show", run["id"]) for run in runs)

    assert re.search(r"Result +paid 7", paid)
    assert re.search(r"Result +invalid_arguments: ", refused)
    assert 1900 < long.partition("Result")[2].count("§") <= 2000
    assert "runs watch --json" in long
    assert json.dumps("§" * 5000)[1:-1] in shell("runs", "watch", "--json", runs[0]["id"])
