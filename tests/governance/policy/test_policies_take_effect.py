"""A statement that could never do what it says is refused, and the others reach every tool."""

import pytest

from orchestrator.governance.policy.cedar import CedarPolicy, Engine
from tests.governance.policy.cedar.support import CALLER, OVER_100, REFUND
from tests.support.agents import call, echo_results
from tests.support.manifests import flow, load
from tests.support.stack import error_of

UNDER_100 = 'context.args.amount.lessThan(decimal("100.0"))'
SCHEMA = {"type": "object", "properties": {"amount": {"type": "number"}}}


def refusal(admin, cedar):
    problem = admin.post("/api/policies", {"name": "rule", "cedar": cedar}, expect=422)
    assert problem["code"] == "invalid_policy"
    return problem["detail"]


def test_statements_without_effect_are_refused_by_name(admin, add_agent):
    add_agent(name="My agent", id="mine")
    admin.tool("pay")
    admin.tool("echo")
    pay = '(principal, action == Action::"pay", resource)'
    refused = {
        f"permit {pay} when {{ {UNDER_100} }};": "forbid … unless",
        f"permit {pay} unless {{ {OVER_100} }};": "forbid … unless",
        'forbid (principal == Agent::"mien", action, resource);': 'Did you mean "mine"?',
        'forbid (principal == Agent::"My agent", action, resource);': 'Did you mean "mine"?',
        'forbid (principal, action, resource == Agent::"nobody");': '"nobody"',
        f'forbid {pay} when {{ context.chain.contains(Agent::"nobody") }};': '"nobody"',
        'forbid (principal, action, resource == Tool::"pya");': 'no tool has the id "pya"',
        'forbid (principal, action == Action::"pay", resource == Tool::"echo");': "never match",
    }

    for cedar, message in refused.items():
        assert message in refusal(admin, cedar), cedar


def test_what_a_policy_names_cannot_be_deleted_from_under_it(admin, add_agent):
    add_agent()
    admin.tool("pay")
    admin.policy('forbid (principal == Agent::"agent", action, resource == Tool::"pay");')

    for path in ("/api/agents/agent", "/api/tools/pay"):
        assert 'Policy "rule"' in admin.delete(path, expect=422)["detail"]

    admin.delete("/api/policies/rule")
    admin.delete("/api/agents/agent")


def test_a_stored_permit_with_conditions_is_a_limit():
    text = f'permit (principal, action == Action::"refund", resource) when {{ {UNDER_100} }};'
    rules = Engine([CedarPolicy("stored", text)])

    assert rules.evaluate_call(REFUND, {"amount": 5}, CALLER, CALLER.chain).allowed
    ruling = rules.evaluate_call(REFUND, {"amount": 5000}, CALLER, CALLER.chain)
    assert (ruling.allowed, ruling.policies) == (False, ["stored"])


@pytest.fixture
def spend(user, add_agent):
    """Runs an agent that calls a tool of the run's own client."""

    def step(body):
        last = body["messages"][-1]
        if last["role"] != "user":
            return echo_results
        name, amount = last["content"].split()
        return call(name, {"amount": int(amount)})

    add_agent(step)
    return lambda amount=5, name="spend": user.run(
        f"{name} {amount}", clientTools=[{"name": name, "inputSchema": SCHEMA}]
    )


def kinds_pending(user, run):
    return [surface["kind"] for surface in user.pending(user.wait(run))]


@pytest.mark.parametrize("name", ["spend", "delegate", "execute"])
def test_a_forbid_on_all_tools_reaches_a_clients_tool(admin, user, spend, name):
    admin.policy('forbid (principal == Agent::"agent", action in Action::"execute", resource);')

    assert error_of(*user.messages(spend(name=name), "tool")) == "denied"
    assert admin.items("/api/surfaces") == []


def test_an_approval_rule_holds_a_clients_tool_back(admin, user, spend):
    finance = admin.user("approver")
    rules = {"name": "finance", "approvers": {"users": ["approver"]}, "allowEdit": True}
    admin.post("/api/approval-policies", rules)
    admin.policy(
        '@approval("finance") forbid (principal, action, resource == Tool::"client:spend") '
        f"when {{ {OVER_100} }};"
    )
    assert kinds_pending(user, spend(5)) == ["client_tool"]

    run = spend(500)
    assert kinds_pending(user, run) == ["tool_approval"]
    (card,) = finance.pending(run)
    finance.approve(card, editedArgs={"amount": 200}, expect=422)
    finance.approve(card)

    assert kinds_pending(user, run) == ["client_tool"]
    user.answer(*user.pending(run), result="Spent")
    assert user.wait(run)["output"] == "Spent"


def test_a_supervised_agent_asks_before_a_clients_tool(admin, user, spend):
    admin.patch("/api/agents/agent", {"riskClassification": "supervised"})

    assert kinds_pending(user, spend()) == ["tool_approval"]


def test_a_forbid_can_name_a_manifests_local_tool(admin, user):
    local = {"kind": "local", "name": "spend", "params": {"amount": 500}}
    load(admin, flow("sequential", {"id": "step", "kind": "tool", "tool": local}, id="agent"))
    admin.policy(f'forbid (principal, action == Action::"spend", resource) when {{ {OVER_100} }};')

    run = user.run(clientTools=[{"name": "spend", "inputSchema": SCHEMA}])

    (decision,) = admin.audit(run, type="tool:decision")
    assert (decision["data"]["verdict"], decision["data"]["policies"]) == ("deny", ["rule"])
    assert admin.items("/api/surfaces") == []
