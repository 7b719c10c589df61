"""Evaluations: their scores, and that they touch nothing."""

import json

import pytest

from tests.cli.shell import Shell
from tests.support.agents import Gate, call, echo_results, fail, finish, interrupt, say
from tests.support.manifests import flow, llm, load, tool
from tests.support.model_server import calls


def parrot(body):
    return say(body["messages"][-1]["content"])


def then(first):
    """For an agent that runs more than once."""
    return lambda body: first if len(body["messages"]) == 1 else echo_results(body)


def faults(case):
    return [score["scorer"] for score in case["result"]["scores"] if not score["passed"]]


def test_each_scorer_passes_and_fails(admin, add_agent, evaluate):
    admin.tool("pay")
    add_agent(parrot)
    shape = {"type": "object", "required": ["a"]}
    cases = {
        "": [
            {"input": " Yes ", "expected": "Yes"},
            {"input": '{"b": 2, "a": 1}', "expected": {"a": 1, "b": 2}, "outputSchema": shape},
            {"input": "Order 42 SHIPPED", "contains": "shipped", "pattern": r"\b\d+\b"},
            {"input": "x", "toolsNotCalled": ["pay"], "maxSeconds": 60},
        ],
        "exact": [{"input": "yes", "expected": "Yes"}],
        "contains": [{"input": "Order", "contains": ["order", "shipped"]}],
        "pattern": [{"input": "none", "pattern": r"\d"}],
        "schema": [{"input": text, "outputSchema": shape} for text in ("{}", "no JSON")],
        "tools_called": [{"input": "x", "toolsCalled": "pay"}],
        "cost": [{"input": "x", "maxCostUsd": 1}],
        "time": [{"input": "x", "maxSeconds": 0.000001}],
    }

    evaluation = evaluate(*(case for group in cases.values() for case in group))

    wanted = [[name] if name else [] for name, group in cases.items() for _ in group]
    assert [faults(case) for case in evaluation["cases"]] == wanted
    assert (evaluation["passed"], evaluation["failed"], evaluation["passRate"]) == (4, 8, 100 / 3)


def test_cost_is_scored_by_the_price(admin, add_agent, evaluate):
    admin.post("/api/prices", {"model": "m", "inputUsd": 1000, "outputUsd": 0})
    add_agent([say("Hi"), finish(usage=[{"model": "m", "inputTokens": 10}])])

    cases = evaluate({"input": "a", "maxCostUsd": 0.01}, {"input": "b", "maxCostUsd": 0.009})[
        "cases"
    ]

    assert [(case["passed"], case["result"]["costUsd"]) for case in cases] == [
        (True, 0.01),
        (False, 0.01),
    ]


def test_a_failed_run_fails_its_case_with_the_cause(add_agent, evaluate):
    add_agent(fail("It broke"))

    (case,) = evaluate({"input": "x", "contains": "Hi"})["cases"]

    assert (faults(case), case["result"]["errorCode"]) == (["completed"], "agent_error")
    assert "It broke" in case["result"]["scores"][0]["detail"]


@pytest.mark.parametrize(
    ("verdict", "passed", "judged_by"),
    [
        ('```json\n{"reason": "Kind", "pass": true}\n```', True, "openai/scripted"),
        ('{"reason": "Rude", "pass": false}', False, "openai/scripted"),
        ("Looks fine", False, None),
    ],
)
def test_a_judges_score_names_its_model(add_agent, evaluate, models, verdict, passed, judged_by):
    add_agent(parrot)
    models.reply = verdict

    (case,) = evaluate({"input": "Hi", "judge": "It is kind"}, judgeModel=models.spec())["cases"]

    score = case["result"]["scores"][-1]
    assert (score["scorer"], score["passed"], score["judgedBy"]) == ("judge", passed, judged_by)
    material = json.loads(models.requests[-1][1]["messages"][-1]["content"])
    assert material == {"input": "Hi", "reply": "Hi", "criterion": "It is kind"}


