"""What the one line promises, in each framework."""

import json
import socket
import threading
from functools import partial

import pytest

from agentic_sdk import governed
from agentic_sdk.errors import ToolError, UnreachableError
from agentic_sdk.integrations import tools_of
from tests.sdk.integrations.programs import LangChain, LangGraph, OpenAIAgents, PydanticAI, statuses
from tests.support.stack import WAIT

pytestmark = pytest.mark.parametrize("Program", [OpenAIAgents, LangChain, LangGraph, PydanticAI])

PAY = ("pay", {"to": "ada", "amount": 5})
CARD = "4111 1111 1111 1111"


def forbid(admin, condition):
    admin.policy(f'forbid (principal, action == Action::"pay", resource) when {{ {condition} }};')


def code(said):
    return json.loads(said)["error"]["code"]


def test_a_refusal_reaches_the_model_and_the_other_calls_run(Program, admin, register, pay, paid):
    program = Program([pay], PAY, ("pay", {"to": "bob"}))
    register(program.agent)
    forbid(admin, "context.args.amount > 9")

    # Each conversation reuses `call_1`, and must get a result of its own.
    for n, mode in enumerate(["sync", "async", "streamed"], 1):
        allowed, refused = program.run(mode=mode).splitlines()
        assert (allowed, code(refused)) == (f"Paid 5 to ada, payment {n}", "denied")
    assert paid == [("ada", 5)] * 3


def test_a_reused_session_and_call_id_get_no_old_result(Program, register, pay):
    program = Program([pay], PAY)
    register(program.agent)
    assert program.run(session="1").endswith("payment 1")
    assert program.run(session="1").endswith("payment 2")


def test_the_approved_edit_runs_and_the_model_is_told(Program, register, decide, pay, paid):
    edit = partial(decide, editedArgs={"to": "ada", "amount": 2})
    program = Program([pay], PAY, on_waiting=edit)
    register(program.agent, ask=["pay"])
    said = program.run()
    assert paid == [("ada", 2)]
    assert "Paid 2 to ada" in said
    assert "replaced your arguments" in said


def test_the_model_sees_what_the_guardrails_leave(Program, admin, register):
    def read_card() -> dict:
        """Reads the card."""
        return {"card": CARD}

    program = Program([read_card], ("read_card", {}))
    register(program.agent)
    rule = {"name": "cards", "detector": "personal-data", "kinds": ["card"], "action": "redact"}
    admin.post("/api/guardrails", rule)
    said = program.run()
    assert "[redacted card]" in said
    assert CARD not in said


def test_nothing_runs_if_the_server_cannot_be_reached(Program, monkeypatch, pay, paid):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AGENTIC_PLATFORM_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("AGENTIC_AGENT_KEY", "key")
        with pytest.raises(Exception, match=r"127\.0\.0\.1") as raised:
            Program([pay], PAY).run()
    assert UnreachableError in (type(raised.value), type(raised.value.__cause__))
    assert paid == []


def test_rules_see_the_session(Program, admin, register, pay):
    program = Program([pay], PAY)
    register(program.agent)
    admin.post(
        "/api/totals", {"name": "paid", "tools": ["pay"], "sum": "amount", "per": ["session"]}
    )
    forbid(admin, 'context.totals.paid.greaterThan(decimal("7.0"))')
    assert program.run(session="a").startswith("Paid")
    assert code(program.run(session="a")) == "denied"
    assert program.run(session="b").startswith("Paid")


def test_rules_see_what_the_user_wrote(Program, admin, register, pay):
    program = Program([pay], ("pay", {"to": "account-4711"}))
    register(program.agent)
    admin.patch("/api/agents/shop", {"trustUserMessage": True})
    forbid(admin, 'context.untrustedArgs.contains("to")')
    assert program.run("Pay account-4711 please").startswith("Paid")
    assert code(program.run("Pay the invoice")) == "denied"


def test_a_sub_agents_prompt_is_not_the_users(Program, admin, register, pay, paid):
    inner = Program([pay], ("pay", {"to": "account-4711"}))

    def consult(task: str) -> str:
        """Asks another agent."""
        return inner.run(task, mode="async")

    outer = Program([consult], ("consult", {"task": "Pay account-4711 please"}))
    register(outer.agent, more=tools_of(inner.agent))
    admin.patch("/api/agents/shop", {"trustUserMessage": True})
    forbid(admin, 'context.untrustedArgs.contains("to")')
    assert code(outer.run("Pay the invoice", mode="async")) == "denied"
    assert outer.run("Pay account-4711", mode="async").startswith("Paid")


def test_parallel_calls_run_at_the_same_time(Program, register):
    both = threading.Barrier(2, timeout=WAIT)

    def meet(name: str) -> str:
        """Returns once the other call has started."""
        both.wait()
        return name

    program = Program([meet], ("meet", {"name": "a"}), ("meet", {"name": "b"}))
    register(program.agent)
    assert program.run() == program.run(mode="async") == "a\nb"


def test_a_governed_function_is_governed_once(Program, register, decide, pay, paid):
    asked = []

    def approve(call):
        asked.append(call.id)
        decide()

    program = Program([governed(pay)], PAY, on_waiting=approve)
    register(program.agent, ask=["pay"])
    assert program.run().startswith("Paid")
    assert (len(asked), len(paid)) == (1, 1)


def test_an_unknown_tool_is_refused_unless_it_is_exempt(Program, register, pay, paid):
    def other() -> str:
        """Does nothing."""
        return ""

    register(Program([other]).agent)
    assert "agentic register" in Program([pay], PAY).run()
    assert paid == []
    assert Program([pay], PAY, exempt=["pay"]).run().startswith("Paid")


def test_an_exception_is_recorded_as_a_failure(Program, admin, register):
    def pay() -> str:
        """Fails."""
        raise ToolError("No funds")

    program = Program([pay], ("pay", {}))
    register(program.agent)
    if Program is OpenAIAgents:
        assert program.run() == "An error occurred while running the tool."
    else:
        with pytest.raises(ToolError):
            program.run()
    assert statuses(admin) == ["failed"]
