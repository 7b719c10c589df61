"""A service's user gets no exemption that was written for the account of the same name."""

import pytest

from orchestrator.governance.policy.cedar import Caller
from tests.governance.policy.cedar.support import REFUND, engine, forbid
from tests.support.agents import call, say

ACCOUNT = Caller("alice", [], ["support"], "alice")
NAMESAKE = Caller("alice", [], ["support"], "shop", has_namesake=True)
CUSTOMER = Caller("alice", [], ["support"], "shop")


@pytest.mark.parametrize(
    ("condition", "allowed"),
    [
        ('context.user.id != "alice"', [ACCOUNT, CUSTOMER]),
        ('!["bob", "alice"].contains(context.user.id)', [ACCOUNT, CUSTOMER]),
        ('context.user.id == "alice"', []),
        ('context.user.id != "alice" || context.user.account != "shop"', [NAMESAKE, CUSTOMER]),
        ('context.user.account != "alice"', [ACCOUNT]),
        ("context.user.id != context.args.note", [ACCOUNT, NAMESAKE, CUSTOMER]),
    ],
)
def test_whom_a_name_covers(condition, allowed):
    rules = engine(limit=forbid(condition))

    assert allowed == [
        caller
        for caller in (ACCOUNT, NAMESAKE, CUSTOMER)
        if rules.evaluate_call(REFUND, {"note": "alice"}, caller, ["support"]).allowed
    ]


def test_a_namesake_is_not_exempt_from_an_approval_or_a_ban_on_delegation():
    rules = engine(
        ask=forbid('context.user.id != "alice"', '@approval("finance")'),
        ban='forbid (principal, action == Action::"delegate", resource) '
        'unless { context.user.id == "alice" };',
    )

    for caller, is_exempt in ((ACCOUNT, True), (NAMESAKE, False)):
        assert (not rules.evaluate_call(REFUND, {}, caller, ["support"]).approvals) is is_exempt
        assert rules.evaluate_delegation("other", caller, ["support"]).allowed is is_exempt


def test_a_run_for_a_namesake_is_denied_and_explained_alike(admin, add_agent):
    add_agent(*[call("pay", {"amount": 1}), say("Done")] * 2)
    admin.tool("pay")
    admin.grant("pay")
    admin.policy('forbid (principal, action, resource) unless { context.user.id == "alice" };')
    alice, shop = admin.user("alice"), admin.user("shop", "service")

    for run, verdict in ((alice.run(), "allow"), (shop.run(onBehalfOf="alice"), "deny")):
        (event,) = admin.audit(run, type="tool:decision")
        decision = admin.get(f"/api/decisions/{event['id']}")
        assert decision["then"]["verdict"] == decision["now"]["verdict"] == verdict