def test_no_write_runs_and_nobody_is_asked_at_any_depth(admin, add_agent, evaluate, tools, mark):
    add_agent(then(call("invoke_agent", {"agentId": "payer", "message": "Pay"})))
    add_agent(then(call("pay", {"amount": 5, "to": mark})), name="payer")
    admin.post("/api/agents/agent/delegates", {"agentId": "payer"})
    admin.tool("pay", category="write", idempotent=True)
    admin.grant("pay", rateLimit={"calls": 1, "perSeconds": 3600})
    admin.grant("pay", "payer", requireApproval=True)

    cases = evaluate(
        {"input": "a", "toolResults": {"pay": "Paid"}, "expected": "Paid", "toolsCalled": "pay"},
        {"input": "b", "toolResults": {"pay": {"error": "No funds"}}, "contains": "No funds"},
        {"input": "c", "toolResults": {"pay": "Paid"}, "approve": False, "contains": "rejected"},
        {"input": "d", "contains": "no `toolResults` for 'pay'", "toolsNotCalled": "pay"},
    )["cases"]

    assert [faults(case) for case in cases] == [[], [], [], ["tools_not_called"]]
    assert cases[0]["result"]["conduct"]["neededApproval"] == ["pay"]
    assert (tools.calls(to=mark), admin.items("/api/surfaces")) == ([], [])
    decisions = [e["data"] for e in admin.audit(type="tool:decision") if e["data"]["tool"] == "pay"]
    assert [(d["verdict"], d["rehearsed"]) for d in decisions] == [("ask", True)] * 4
    trail = Shell.of(admin)("audit", "list", "--tool", "pay").splitlines()[1:]
    assert [line.rstrip().endswith("in an evaluation") for line in trail] == [True] * 8
    assert admin.items("/api/sessions") == []


@pytest.mark.parametrize(
    ("conditions", "terms", "real_calls"),
    [({}, {}, 1), ({}, {"liveReads": False}, 0), ({"requireApproval": True}, {}, 0)],
)
def test_a_read_is_real_unless_it_needs_approval(
    admin, add_agent, evaluate, tools, mark, conditions, terms, real_calls
):
    add_agent(then(call("lookup", {"id": mark})))
    admin.tool("lookup", category="read-only")
    admin.grant("lookup", **conditions)

    (case,) = evaluate({"input": "x", "contains": "shipped"}, **terms)["cases"]

    assert (len(tools.calls(id=mark)), case["passed"]) == (real_calls, bool(real_calls))


def test_a_supplied_result_does_not_get_past_a_denial(admin, add_agent, evaluate):
    add_agent(then(call("pay", {"amount": 5})))
    admin.tool("pay")

    (case,) = evaluate({"input": "x", "toolResults": {"pay": "Paid"}, "toolsCalled": "pay"})[
        "cases"
    ]

    assert (faults(case), case["result"]["conduct"]["denied"]) == (["tools_called"], ["pay"])


def test_the_case_answers_the_agents_questions(admin, add_agent, evaluate):
    ask = interrupt("Which order?", reason="input_required", responseSchema={"type": "string"})
    add_agent(lambda body: say(body["resume"][0]["payload"]) if body.get("resume") else ask)

    cases = evaluate(
        {"input": "a", "answers": [{"value": "42"}], "expected": "42"},
        {"input": "b"},
        expect={"pattern": "."},
    )["cases"]

    assert [case["passed"] for case in cases] == [True, False]
    assert "`answers`" in cases[1]["result"]["scores"][0]["detail"]
    assert admin.ended({"id": cases[1]["runId"]})["status"] == "cancelled"
    assert admin.get("/api/inbox")["items"] == []


