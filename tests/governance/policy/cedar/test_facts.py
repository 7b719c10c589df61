"""How facts reach a statement, and which statements about facts can be saved."""

from decimal import Decimal

import pytest

from orchestrator.domain.facts import Facts
from orchestrator.governance.policy.cedar import (
    CedarPolicy,
    CedarTool,
    CedarTotal,
    Engine,
    PolicyError,
    client_tool,
    validate,
    validate_types,
)
from tests.governance.policy.cedar.support import CALLER, NUMBER, STRING, forbid, record

REFUND = CedarTool("tool-1", "refund", record(amount=NUMBER, iban=STRING, customer=STRING))
QUERY = CedarTool(
    "tool-2", "query", record(text=STRING), frozenset({"sql", "shell", "url", "email"})
)
TOTALS = {"refunded": CedarTotal(True, ["customer"]), "calls": CedarTotal(False)}
OVER_500 = 'context.totals.refunded.greaterThan(decimal("500.0"))'
BERLIN = '@timezone("Europe/Berlin")'
TAGGED = 'resource.tags.contains("db")'


def on(action, condition):
    return f"forbid (principal, {action}, resource) when {{ {condition} }};"


def on_query(condition):
    return on('action == Action::"query"', condition)


def on_all(condition):
    return on('action in Action::"execute"', condition)


def saved(text, tools=(REFUND, QUERY)):
    return validate([CedarPolicy("p", text)], tools, None, TOTALS)


def ruling(text, **facts):
    saved(text)
    tool = QUERY if '"query"' in text else REFUND
    engine = Engine([CedarPolicy("p", text)])
    return engine.evaluate_call(tool, {}, CALLER, CALLER.chain, Facts(**facts))


@pytest.mark.parametrize(
    ("text", "matching", "other"),
    [
        (forbid(OVER_500), {"totals": {"refunded": "500.00001"}}, {"totals": {"refunded": "500"}}),
        (forbid("context.totals.calls > 2"), {"totals": {"calls": 3}}, {"totals": {"calls": 2}}),
        (
            forbid('context.untrustedArgs.contains("iban")'),
            {"untrusted_args": ["iban"]},
            {"untrusted_args": []},
        ),
        (
            forbid("!context.untrustedArgs.isEmpty()"),
            {"untrusted_args": ["iban"]},
            {"untrusted_args": []},
        ),
        (
            forbid('context.now > datetime("2030-01-01")'),
            {"now": "2030-01-01T00:00:00.001Z"},
            {"now": "2030-01-01T00:30:00+01:00"},
        ),
        (
            forbid("context.time.weekday == 7 && context.time.minute == 59"),
            {"now": "2030-01-06T23:59:00Z"},
            {"now": "2030-01-07T00:59:00Z"},
        ),
        (
            forbid("context.time.hour == 9", BERLIN),
            {"now": "2030-07-01T07:00:00Z"},
            {"now": "2030-01-01T07:00:00Z"},
        ),
        (
            forbid('resource.riskLevel == "high" && resource.category == ""'),
            {"resource": {"riskLevel": "high"}},
            {"resource": {"riskLevel": "low"}},
        ),
        (
            forbid('principal.tags.contains("public")'),
            {"agent_tags": {"support": ["public"]}},
            {"agent_tags": {"support": []}},
        ),
        (
            on_query('context.sql.tables.contains("salaries")'),
            {"sql": {"kinds": ["select"], "tables": ["salaries"]}},
            {"sql": {"kinds": ["select"], "tables": []}},
        ),
        (
            on_query('!context.paths.allUnder.contains("/data")'),
            {"paths": {"allUnder": ["/"], "anyUnder": ["/", "/data"]}},
            {"paths": {"allUnder": ["/", "/data"], "anyUnder": ["/", "/data"]}},
        ),
        (
            on_query('!["corp.example"].containsAll(context.emailDomains)'),
            {"email_domains": ["corp.example", "evil.example"]},
            {"email_domains": ["corp.example"]},
        ),
    ],
)
def test_a_statement_matches_by_its_facts_and_denies_without_them(text, matching, other):
    assert ruling(text, **matching).reason == 'Policy "p" forbids this.'
    assert ruling(text, **other).allowed
    assert "could not be checked" in ruling(text).reason


def test_each_statement_has_its_own_time_zone():
    ask = forbid("context.time.hour == 8", f'@approval("berlin") {BERLIN}')
    ask += forbid("context.time.hour == 7", '@approval("utc")')
    ask += forbid("context.time.hour == 7", '@approval("tokyo") @timezone("Asia/Tokyo")')
    asked = ruling(ask, now="2030-01-01T07:00:00Z").approvals
    assert [each.approval_policy for each in asked] == ["berlin", "utc"]


def test_an_unknown_fact_denies_with_its_cause_even_where_a_match_would_only_ask():
    text = '@approval("dba") ' + on_query('context.sql.kinds.contains("drop")')
    denied = ruling(text, unknown={"sql": "`text` does not parse"})
    assert not denied.allowed
    assert "the fact sql is unknown (`text` does not parse)" in denied.reason


