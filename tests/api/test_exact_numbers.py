"""A number reaches a tool as it was written, or the call is refused."""

import json

import pytest
from starlette.responses import Response

from orchestrator.domain.json import InexactNumber, parse_exact
from orchestrator.engine.surfaces import a2ui
from orchestrator.infra import yaml_files
from orchestrator.registry.manifests.conditions import Condition
from tests.support.agents import call, echo_results, event
from tests.support.manifests import flow, load
from tests.support.scripted_tools import serving_bank
from tests.support.stack import error_of, submission

TOO_PRECISE = "1.234567890123456789"


@pytest.mark.parametrize(
    "literal",
    [TOO_PRECISE, "9007199254740993.0", "100.000000000000000001", "1e-400", "1e-" + "9" * 30],
)
def test_a_number_that_would_be_rounded_is_refused(literal):
    with pytest.raises(InexactNumber):
        parse_exact(f'{{"a": [{literal}]}}')


@pytest.mark.parametrize(
    "literal", ["0.1", "0.30000000000000004", "1.500000000000000000000", "1E5", "-0.0", "9" * 30]
)
def test_a_number_that_survives_is_kept(literal):
    assert parse_exact(literal) == json.loads(literal)


def test_a_form_does_not_round_an_answer():
    with pytest.raises(ValueError, match="too many digits"):
        a2ui.answer_value({"type": "number"}, {"value": TOO_PRECISE})


def test_a_yaml_file_does_not_round():
    assert yaml_files.load("a: [1_000.50, .5, +1.e3]", "f").value == {"a": [1000.5, 0.5, 1000]}
    with pytest.raises(yaml_files.YamlError, match="too many digits"):
        yaml_files.load(f"amount: {TOO_PRECISE}", "f")


@pytest.fixture
def payer(admin, add_agent, mark):
    """Pays the amount in its input."""

    def step(body):
        last = body["messages"][-1]
        pay = call("pay", f'{{"to": "{mark}", "amount": {last["content"]}}}')
        return pay if last["role"] == "user" else echo_results

    add_agent(step)
    admin.tool("pay")


@pytest.mark.usefixtures("payer")
def test_an_agents_number_arrives_whole_or_not_at_all(admin, user, tools, mark):
    admin.grant("pay")
    user.run(str(2**64 + 1))
    admin.policy(
        'forbid (principal, action == Action::"pay", resource) '
        'when { context.args.amount.greaterThan(decimal("100.0")) };'
    )

    for amount in ("1.23456", repr(0.1 + 0.2)):
        user.run(amount)
    refused = user.run(TOO_PRECISE)

    paid = [each["arguments"]["amount"] for each in tools.calls(to=mark)]
    assert paid == [2**64 + 1, 1.23456, 0.1 + 0.2]
    assert error_of(*user.messages(refused, "tool")) == "invalid_arguments"


@pytest.mark.usefixtures("payer")
def test_an_edit_is_not_rounded(admin, user, tools, mark):
    rules = {"name": "editors", "approvers": {"users": ["editor"]}, "allowEdit": True}
    editor = admin.user("editor")
    admin.post("/api/approval-policies", rules)
    admin.grant("pay", approvalPolicy="editors")
    (card,) = user.pending(user.run("5"))
    body = json.dumps(submission(confirmed=True, editedArgs={"to": mark, "amount": "AMOUNT"}))

    response = editor.http.post(
        f"/api/surfaces/{card['id']}/resolve",
        content=body.replace('"AMOUNT"', TOO_PRECISE),
        headers=editor.headers,
    )

    assert (response.status_code, tools.calls(to=mark)) == (422, [])
    assert "too many digits" in response.json()["detail"]


@pytest.mark.usefixtures("payer")
def test_a_call_over_mcp_is_not_rounded(admin, tools, mark):
    admin.grant("pay")
    key = admin.post("/api/agents/agent/keys", {})
    params = {"name": "pay", "arguments": {"to": mark, "amount": "AMOUNT"}}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    headers = {
        "Authorization": f"Bearer {key['token']}",
        "Accept": "application/json, text/event-stream",
        "Content-Type": "application/json",
    }

    response = admin.http.post(
        "/mcp", content=body.replace('"AMOUNT"', TOO_PRECISE), headers=headers
    )

    assert tools.calls(to=mark) == []
    assert "too many digits" in response.text


def test_a_condition_compares_every_digit():
    assert Condition("{{a}} > 100").holds({"a": "100.000000000000000001"})
    assert Condition("{{a}} <= 0.1 && {{a}} >= 0.1").holds({"a": "0.10"})


def test_a_guardrails_redaction_does_not_round(admin, user, mark, add_agent):
    arguments = f'{{"to": "{mark} secret", "amount": {TOO_PRECISE}}}'
    add_agent(call("pay", arguments), echo_results)
    admin.tool("pay")
    admin.grant("pay")
    rule = {"name": "g", "detector": "patterns", "patterns": ["secret"], "action": "redact"}
    admin.post("/api/guardrails", rule)

    (result,) = user.messages(user.run(), "tool")

    assert error_of(result) == "invalid_arguments"


def test_arguments_in_a_snapshot_are_not_rounded(admin, user, tools, mark, add_agent):
    function = {"name": "pay", "arguments": {"to": mark, "amount": "AMOUNT"}}
    message = {"id": "m", "role": "assistant", "toolCalls": [{"id": "c", "function": function}]}
    snapshot = json.dumps(event("MESSAGES_SNAPSHOT", messages=[message]))
    add_agent(f"data: {snapshot}\n\n".replace('"AMOUNT"', TOO_PRECISE).encode(), echo_results)
    admin.tool("pay")
    admin.grant("pay")

    (result,) = user.messages(user.run(), "tool")

    assert (tools.calls(to=mark), error_of(result)) == ([], "invalid_arguments")


def test_a_flow_passes_on_every_digit_of_a_tools_result(admin, user):
    with serving_bank(admin) as bank:
        bank.answers.append(Response(f'{{"rate": {TOO_PRECISE}, "fee": 0.5}}'))
        request = {"kind": "http", "name": "quote", "method": "POST", "url": f"{bank.url}/pay"}
        step = {"id": "quote", "kind": "tool", "tool": request}
        load(admin, flow("sequential", step, output={"a": "{{quote.rate}}", "b": "{{quote.fee}}"}))

        run = user.ended(user.run())

    assert json.loads(run["output"]) == {"a": TOO_PRECISE, "b": 0.5}
