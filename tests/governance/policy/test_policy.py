"""Nothing runs unauthorised."""

import pytest

from tests.support.agents import call, echo_results, say
from tests.support.stack import error_of

OVER_100 = """
forbid (principal, action == Action::"pay", resource)
when { context.args.amount.greaterThan(decimal("100.0")) };
"""
ASK_FINANCE = '@approval("finance")' + OVER_100


@pytest.fixture
def pay(admin, user, add_agent, mark):
    """Runs an agent that pays the amount in its input."""

    def declare(body):
        return call("pay", f'{{"to": "{mark}"{body["messages"][-1]["content"]}}}')

    add_agent(
        lambda body: declare(body) if body["messages"][-1]["role"] == "user" else echo_results
    )
    admin.tool("pay", category="write")
    return lambda amount=5: user.run(f', "amount": {amount}' if amount is not None else " ")


@pytest.fixture
def finance(admin):
    admin.post("/api/approval-policies", {"name": "finance", "approvers": {"groups": ["finance"]}})
    return admin.user("approver", groups=["finance"])


def result_of(user, run):
    return user.messages(user.wait(run), "tool")[-1]


@pytest.mark.parametrize(
    ("permissions", "offered", "runs"),
    [
        (["read"], True, False),
        (["read", "execute"], True, False),
        (["execute", "write"], False, True),
        (["read", "execute", "write"], True, True),
    ],
)
def test_permissions_decide_what_is_shown_and_what_runs(
    admin, user, add_agent, tools, mark, permissions, offered, runs
):
    agent = add_agent(call("pay", {"amount": 1, "to": mark}), say("."))
    admin.tool("pay", category="Write")
    admin.grant("pay", permissions=permissions)

    user.run()

    assert bool(agent.requests[0]["tools"]) == offered
    assert bool(tools.calls(to=mark)) == runs


@pytest.mark.parametrize(
    ("risk_class", "risk", "category", "asks"),
    [
        ("supervised", "low", "read-only", False),
        ("supervised", "low", None, True),
        ("supervised", "high", "read-only", True),
        ("semi-autonomous", "medium", "write", False),
        ("semi-autonomous", "high", "write", True),
        ("autonomous", "high", "write", False),
        ("autonomous", "critical", "write", True),
    ],
)
def test_the_risk_class_decides_what_needs_approval(
    admin, user, add_agent, risk_class, risk, category, asks
):
    add_agent(call("echo", {"text": "x"}), say("."), riskClassification=risk_class)
    admin.tool("echo", riskLevel=risk, category=category)
    admin.grant("echo")

    assert user.run()["status"] == ("awaiting_input" if asks else "completed")


def test_only_administrators_approve_a_critical_tool(admin, user, pay):
    admin.patch("/api/tools/pay", {"riskLevel": "critical"})
    admin.grant("pay")
    (surface,) = user.pending(run := pay())

    user.approve(surface, expect=403)
    admin.approve(surface)

    assert user.wait(run)["output"] == "paid 5"


def test_an_approval_rule_asks_its_approvers_only_above_the_limit(admin, user, pay, finance):
    admin.grant("pay")
    admin.policy(ASK_FINANCE, "large payments")

    assert pay(100)["output"] == "paid 100"
    (surface,) = finance.pending(run := pay(100.01))
    assert [reason["policy"] for reason in surface["reasons"]] == ["large payments"]
    user.approve(surface, expect=403)
    admin.approve(surface, expect=403)
    finance.approve(surface)

    assert user.wait(run)["output"] == "paid 100.01"


def test_an_ungranted_call_that_matches_an_approval_rule_is_denied(admin, user, pay, finance):
    admin.policy(ASK_FINANCE)
    admin.policy("permit (principal, action, resource);", "permits widen nothing")

    run = pay(500)

    assert error_of(result_of(user, run)) == "denied"
    assert admin.items("/api/surfaces") == []