@pytest.mark.parametrize("total", [Decimal("1e15"), Decimal("1e999999999")])
def test_a_total_that_cedar_cannot_hold_denies(total):
    assert "too large" in ruling(forbid(OVER_500), totals={"refunded": total}).reason


def test_an_unknown_fact_is_harmless_behind_a_test_that_fails():
    text = on_all(f'{TAGGED} && context.sql.kinds.contains("drop")')
    assert ruling(text, resource={"tags": []}, unknown={"sql": "there is none"}).allowed
    assert not ruling(text, resource={"tags": ["db"]}, unknown={"sql": "there is none"}).allowed


def test_only_statements_in_scope_read_facts():
    text = forbid(OVER_500) + on_query("context.hosts.isEmpty()")
    text += 'forbid (principal == Agent::"other", action, resource) when { context.time.hour > 1 };'
    engine = Engine([CedarPolicy("p", text)])
    assert engine.facts_read(REFUND, CALLER) == {"totals.refunded"}
    assert engine.facts_read(QUERY, CALLER) == {"hosts"}
    assert engine.facts_read(None, CALLER) == set()
    assert not Engine([CedarPolicy("p", forbid('context.args.tags == "a"'))]).reads_facts


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (forbid('context.untrustedArgs.contains("ibna")'), 'Did you mean "iban"'),
        (forbid('context.untrustedArgs.containsAny(["iban", "text"])'), 'named "text"'),
        (on_all('["ibna"].containsAny(context.untrustedArgs)'), 'named "ibna"'),
        (on("action", "context.untrustedArgs.isEmpty()"), "A delegation has no arguments"),
        (forbid("context.totals.cals > 1"), 'no total is named "cals". Did you mean "calls"'),
        (forbid("context.totals.refunded > 1"), "a sum is a decimal"),
        (forbid('context.totals.calls.lessThan(decimal("1.0"))'), "a count with `> 100`"),
        (on_query(OVER_500), "kept apart by an argument"),
        (forbid("context.totals == context.totals"), "as a whole"),
        (forbid("context.sql.kinds.isEmpty()"), "an argument of the kind sql"),
        (on_all("context.paths.allUnder.isEmpty()"), "of the kind path or shell"),
        (forbid(f"{TAGGED} && context.hosts.isEmpty()"), "of the kind url"),
        (on_query("context has sql && context.sql.kinds.isEmpty()"), "with `has`"),
        (on_query("context has sql.kinds"), "with `has`"),
        (forbid("context.totals has calls"), "with `has`"),
        (on_query('context.sql.kinds.contains("SELECT")'), "Use one of select, insert"),
        (on_query('context.sql.tables.contains("Salaries")'), 'write "salaries"'),
        (on_query('context.hosts == ["Example.com"]'), 'write "example.com"'),
        (on_query('context.hosts.contains("*.example.com")'), "alone and in full"),
        (on_query('["@corp.example"].containsAll(context.emailDomains)'), "alone and in full"),
        (on_query('context.paths.anyUnder.contains("/etc/")'), 'at the end: "/etc"'),
        (on_query("context.sql.table.isEmpty()"), "has kinds and tables"),
        (forbid('resource.riskLevel == "High"'), "Use one of low, medium"),
        (on("action", 'resource.server == "a"'), "resource is Tool"),
        (forbid('Agent::"a".tags.isEmpty()'), "only `principal` and `resource`"),
        (forbid("context.time.day == 1"), "hour, minute and weekday"),
        (forbid("context.time.hour > 1", '@timezone("Europe/Berln")'), 'mean "Europe/Berlin"'),
        (forbid("context.time.hour > 1", '@timezone("../../etc")'), "no time zone"),
        (forbid("context.time.hour > 1", "@timezone"), "no time zone"),
        (forbid('context.now > datetime("2030-01-01")', BERLIN), "only to `context.time`"),
    ],
)
def test_a_statement_that_could_not_work_is_refused(text, complaint):
    with pytest.raises(PolicyError) as refusal:
        saved(text)
    assert complaint in str(refusal.value)


@pytest.mark.parametrize(
    "text",
    [
        on("action", TAGGED),
        on("action", "context.totals.calls > 100 || context.time.hour < 6"),
        on_all('context.untrustedArgs.containsAny(["iban", "text"])'),
        on_all('action == Action::"query" && context.programs.contains("RM")'),
        on_all(f"{TAGGED} && {OVER_500}"),
    ],
)
def test_a_wide_statement_is_accepted_if_it_can_work(text):
    assert saved(text) == []


def test_a_statement_for_tools_to_come_warns_if_none_has_its_fact():
    (warning,) = saved(on_all(f"{TAGGED} && context.sql.kinds.isEmpty()"), [REFUND])
    assert "Set argumentKinds" in warning


def test_a_statement_about_a_manifests_own_tool_does_not_hold_back_other_changes():
    text = on('action == Action::"paint"', 'context.untrustedArgs.contains("colour")')
    assert saved(text, [client_tool("paint")]) == []
    validate_types([CedarPolicy("p", text)], [REFUND])
