"""What a tool's answer proves: that it ran, that it did not, or nothing."""

import pytest
from starlette.responses import JSONResponse, Response

from orchestrator.domain.calls import MAX_RESULT_BYTES
from tests.support.scripted_tools import PAID, pays_once, serving_bank
from tests.support.stack import error_of
from tests.support.tool_server import schema

RECEIPT = schema(receipt="string")
both = pytest.mark.parametrize("kind", ["mcp", "http"])


@pytest.fixture
def bank(admin, add_agent):
    add_agent(pays_once)
    with serving_bank(admin) as bank:
        yield bank


@pytest.fixture
def pay(admin, user, bank):
    """Runs one call of a tool that gives these answers."""

    def run(kind, *answers, **fields):
        request = {"url": f"{bank.url}/pay", "method": "POST"}
        target = {"http": request} if kind == "http" else {"mcpEndpoint": "mcp://bank/pay"}
        tool = {"name": "pay", "category": "write", "inputSchema": schema(amount="number")}
        admin.post("/api/tools", tool | target | fields)
        admin.grant("pay")
        bank.answers = list(answers)
        return user.run()

    return run


def failure(code, message="It went wrong"):
    return {"error": {"code": code, "message": message}}


def off_schema(kind):
    if kind == "http":
        return JSONResponse({"receipt": 7})
    return {"result": PAID["result"] | {"structuredContent": {"receipt": 7}}}


def too_large(kind):
    text = "x" * (MAX_RESULT_BYTES + 1)
    return Response(text) if kind == "http" else {"result": {"content": [{"text": text}]}}


UNUSABLE = pytest.mark.parametrize(
    ("answer", "code"), [(off_schema, "tool_error"), (too_large, "result_too_large")]
)


@both
@UNUSABLE
def test_a_write_with_an_unusable_result_has_succeeded(admin, user, pay, kind, answer, code):
    run = pay(kind, answer(kind), outputSchema=RECEIPT)

    (reply,) = user.messages(run, "tool")
    assert not reply.get("error")
    assert reply["content"].startswith("The tool ran, so do not repeat the call.")
    assert reply["metadata"] == {"resultError": code}
    (audited,) = (event["data"] for event in admin.audit(run, type="tool:result"))
    assert (audited["status"], audited["resultError"]) == ("succeeded", code)


@UNUSABLE
def test_a_read_with_an_unusable_result_has_failed(user, pay, answer, code):
    run = pay("mcp", answer("mcp"), outputSchema=RECEIPT, category="read-only")

    assert error_of(*user.messages(run, "tool")) == code


def test_a_huge_error_page_is_judged_by_its_status(user, pay):
    run = pay("http", Response("x" * (MAX_RESULT_BYTES + 1), 502))

    assert [surface["kind"] for surface in user.pending(run)] == ["outcome_unknown"]


RELAYED = {"type": "text", "text": "MCP error -32001: Request timed out"}


@pytest.mark.parametrize(
    "answer",
    [failure(-32001), failure(-32603), {"result": {"content": [RELAYED], "isError": True}}],
)
def test_an_error_that_proves_nothing_leaves_a_write_in_doubt(user, pay, bank, answer):
    run = pay("mcp", answer)

    assert [surface["kind"] for surface in user.pending(run)] == ["outcome_unknown"]
    assert len(bank.call_times) == 1


@pytest.mark.parametrize(("code", "told"), [(-32001, "timeout"), (-32603, "tool_error")])
def test_the_same_errors_end_a_read(user, pay, code, told):
    run = pay("mcp", failure(code), category="read-only")

    assert error_of(*user.messages(run, "tool")) == told


def test_a_refused_repeat_says_nothing_of_the_attempt_that_was_lost(pay, bank):
    run = pay("mcp", Response(None, 502), failure(-32602, "In progress"), idempotent=True)

    assert (run["output"], len(bank.call_times)) == ("paid", 3)


def test_the_next_try_waits_as_long_as_the_tool_asks(admin, pay, bank):
    run = pay("mcp", Response(None, 429, {"retry-after": "2"}))

    refused, served = bank.call_times
    assert (run["output"], served - refused >= 2) == ("paid", True)
    assert len(admin.audit(run, type="tool:delayed")) == 1


@both
@pytest.mark.parametrize(("status", "category"), [(429, "write"), (503, "read-only")])
def test_a_wait_of_hours_is_passed_on_to_the_agent(user, pay, bank, kind, status, category):
    run = pay(kind, Response(None, status, {"retry-after": "7200"}), category=category)

    (reply,) = user.messages(run, "tool")
    assert (error_of(reply), len(bank.call_times)) == ("tool_unavailable", 1)
    assert "7200 s" in reply["content"]


def test_endless_notifications_meet_a_limit(user, pay):
    flood = Response('data: {"method":"n"}\n\n' * 100_001, media_type="text/event-stream")

    (surface,) = user.pending(pay("mcp", flood))

    assert "more than 100,000 messages" in surface["reasons"][0]["message"]