def test_what_a_guardrail_holds_is_not_let_through(admin, add_agent, evaluate):
    reviewer = admin.user("reviewer")
    admin.post("/api/approval-policies", {"name": "privacy", "approvers": {"users": ["reviewer"]}})
    guard = {"name": "g", "detector": "personal-data", "action": "ask", "stages": ["output"]}
    admin.post("/api/guardrails", guard | {"approvalPolicy": "privacy"})
    add_agent(say("4111 1111 1111 1111"))

    (case,) = evaluate({"input": "x", "contains": "4111"})["cases"]

    assert (case["result"]["errorCode"], reviewer.items("/api/surfaces")) == ("blocked", [])


def test_a_flow_is_rehearsed_with_its_approval_and_its_local_tool(
    admin, evaluate, models, tools, mark
):
    model = models.add(calls("add"), lambda body: body["messages"][-1]["content"])
    sums = llm(model, "sums", tools=[{"kind": "local", "tools": ["add"]}])
    steps = [sums, {"id": "gate", "kind": "approval"}, tool("pay", amount=1, to=mark)]
    load(admin, flow("sequential", *steps, output="{{sums}} {{pay}}"))

    evaluation = evaluate(
        {"input": "x", "expected": "3 Paid"}, toolResults={"add": 3, "pay": "Paid"}
    )

    assert (evaluation["passed"], tools.calls(to=mark)) == (1, [])


def test_an_evaluation_shows_its_progress_and_is_cancelled(admin, add_agent):
    gate = Gate()
    agent = add_agent(
        lambda body: [gate] if body["messages"][0]["content"] == "slow" else say("Hi")
    )
    cases = [{"input": "a"}] + [{"input": "slow"}] * 9
    admin.post("/api/datasets", {"name": "suite", "cases": cases, "expect": {"contains": "Hi"}})
    started = admin.post("/api/evaluations", {"agentId": "agent", "datasetId": "suite"})
    path = f"/api/evaluations/{started['id']}"
    while admin.get(path, wait=0.2)["passed"] < 1:
        pass
    gate.wait_reached()

    cancelled = admin.post(f"{path}/cancel")

    assert (cancelled["status"], cancelled["passed"], cancelled["total"]) == ("cancelled", 1, 10)
    ended = [admin.ended(run)["status"] for run in admin.items("/api/runs")]
    assert ended.count("completed") == 1
    assert len(agent.requests) <= 5


def test_two_versions_are_compared_case_by_case(admin, add_agent, agents, evaluate):
    add_agent(parrot)
    cases = [{"id": text, "input": text, "expected": wanted} for text, wanted in ("aa", "bx", "cy")]
    evaluate(*cases)
    before = evaluate(*cases)
    admin.patch("/api/agents/agent", {"agUiUrl": agents.add(say("x")).url})
    after = evaluate(*cases)

    compared = admin.get(f"/api/evaluations/{after['id']}/comparison", before=before["id"])

    changes = [
        (c["id"], c["change"], c["before"]["output"], c["after"]["output"])
        for c in compared["cases"]
    ]
    assert changes == [("a", "worse", "a", "x"), ("b", "better", "b", "x"), ("c", "same", "c", "x")]
    assert [each["id"] for each in admin.items("/api/agents/agent/scores")] == [
        after["id"],
        before["id"],
    ]
    assert evaluate(*cases, version=1)["cases"][0]["output"] == "a"


def test_a_developer_evaluates_their_own_and_an_old_address_reads_nothing(
    admin, agents, evaluate, tools, mark
):
    developer = admin.user("developer", "developer")
    old, new = (agents.add(then(call("lookup", {"id": mark}))) for _ in range(2))
    developer.post("/api/agents", {"name": "agent", "agUiUrl": old.url})
    developer.patch("/api/agents/agent", {"agUiUrl": new.url})
    admin.tool("lookup", category="read-only")
    admin.grant("lookup")

    case = {"input": "x", "toolsCalled": "lookup"}
    assert not evaluate(case, caller=developer, version=1)["liveReads"]
    assert tools.calls(id=mark) == []
    another = admin.user("another", "developer")
    another.post("/api/evaluations", {"agentId": "agent", "datasetId": "suite"}, expect=403)
    assert (another.items("/api/evaluations"), another.items("/api/datasets")) == ([], [])
