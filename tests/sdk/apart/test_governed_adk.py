"""Google ADK's real runner under the Governance plugin, against the real server."""

import json
import os

import pytest

from agentic_sdk.cli.ports import ReservedPort
from tests.sdk.apart.governed import CARD, GovernedAgent, scenarios

DELEGATIONS = {
    "transfer": ([("transfer_to_agent", {"agent_name": "payer"})], []),
    "single_turn": ([("payer", {"request": "Pay eve@example.com"}, "outer")], ["Done"]),
    "agent_tool": ([("payer", {"request": "Pay eve@example.com"}, "outer")], ["Done"]),
}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adk")
    with scenarios("adk_scenarios", folder, {"PATH": os.defpath, "HOME": folder}) as host:
        yield host


@pytest.fixture
def agent(host, admin):
    return GovernedAgent(host, admin)


def pay(amount, to="ann", id=None):
    return [("pay", {"to": to, "amount": amount}, id)]


def test_the_manuals_program_refunds_once_approved(agent):
    path = agent.register_documented("google_adk")
    answers = [[("refund", {"order": "A1", "amount": 40})], "Done"]

    started = agent.start("program", path=path, answers=answers)
    agent.approve(started)

    assert agent.finish(started).value == [{"result": "Refunded 40 on A1"}]


@pytest.mark.parametrize("kind", ["plain", "decorated"])
def test_an_approvers_edit_is_what_runs_after_one_approval(agent, kind):
    agent.register(agent=kind)
    agent.forbid("pay", approval=True)

    started = agent.start(agent=kind, answers=[pay(900), "Done"])
    agent.approve(started, editedArgs={"to": "ann", "amount": 9})
    done = agent.finish(started)

    assert done.ran == [["ann", 9]]
    assert done.value[0]["result"] == "Paid 9 to ann"
    assert done.value[0]["notice"]


def test_a_policy_judges_what_the_agents_callback_made_of_the_arguments(agent):
    agent.register()
    agent.forbid("pay", "context.args.amount > 100")

    done = agent.run(agent="callback", answers=[pay(60) + pay(5), "Done"])

    assert done.ran == [["ann", 10]]
    assert done.value[0]["error"]["code"] == "denied"
    assert done.value[1] == {"result": "Paid 10 to ann"}


def test_nothing_runs_without_the_orchestrator_unless_it_is_exempt(agent):
    unused = ReservedPort()
    agent.settings = {
        "AGENTIC_PLATFORM_URL": f"http://127.0.0.1:{unused.number}",
        "AGENTIC_AGENT_KEY": "unused",
    }

    stopped = agent.start(answers=[pay(1), "Done"]).result()

    assert stopped.ran == []
    assert "UnreachableError" in stopped.error
    assert agent.run(answers=[pay(1), "Done"], exempt=["pay"]).ran == [["ann", 1]]


@pytest.mark.parametrize("action", ["redact", "block"])
def test_the_model_reads_what_guardrails_leave(agent, action):
    agent.register()
    agent.guard_results(action)

    done = agent.run(answers=[pay(1, to=CARD), "Done"])

    assert done.ran == [[CARD, 1]]
    assert CARD not in json.dumps(done.value)
    assert ("Paid 1 to" in json.dumps(done.value)) == (action == "redact")


def test_a_call_made_again_in_its_session_does_not_run_again(agent):
    agent.register()

    first = agent.run(answers=[pay(1, id="a"), "Done"])
    again = agent.run(answers=[pay(1, id="a"), pay(1, id="b"), "Done"])

    assert first.ran == again.ran == [["ann", 1]]
    assert again.value == first.value * 2


def test_a_resumed_invocation_gets_the_recorded_result(agent):
    agent.register()

    done = agent.run("resume", answers=[pay(1), "Done", "Done"])

    assert (done.ran, done.value) == ([["ann", 1]], [{"result": "Paid 1 to ann"}] * 2)


def test_the_model_is_told_when_the_wait_for_a_person_runs_out(agent):
    agent.register()
    agent.forbid("pay", approval=True)

    done = agent.run(answers=[pay(1), "Done"], wait=0)

    assert (done.ran, done.value[0]["error"]["code"]) == ([], "approval_pending")


def test_an_agent_tool_that_starts_afresh_repeats_none_of_its_calls(agent):
    agent.register(agent="agent_tool")
    answers = [DELEGATIONS["agent_tool"][0], pay(1), pay(1), "Paid twice", "Done"]

    first, again = (agent.run(agent="agent_tool", answers=answers) for _ in range(2))

    assert (first.ran, again.ran) == ([["ann", 1]] * 2, [])
    assert again.value == first.value


@pytest.mark.parametrize("kind", DELEGATIONS)
def test_a_sub_agent_is_held_to_what_the_user_said(agent, admin, kind):
    assert list(agent.register(agent=kind)) == ["pay"]
    admin.patch("/api/agents/agent", {"trustUserMessage": True})
    agent.forbid("pay", 'context.untrustedArgs.contains("to")')
    handover, rest = DELEGATIONS[kind]

    answers = [handover, pay(1, "eve@example.com"), pay(1, "ann@example.com"), "Paid", *rest]
    done = agent.run(agent=kind, answers=answers)

    assert done.ran == [["ann@example.com", 1]]


@pytest.mark.parametrize("kind", ["confirmed", "asking"])
def test_a_tool_runs_after_adks_own_confirmation(agent, kind):
    agent.register(agent=kind)

    assert agent.run(agent=kind, answers=[pay(1), "Done"]).ran == [["ann", 1]]


def test_a_tools_exception_reaches_adk_and_is_recorded(agent):
    agent.register()
    answers = [pay(0, id="a"), "Done"]

    assert "Nothing to pay." in agent.start(answers=answers).result().error
    again = agent.run(answers=answers)

    assert (again.ran, again.value[0]["error"]["code"]) == ([], "tool_error")


def test_an_mcp_toolset_is_registered_and_governed(agent, tools, mark):
    declared = agent.register(agent="mcp", url=tools.url)
    agent.forbid("lookup", 'context.args.id == "secret"')
    calls = [("lookup", {"id": order}) for order in ("secret", mark)]

    denied, read = agent.run(agent="mcp", url=tools.url, answers=[calls, "Done"]).value

    assert "id" in declared["lookup"]["inputSchema"]["properties"]
    assert denied["error"]["code"] == "denied"
    assert mark in json.dumps(read["content"])


@pytest.mark.parametrize(
    ("kind", "name"),
    [("search", "google_search"), ("code", "code_execution"), ("isolated", "payer")],
)
def test_what_no_plugin_sees_is_refused_by_name_unless_exempt(agent, kind, name):
    error = agent.start(agent=kind, answers=["Done"]).result().error

    assert name in error.splitlines()[-1]
    assert "exempt" in error.splitlines()[-1]
    assert agent.run(agent=kind, answers=["Done"], exempt=[name]).value == []


def test_a_remote_agent_is_refused_by_name(agent):
    error = agent.start(agent="remote", answers=[]).result().error

    assert "far" in error.splitlines()[-1]
    assert "exempt" in error.splitlines()[-1]
