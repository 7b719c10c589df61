"""`orchestrator policy test`, with no server."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.releases.policy_tests.conftest import PAY, forbid, grant, tool
from tests.support.decision_service import SECRET
from tests.support.paths import ROOT
from tests.support.processes import environment
from tests.support.tool_server import schema

OVER_100 = 'context.args.amount.greaterThan(decimal("100.0"))'
BASE = {
    "agents": [{"name": "agent", "agUiUrl": "${AGENT_URL}/agui"}],
    "mcpServers": [{"name": "shop", "url": "http://${HOST}:${PORT}", "headers": {"Key": "${KEY}"}}],
    "tools": [PAY],
    "grants": [grant("pay")],
    "policies": [{"name": "limit", "cedar": forbid("pay", OVER_100, '@reason("Too much.")')}],
}
SERVICE = {"name": "risk", "detector": "service", "url": "${RISK_URL}", "secret": "${RISK_SECRET}"}
CLASSIFIER = {"name": "harm", "detector": "classifier", "url": "${HARM_URL}"}


def case(expect="allow", amount=1, **fields):
    call = {"agent": "agent", "tool": "pay", "arguments": {"amount": amount}}
    return {"name": f"{expect} {amount}", **call, "expect": expect} | fields


def policy(condition, annotations=""):
    return {"policies": [{"name": "rule", "cedar": forbid("pay", condition, annotations)}]}


@pytest.fixture
def run(offline, write):
    def run(*tests, expect=0, options=(), **changes):
        path = write(**BASE | changes, tests=list(tests))
        return offline("policy", "test", path, *options, expect=expect)

    return run


def test_cases_pass_without_the_variables_of_secrets_and_addresses(run):
    assert run(case("allow", 100), case("deny", 101, policy="limit")) == "2 passed.\n"


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        (case("allow", 101), "Expected allow, but got deny by the policy limit: Too much."),
        (case("ask", 1), "Expected ask, but got allow: the call is granted"),
        (case("deny", 101, policy="other"), "Expected deny by the policy other, but got deny by"),
        (case("deny", 101, error="blocked"), "Expected deny with the error blocked"),
        (case("deny", arguments={"amout": 101}), "add `error: invalid_arguments`"),
        (case("allow", approvalPolicy="finance"), "with the approval policy finance"),
    ],
)
def test_a_failure_says_what_was_decided_and_by_which_rule(run, wrong, said):
    output = run(case("allow", 2), wrong, expect=1)

    assert said in output
    assert "rules.yaml:" in output
    assert output.endswith("1 passed, 1 failed.\n")


@pytest.mark.parametrize("expected", ["allow", "deny"])
@pytest.mark.parametrize(
    ("fields", "changes", "named"),
    [
        ({"tool": "pai"}, {}, "no tool 'pai'. Did you mean 'pay'?"),
        ({"agent": "agnet"}, {}, "no agent 'agnet'"),
        ({"delegatedBy": ["agent"]}, {}, "repeats an agent"),
        ({"user": "clerk"}, {}, "no user 'clerk'"),
        ({"totals": {"paid": 1}}, {}, "No total is named 'paid'"),
        ({"earlierCalls": [{"tool": "find", "result": ""}]}, {}, "no tool 'find'"),
        ({"workingDirectory": "/srv"}, {}, "does not run in the caller"),
        ({}, {"tools": [tool("pay")], "policies": []}, "schema of 'pay'"),
        ({}, {"mcpServers": []}, "no MCP server 'shop'"),
        ({}, {"guardrails": [SERVICE]}, "'risk' asks an outside service"),
        ({}, {"guardrails": [CLASSIFIER]}, "'harm' asks an outside service"),
        ({"services": {"harm": "deny"}}, {"guardrails": [CLASSIFIER]}, "'harm' is a classifier"),
        ({"services": {"risc": "allow"}}, {"guardrails": [SERVICE]}, "is named 'risc'"),
        ({}, policy("context.time.hour < 6"), "Give the case a `time`"),
    ],
)
def test_what_the_files_cannot_decide_is_refused(run, expected, fields, changes, named):
    output = run(case(expected, **fields), expect=1, **changes)

    assert named in output
    assert output.endswith("\n1 refused.\n")


def test_a_case_can_say_what_outside_services_answer(run):
    cases = [case(said, services={"risk": said, "harm": "allow"}) for said in ("allow", "ask")]
    denied_first = case("deny", 101, services={"harm": "allow"})

    assert run(*cases, denied_first, guardrails=[SERVICE, CLASSIFIER]) == "3 passed.\n"


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"polices": []}, "There is no resource 'polices'"),
        ({"tools": ["pay"]}, "Each item must hold keys"),
        (policy('context.user.id == "${BOSS}"'), "BOSS is not set, and may change a decision"),
        ({"tools": [PAY, PAY | {"name": "pay2"}]}, "a second name would escape"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_at_its_line(run, changes, said):
    output = run(case(), expect=1, **changes)

    assert said in output
    assert "rules.yaml:" in output


@pytest.mark.parametrize(
    ("cases", "said"),
    [
        ([], "have no `tests`"),
        ([case(), case()], "two cases named 'allow 1'"),
        ([case("allowed")], "expect"),
        ([case(argumnets={})], "argumnets"),
        ([case(time="2030-01-07T09:30:00")], "time"),
        ([case(time=930)], "such as 2030-"),
        ([case(totals={"paid": -1})], "totals"),
        (["pay"], "rules.yaml:"),
    ],
)
def test_missing_or_malformed_cases_are_no_success(run, cases, said):
    assert said in run(*cases, expect=1)


def test_it_names_the_rules_that_no_case_reaches(offline, write):
    statements = [forbid("pay", f'context.user.groups.contains("{group}")') for group in "abc"]
    rules = {
        "policies": [
            *BASE["policies"],
            {"name": "groups", "cedar": "\n".join(statements)},
            {"name": "trial", "mode": "log", "cedar": forbid("pay", "true")},
        ],
        "guardrails": [{"name": "keys", "detector": "patterns", "patterns": ["KEY-1"]}],
        "grants": [grant("pay", conditions={"requireApproval": True})],
    }

    def unreached(*cases):
        return offline.json("policy", "test", write(**BASE | rules, tests=cases))["unreached"]

    assert unreached(case("deny", groups=["b"])) == [
        "policy limit",
        "policy groups, statement 1 (line 1)",
        "policy groups, statement 3 (line 3)",
        "policy trial",
        "guardrail keys",
        "approval on the grant of pay to agent",
    ]
    blocked = case("deny", arguments={"amount": 1, "to": "KEY-1"})
    assert unreached(case("deny", 101, groups=["a", "b", "c"]), case("ask"), blocked) == []


def test_junit_tells_failures_from_refusals_and_is_never_stale(run, tmp_path):
    report = tmp_path / "reports" / "junit.xml"
    cases = [case(name="<a> & b"), case("allow", 101), case("deny", tool="pai")]

    run(*cases, options=["--junit", report], expect=1)

    suite = ElementTree.parse(report).find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert suite.find("testcase").get("name") == "<a> & b"
    assert "policy limit" in suite.find("testcase/failure").get("message")
    run(options=["--junit", report], expect=1)
    assert not report.exists()
    assert "overwrite" in run(case(), options=["--junit", tmp_path / "rules.yaml"], expect=1)


def test_a_server_that_the_operator_declares_counts(run, offline, tmp_path):
    declared = {"shop": {"command": "not-installed-here", "env": {"KEY": "${UNSET_KEY}"}}}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": declared}))
    offline.variables["ORCHESTRATOR_MCP_CONFIG"] = str(tmp_path / "mcp.json")

    assert run(case("deny", 101, policy="limit"), mcpServers=[]) == "1 passed.\n"


def test_http_tools_and_secrets_of_every_shape_need_no_variables(run):
    login = {"tokenUrl": "${LOGIN}/token", "clientId": "${ID}", "clientSecret": "{{secrets.ID}}"}
    http = {"method": "POST", "url": "${API}/pay", "body": {"amount": "{{amount}}"}}
    http |= {"auth": {"type": "oauth2_client_credentials", **login}, "headers": {"Team": "${TEAM}"}}
    changes = {
        "tools": [{"name": "pay", "http": http, "inputSchema": PAY["inputSchema"]}],
        "users": [{"id": "clerk", "roles": ["user"], "email": "${MAIL}"}],
        "credentials": [{"key": "ID", "value": "${SECRET}"}],
        "guardrails": [SERVICE | {"secret": SECRET, "action": "log"}],
    }

    assert run(case(), case("deny", 101), **changes).endswith("2 passed.\n")


def test_a_rule_about_files_needs_a_workspace(run):
    edit = {"name": "pay", "runsIn": "caller", "category": "write"}
    edit["inputSchema"] = schema(path="string")
    rules = policy('context.files.written.contains("outside")')
    rules["tools"] = [edit | {"argumentKinds": {"path": "path"}}]
    where = {"workingDirectory": "/me/app", "workspace": {"project": "/me/app", "home": "/me"}}
    inside, outside = case(arguments={"path": "a"}), case("deny", arguments={"path": "../a"})

    assert run(inside | where, outside | where, **rules) == "2 passed.\n"
    assert "Give the case a `workspace`" in run(outside, expect=1, **rules)


def test_it_loads_none_of_the_slow_libraries_that_only_a_server_needs():
    command = [sys.executable, "-X", "importtime", "-m", "orchestrator_cli", "policy", "test"]
    folder = ROOT / "examples/policy-repository/config"

    done = subprocess.run([*command, folder], env=environment(), capture_output=True, text=True)

    assert done.stdout == "9 passed.\n"
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert loaded & {"cedarpy", "mcp", "aiohttp", "temporalio", "fastapi"} == {"cedarpy"}
