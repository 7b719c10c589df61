import pytest

from orchestrator.governance.policy.cedar import (
    Approval,
    Caller,
    CedarPolicy,
    CedarTool,
    Engine,
    Ruling,
)
from orchestrator.governance.policy.cedar.statements import Statement
from tests.governance.policy.cedar.support import (
    CALLER,
    OVER_100,
    REFUND,
    STRING,
    engine,
    forbid,
    record,
)

ASK = forbid(OVER_100, '@approval("finance") @reason("A large refund; check it.")')
CHAIN = Caller("requester", [], ["root", "child"])


def test_a_matching_approval_statement_asks():
    rules = engine(large=f"// Two statements; one asks.\n{forbid('false')}\n{ASK}")
    approval = Approval("finance", "large", ASK, "A large refund; check it.")
    ruling = rules.evaluate_call(REFUND, {"amount": 100.01}, CHAIN, CHAIN.chain)
    assert ruling == Ruling(True, ["large"], None, [approval])
    ruling = rules.evaluate_call(REFUND, {"amount": 100}, CHAIN, CHAIN.chain)
    assert ruling == Ruling(True, [], None, [])


@pytest.mark.parametrize(("granted", "lacking"), [(["root"], "child"), (["child"], "root")])
def test_neither_a_permit_nor_an_approval_replaces_a_grant(granted, lacking):
    rules = engine(large=ASK, everything="permit (principal, action, resource);")
    ruling = rules.evaluate_call(REFUND, {"amount": 500}, CHAIN, granted)
    assert ruling == Ruling(False, [], f'Agent "{lacking}" has no grant to call "refund".', [])


def test_an_empty_chain_is_denied():
    assert not engine().evaluate_call(REFUND, {}, Caller("requester", [], []), []).allowed


@pytest.mark.parametrize("agent", CHAIN.chain)
def test_what_binds_one_agent_binds_the_chain(agent):
    condition = f'principal == Agent::"{agent}"'
    rules = engine(large=ASK, stop=forbid(condition, '@reason("Not today.")'))
    ruling = rules.evaluate_call(REFUND, {"amount": 500}, CHAIN, CHAIN.chain)
    assert ruling == Ruling(False, ["stop"], "Not today.", [])
    ruling = engine(ask=forbid(condition, '@approval("leads")')).evaluate_call(
        REFUND, {}, CHAIN, CHAIN.chain
    )
    assert [approval.approval_policy for approval in ruling.approvals] == ["leads"]


def test_an_error_in_an_approval_statement_denies():
    ruling = engine(large=ASK).evaluate_call(REFUND, {"amount": "500"}, CALLER, CALLER.chain)
    assert (ruling.allowed, ruling.policies, ruling.approvals) == (False, ["large"], [])


def test_a_stored_policy_that_does_not_parse_denies():
    ruling = Engine([CedarPolicy("torn", "forbid (")]).evaluate_call(
        REFUND, {}, CALLER, ["support"]
    )
    assert (ruling.allowed, ruling.policies) == (False, ["torn"])


@pytest.mark.parametrize(
    ("scope", "denied"),
    [
        ("action, resource", {"refund", "lookup", "billing", "search"}),
        ('action in Action::"execute", resource', {"refund", "lookup"}),
        ('action in Action::"refund", resource', {"refund"}),
        (
            'action in [Action::"lookup", Action::"delegate"], resource',
            {"lookup", "billing", "search"},
        ),
        ('action, resource == Tool::"tool-2"', {"lookup"}),
        ('action, resource is Tool in Tool::"tool-1"', {"refund"}),
        ("action, resource is Agent", {"billing", "search"}),
        ('action == Action::"delegate", resource == Agent::"billing"', {"billing"}),
    ],
)
def test_a_statement_applies_to_exactly_its_scope(scope, denied):
    rules = Engine([CedarPolicy("stop", f"forbid (principal, {scope});")])
    rulings = {
        tool.name: rules.evaluate_call(tool, {}, CALLER, CALLER.chain)
        for tool in (REFUND, CedarTool("tool-2", "lookup", {}))
    } | {to: rules.evaluate_delegation(to, CALLER, CALLER.chain) for to in ("search", "billing")}
    assert {name for name, ruling in rulings.items() if not ruling.allowed} == denied


def test_a_delegation_needs_its_grant_and_sees_the_user_and_chain():
    rules = engine(
        ask='@approval("leads") forbid (principal, action == Action::"delegate", resource) when '
        '{ context.user.groups.contains("staff") && context.chain == [Agent::"support"] };'
    )
    assert rules.evaluate_delegation("billing", CALLER, CALLER.chain).policies == ["ask"]
    assert not rules.evaluate_delegation("billing", CALLER, []).allowed


def test_odd_characters_stay_text():
    odd, literal = 'a"\\\0\n🙂', r'"a\"\\\0\n🙂"'
    tool = CedarTool(odd, odd, record(**{odd: STRING}))
    rules = engine(
        tool,
        odd=f"forbid (principal == Agent::{literal}, action == Action::{literal}, "
        f"resource == Tool::{literal}) when {{ context.user.id == {literal} "
        f"&& context.user.groups.contains({literal}) && context.args[{literal}] == {literal} }};",
    )
    caller = Caller(odd, [odd, "\ud800"], [odd])
    assert rules.evaluate_call(tool, {odd: odd}, caller, [odd]).reason.endswith("forbids this.")
    assert rules.evaluate_call(tool, {odd: "\ud800"}, caller, [odd]).allowed


def test_a_call_looks_only_at_the_statements_that_may_be_about_its_tool(monkeypatch):
    scopes = {
        "by-name": 'action == Action::"refund", resource',
        "other-name": 'action == Action::"pay", resource',
        "open": "action, resource",
        "by-id": 'action, resource == Tool::"tool-1"',
        "other-id": 'action in Action::"execute", resource == Tool::"tool-2"',
        "in-a-list": 'action in [Action::"pay", Action::"refund"], resource',
        "any-tool": 'action in Action::"execute", resource is Tool',
    }
    rules = Engine([CedarPolicy(n, f"forbid (principal, {s});") for n, s in scopes.items()])
    seen, can_match = [], Statement.can_match
    monkeypatch.setattr(
        Statement, "can_match", lambda it, *call: seen.append(it.policy) or can_match(it, *call)
    )

    ruling = rules.evaluate_call(REFUND, {}, CALLER, CALLER.chain)

    assert ruling.policies == seen == ["by-name", "open", "by-id", "in-a-list", "any-tool"]
