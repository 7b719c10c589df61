"""`policy test` and a real server agree about the same files."""

import re

import pytest

from tests.cli.shell import Shell
from tests.releases.policy_tests.conftest import PAY, forbid, grant, tool
from tests.support.agents import calls, echo_results
from tests.support.decision_service import SECRET, decision_service
from tests.support.tool_server import schema

FINANCE = '@approval("finance")'
RULES = {
    "users": [
        {"id": "clerk", "roles": ["user"], "groups": ["staff"]},
        {"id": "guest", "roles": ["user"]},
        {"id": "controller", "roles": ["user"], "groups": ["finance", "staff"]},
    ],
    "agents": [
        {"name": "agent", "agUiUrl": "${AGENT_URL}"},
        {"name": "Front desk", "agUiUrl": "${AGENT_URL}", "tags": ["public"]},
        {"name": "inner", "agUiUrl": "${AGENT_URL}", "allowedUsers": {"groups": ["staff"]}},
        {"name": "intern", "agUiUrl": "${AGENT_URL}", "riskClassification": "supervised"},
    ],
    "mcpServers": [{"name": "shop", "url": "${SHOP_URL}"}],
    "tools": [
        PAY | {"category": "Write"},
        tool("lookup", inputSchema=schema(id="string"), trustedResult=["$.status"]),
        tool("echo", inputSchema=schema(text="string"), argumentKinds={"text": "url"}),
        tool("image", inputSchema=schema()),
        tool("fail", inputSchema=schema()),
    ],
    "approvalPolicies": [
        {"name": "finance", "approvers": {"groups": ["finance"]}},
        {"name": "controller", "approvers": {"users": ["controller"]}},
    ],
    "grants": [
        *map(grant, ("pay", "lookup", "echo", "fail")),
        grant("image", conditions={"approvalPolicy": "controller"}),
        grant("lookup", "Front desk"),
        grant("lookup", "intern"),
    ],
    "delegates": [{"callerId": "Front desk", "agentId": id} for id in ("agent", "inner")],
    "totals": [{"name": "paid", "tools": ["pay"], "sum": "amount", "per": ["session", "args.to"]}],
    "policies": [
        {"name": name, "cedar": cedar}
        for name, cedar in {
            "staff": forbid("pay", '!context.user.groups.contains("staff")'),
            "limit": forbid("pay", 'context.totals.paid.greaterThan(decimal("100.0"))'),
            "payees": forbid("pay", 'context.untrustedArgs.contains("to")', FINANCE),
            "hosts": forbid("echo", '!["example.com"].containsAll(context.hosts)'),
            "public": forbid("lookup", 'principal.tags.contains("public")', FINANCE),
        }.items()
    ],
    "guardrails": [
        {"name": "keys", "detector": "patterns", "patterns": ["KEY-1"], "stages": ["arguments"]},
        {"name": "names", "detector": "patterns", "patterns": ["hidden"], "action": "redact"},
        {"name": "risk", "detector": "service", "url": "${RISK_URL}", "secret": "${RISK_SECRET}"}
        | {"tools": ["fail"]},
    ],
}


def case(name, expect, tool, arguments, agent="agent", user="clerk", **fields):
    call = {"agent": agent, "user": user, "tool": tool, "arguments": arguments}
    return {"name": name, "expect": expect, "userMessage": "Pay acme or hidden.", **call} | fields


def pay(amount, to="acme"):
    return "pay", {"amount": amount, "to": to}


def looked_up(id):
    result = {"id": id, "status": "shipped"}
    return [{"tool": "lookup", "arguments": {"id": id}, "result": result}]