def test_a_grant_that_could_never_call_its_tool_warns(admin, add_agent):
    add_agent()
    admin.tool("pay", category="write")

    grant = admin.grant("pay", permissions=["read", "execute"])

    assert "Add the permission `write`" in grant["warnings"][0]
    assert not admin.patch(f"/api/grants/{grant['id']}", {"permissions": ["read"]}).get("warnings")


def test_a_missing_approval_policy_denies(admin, user, pay):
    admin.grant("pay")
    assert "no approval policy 'finance'" in admin.policy(ASK_FINANCE)["warnings"][0]

    assert error_of(result_of(user, pay(500))) == "denied"


@pytest.mark.parametrize("schema", ["the server's", "lenient"])
def test_a_forbid_on_an_amount_holds_however_it_is_written(admin, user, pay, tools, mark, schema):
    if schema == "lenient":
        amount = {"type": ["number", "string", "null"]}
        admin.patch("/api/tools/pay", {"inputSchema": {"properties": {"amount": amount}}})
    admin.grant("pay")
    admin.policy(OVER_100, "limit")

    for amount in ('"500"', 500, 100.5, 100.00001, "null", None, 10**30, "1e300", 2**63):
        run = pay(amount)
        assert error_of(result_of(user, run)) in ("denied", "invalid_arguments"), amount

    assert tools.calls(to=mark) == []
    (decision,) = admin.audit(run, type="tool:decision")
    assert (decision["data"]["verdict"], decision["data"]["policies"]) == ("deny", ["limit"])
    assert pay(99.5)["output"] == "paid 99.5"


def test_a_policy_sees_the_user_and_their_groups(admin, user, pay):
    admin.grant("pay")
    admin.policy(
        'forbid (principal, action, resource) unless { context.user.groups.contains("x") };'
    )

    assert error_of(result_of(user, pay())) == "denied"
    admin.patch("/api/users/requester", {"groups": ["x"]})
    assert pay()["output"] == "paid 5"


@pytest.mark.parametrize("withdrawal", ["grant", "forbid"])
def test_authority_withdrawn_while_an_approval_waits_denies(
    admin, user, pay, tools, mark, withdrawal
):
    grant = admin.grant("pay", requireApproval=True)
    (surface,) = user.pending(run := pay(500))

    if withdrawal == "grant":
        admin.delete(f"/api/grants/{grant['id']}")
    else:
        admin.policy(OVER_100)
    user.approve(surface)

    assert error_of(result_of(user, run)) == "denied"
    assert tools.calls(to=mark) == []


@pytest.mark.parametrize("change", ["target", "requirements"])
def test_an_approval_does_not_cover_a_call_that_has_changed(
    admin, user, pay, finance, tools, mark, change
):
    admin.grant("pay", requireApproval=True)
    (first,) = user.pending(run := pay(500))

    if change == "target":
        admin.patch("/api/mcp-servers/tools", {"url": f"{tools.url}?elsewhere"})
    else:
        admin.policy(ASK_FINANCE)
    user.approve(first)

    assert user.wait(run)["status"] == "awaiting_input"
    (second,) = user.pending(run)
    assert second["id"] != first["id"]
    assert tools.calls(to=mark) == []


def test_a_policy_that_does_not_validate_is_refused(admin, pay):
    body = {"name": "typo", "cedar": OVER_100.replace("amount", "amuont")}

    problem = admin.post("/api/policies", body, expect=422)

    assert problem["code"] == "invalid_policy"
    assert "amuont" in problem["detail"]


def test_a_tool_cannot_be_changed_out_from_under_a_policy(admin, pay):
    admin.policy(OVER_100)

    admin.patch("/api/tools/pay", {"inputSchema": {"properties": {}}}, expect=422)
    admin.patch("/api/tools/pay", {"name": "pay2"}, expect=422)
    admin.delete("/api/tools/pay", expect=422)
    admin.post("/api/tools", {"name": "alias", "mcpEndpoint": "mcp://tools/pay"}, expect=409)