INVOKE = "invoke_agent", {"agentId": "inner", "message": "Go"}
CASES = [
    case("at the limit", "allow", *pay(40.5), totals={"paid": 59.5}),
    case("over the limit", "deny", *pay(40.51), totals={"paid": 59.5}),
    case("no key for the total", "deny", "pay", {"amount": 1}),
    case("not in the group", "deny", *pay(1), user="guest"),
    case("not written by the user", "ask", *pay(1, "other")),
    case("redacted from the message", "ask", *pay(1, "hidden")),
    case("trusted part of a result", "allow", *pay(1, "shipped"), earlierCalls=looked_up("A-1")),
    case("another part of a result", "ask", *pay(1, "A-1"), earlierCalls=looked_up("A-1")),
    case("an echo", "ask", *pay(1, "shipped"), earlierCalls=looked_up("shipped")),
    case("the wrong type", "deny", *pay("1"), error="invalid_arguments"),
    case("a guardrail", "deny", *pay(1, "KEY-1"), error="blocked"),
    case("our host", "allow", "echo", {"text": "https://EXAMPLE.com/a"}),
    case("another host", "deny", "echo", {"text": "https://example.org/a"}),
    case("a grant that asks", "ask", "image", {}),
    case("the only approver asks", "deny", "image", {}, user="controller"),
    case("a service", "deny", "fail", {}, services={"risk": "deny"}),
    case("supervised", "ask", "lookup", {"id": "1"}, agent="intern"),
    case("a tag in the chain", "ask", "lookup", {"id": "1"}, delegatedBy=["Front desk"]),
    case("no grant in the chain", "deny", *pay(1), delegatedBy=["Front desk"]),
    case("no delegate", "deny", *INVOKE),
    case("a delegate", "allow", *INVOKE, agent="Front desk"),
    case("not an allowed user", "deny", *INVOKE, agent="Front desk", user="guest"),
]


def calls_up_to(case):
    """What the agents must call for the case's own call to be made in its circumstances."""
    if "delegatedBy" in case:
        yield "invoke_agent", {"agentId": case["agent"], "message": "Go"}
    if "totals" in case:
        yield pay(case["totals"]["paid"])
    for earlier in [*case.get("earlierCalls", ()), case]:
        yield earlier["tool"], earlier["arguments"]


def test_real_runs_get_the_decisions_that_the_cases_get(admin, agents, tools, offline, write):
    path, due = write(**RULES, tests=CASES), []
    agent = agents.add(lambda body: calls(due.pop(0)) if due else echo_results)
    tested = offline.json("policy", "test", path)
    assert tested["unreached"] == []

    with decision_service() as service:
        service.answer = {"verdict": "deny"}
        variables = {"AGENT_URL": agent.url, "SHOP_URL": tools.url, "RISK_URL": service.url}
        changes = Shell.of(admin, **variables, RISK_SECRET=SECRET).json("apply", path)["changes"]
        tokens = {each["id"]: each.get("token") for each in changes if each["resource"] == "users"}
        for case, result in zip(CASES, tested["cases"], strict=True):
            due[:] = calls_up_to(case)
            root = [*case.get("delegatedBy", ()), case["agent"]][0]
            type(admin)(admin.http, tokens[case["user"]]).run(case["userMessage"], root)

            events = admin.audit(type="tool:decision", tool=case["tool"])
            real = max(events, key=lambda event: event["at"])["data"]
            fields = ("verdict", "error", "reason", "policies", "approvalPolicies")
            assert not due
            assert {f: real.get(f) for f in fields} == {f: result.get(f) for f in fields}, case


def policies(cedar):
    return {"policies": [{"name": "rule", "cedar": cedar}]}


@pytest.mark.parametrize(
    "fault",
    [
        policies("forbid (principal"),
        policies(forbid("pay", "context.args.amont > 1")),
        policies(forbid("pai", "true")),
        policies(forbid("pay", "context.totals.spent > 1")),
        policies(forbid("pay", "true", '@aproval("finance")')),
        {"grants": [grant("pai")]},
        {"totals": [{"name": "paid", "tools": ["pay"], "sum": "amont"}]},
        {"guardrails": [{"name": "keys", "detector": "patterns", "patterns": ["("]}]},
        {"tools": [*RULES["tools"][1:], PAY | {"argumentKinds": {"too": "email"}}]},
    ],
)
def test_files_are_refused_in_the_servers_words(admin, tools, offline, write, fault):
    path = write(**RULES | fault, tests=CASES)
    variables = dict.fromkeys(("AGENT_URL", "SHOP_URL", "RISK_URL"), tools.url)

    real = Shell.of(admin, **variables, RISK_SECRET=SECRET)("apply", path, expect=1)

    own = offline("policy", "test", path, expect=1)
    assert re.sub(r"yaml:\d+", "yaml", own) == re.sub(r"yaml:\d+", "yaml", real)


def test_it_knows_the_kinds_of_resource_that_the_server_knows(admin, offline, write):
    path = write(polices=[])

    outputs = Shell.of(admin)("apply", path, expect=1), offline("policy", "test", path, expect=1)

    real, own = (set(re.findall(r"\w+", each.partition("There are:")[2])) for each in outputs)
    assert own == real >= {"policies"}
