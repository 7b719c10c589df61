"""Evaluates tool calls and delegations against Cedar policies."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cedarpy

from orchestrator.domain.facts import NO_FACTS, Facts
from orchestrator.domain.json import JsonObject, well_formed_text
from orchestrator.governance.policy.cedar import caseless
from orchestrator.governance.policy.cedar.argument_types import Reads, type_of_arguments
from orchestrator.governance.policy.cedar.arguments import Converted, convert
from orchestrator.governance.policy.cedar.conditions import WITHHELD, format_path
from orchestrator.governance.policy.cedar.fact_values import FactValues, convert_facts
from orchestrator.governance.policy.cedar.model import (
    DEFAULT_APPROVERS,
    DELEGATE,
    EXECUTE,
    Approval,
    Caller,
    CedarPolicy,
    CedarTool,
    PolicyError,
    Ruling,
    uid,
)
from orchestrator.governance.policy.cedar.statements import Statement, parse

# An agent that holds the grant is a member of this entity, so one permit serves every grant.
_GRANT = uid("Grant", "held")
_GRANT_PERMIT = {
    "effect": "permit",
    "principal": {"op": "in", "entity": _GRANT},
    "action": {"op": "All"},
    "resource": {"op": "All"},
    "conditions": [],
}
_FAILED_STATEMENT = re.compile(r"error while evaluating policy `(\d+)`: (.*)", re.DOTALL)
# Cedar's other messages may quote an argument, so only these words are passed on.
_SAFE_CAUSE = re.compile(
    r"integer overflow|recursion limit reached|type error: expected \w+, got \w+"
    r"|error while evaluating `\w+` extension function|record does not have the attribute"
)


@dataclass(frozen=True)
class _Rules:
    """The statements that can apply to one action. Each one's position is its id in Cedar."""

    statements: list[Statement]
    deciding: cedarpy.PolicySet
    asking: cedarpy.PolicySet
    reads: Reads
    facts_by_agent: dict[str | None, set[str]]
    """The facts that are read, by the agent that the statement's scope names."""

    @classmethod
    def of(cls, statements: list[Statement]) -> "_Rules":
        deciding: JsonObject = {"grant": _GRANT_PERMIT}
        asking: JsonObject = {}
        for position, statement in enumerate(statements):
            (asking if statement.approval else deciding)[str(position)] = statement.compiled
        reads = Reads.of_arguments(statement.usage for statement in statements)
        facts: dict[str | None, set[str]] = {}
        for statement in statements:
            facts.setdefault(statement.agent, set()).update(statement.usage.facts)
        return cls(statements, _policy_set(deciding), _policy_set(asking), reads, facts)

    @cached_property
    def ignoring_uri_case(self) -> "_Rules":
        return _Rules.of(
            [replace(each, compiled=caseless.rewrite(each.compiled)) for each in self.statements]
        )

    def facts_read(self, caller: Caller) -> set[str]:
        by_agent = self.facts_by_agent
        return {fact for agent in (None, *caller.chain) for fact in by_agent.get(agent, ())}

    def matched(self, results: Iterable[cedarpy.AuthzResult]) -> list[Statement]:
        ids = {each for result in results for each in result.diagnostics.reasons} - {"grant"}
        return [self.statements[position] for position in sorted(map(int, ids))]


class Engine:
    """Evaluates one version of the policies.

    If any of them fails to parse, it denies everything.
    """

    def __init__(self, policies: Sequence[CedarPolicy]) -> None:
        self._statements: list[Statement] = []
        self._broken: dict[str, str] = {}
        self._rules: dict[tuple[str | None, ...], _Rules] = {}
        for policy in policies:
            try:
                self._statements += map(_as_enforced, parse(policy))
            except PolicyError as error:
                self._broken[policy.name] = str(error)
        self._named = {id for each in self._statements for _, id in each.usage.entities}
        self._positions: dict[str | None, list[int]] = {}
        for position, statement in enumerate(self._statements):
            for name in _filed_under(statement):
                self._positions.setdefault(name, []).append(position)
        self.all_facts_read = {fact for each in self._statements for fact in each.usage.facts}
        self.reads_facts = bool(self.all_facts_read)

    def facts_read(self, tool: CedarTool | None, caller: Caller) -> set[str]:
        """Returns the facts that statements in scope read. No tool stands for a delegation."""
        if tool is None:
            return self._rules_for(DELEGATE, {"type": "Agent"}).facts_read(caller)
        return self._rules_for(tool.name, uid("Tool", tool.id)).facts_read(caller)

    def compared_with(self, fact: str, tool: CedarTool) -> set[str] | None:
        """Returns the strings that the tool's statements look for in a fact.

        None means that one of them reads the fact and names no string.
        """
        named = [
            {text for path, text in statement.usage.compared if path == (fact,)}
            for statement in self._rules_for(tool.name, uid("Tool", tool.id)).statements
            if fact in statement.usage.facts
        ]
        return set().union(*named) if all(named) else None

    def evaluate_call(
        self,
        tool: CedarTool,
        arguments: JsonObject,
        caller: Caller,
        granted: Collection[str],
        facts: Facts = NO_FACTS,
        *,
        ignore_uri_case: bool = False,
    ) -> Ruling:
        if refusal := self._refusal(caller, granted, f'call "{tool.name}"'):
            return refusal
        resource = uid("Tool", tool.id)
        rules = self._rules_for(tool.name, resource)
        roundings = convert(arguments, type_of_arguments(tool.input_schema, rules.reads))
        values = convert_facts(facts, rules.facts_read(caller), is_delegation=False)
        if ignore_uri_case:
            rules = rules.ignoring_uri_case
            folded = {caseless.FOLDED_URI: caseless.fold(well_formed_text(arguments["uri"]))}
            roundings = (replace(each, context=each.context | folded) for each in roundings)
        return _strictest(
            _evaluate(applying, tool.name, resource, reading, each, values)
            for each in roundings
            for applying, reading in _interpretations(rules, caller)
        )

    def evaluate_delegation(
        self,
        target_agent_id: str,
        caller: Caller,
        granted: Collection[str],
        facts: Facts = NO_FACTS,
    ) -> Ruling:
        if refusal := self._refusal(caller, granted, "delegate to this agent"):
            return refusal
        # Agents choose the target, so it is left out of the cache key to keep the cache bounded.
        rules = self._rules_for(DELEGATE, {"type": "Agent"})
        values = convert_facts(facts, rules.facts_read(caller), is_delegation=True)
        target = uid("Agent", target_agent_id)
        return _strictest(
            _evaluate(applying, DELEGATE, target, reading, Converted(), values)
            for applying, reading in _interpretations(rules, caller)
        )

    def _refusal(self, caller: Caller, granted: Collection[str], attempted: str) -> Ruling | None:
        """Checks grants outside Cedar, so that an administrator's permit cannot replace a grant."""
        if not caller.chain:
            return _denied([], [f"No agent is asking to {attempted}."])
        for agent in caller.chain:
            if agent not in granted:
                return _denied([], [f'Agent "{agent}" has no grant to {attempted}.'])
        return _denied(self._broken, self._broken.values()) if self._broken else None

    def _rules_for(self, action: str, resource: JsonObject) -> _Rules:
        # Clients choose their tools' names, so names that no statement uses share one cache entry.
        names = (action, resource.get("id"))
        key = (resource["type"], *(name if name in self._named else None for name in names))
        if key not in self._rules:
            positions = {n for name in (*names, EXECUTE) for n in self._positions.get(name, ())}
            candidates = (self._statements[position] for position in sorted(positions))
            in_scope = [each for each in candidates if each.can_match(action, resource)]
            self._rules[key] = _Rules.of(in_scope)
        return self._rules[key]


def _filed_under(statement: Statement) -> Iterable[str]:
    """The tool's id or the actions that its scope names. EXECUTE stands for an open scope."""
    if statement.resource and statement.resource["type"] == "Tool":
        return [statement.resource["id"]]
    return statement.actions or [EXECUTE]


def _as_enforced(statement: Statement) -> Statement:
    """Turns a conditional permit into a forbid of every call that its conditions do not match.

    Such a permit cannot be saved, but one may already be stored.
    """
    if not statement.is_conditional_permit:
        return statement
    tests = [
        clause["body"] if clause["kind"] == "when" else {"!": {"arg": clause["body"]}}
        for clause in statement.compiled["conditions"]
    ]
    unless = {"kind": "unless", "body": _all_of(tests)}
    forbid = statement.compiled | {"effect": "forbid", "conditions": [unless]}
    return replace(statement, compiled=forbid)


def _all_of(tests: list[JsonObject]) -> JsonObject:
    """Joins the tests with `&&` in a balanced tree, because Cedar limits the depth of JSON."""
    if half := len(tests) // 2:
        return {"&&": {"left": _all_of(tests[:half]), "right": _all_of(tests[half:])}}
    return tests[0]


def _interpretations(rules: _Rules, caller: Caller) -> Iterator[tuple[_Rules, Caller]]:
    """Yields each set of rules to evaluate, with the caller to evaluate it for.

    A bare name in a statement may mean the account rather than a service's user of that name. Such
    a user is therefore also evaluated under a qualified name, so the statement can restrict them
    but not exempt them.
    """
    yield rules, caller
    if not caller.has_namesake:
        return
    ambiguous = [
        each
        for each in rules.statements
        if caller.user_id in each.usage.strings and not each.usage.reads_account
    ]
    if ambiguous:
        yield _Rules.of(ambiguous), replace(caller, user_id=f"{caller.account_id}/{caller.user_id}")


def _strictest(rulings: Iterable[Ruling]) -> Ruling:
    policies: list[str] = []
    approvals: list[Approval] = []
    for ruling in rulings:
        if not ruling.allowed:
            return ruling
        policies += ruling.policies
        approvals += ruling.approvals
    return Ruling(True, list(dict.fromkeys(policies)), None, list(dict.fromkeys(approvals)))


def _evaluate(
    rules: _Rules,
    action: str,
    resource: JsonObject,
    caller: Caller,
    converted: Converted,
    facts: FactValues,
) -> Ruling:
    agents = [uid("Agent", agent) for agent in dict.fromkeys(caller.chain)]
    action_uid = uid("Action", action)
    entities = [
        {"uid": agent, "attrs": facts.agents.get(agent["id"], {}), "parents": [_GRANT]}
        for agent in agents
    ]
    if facts.resource is not None and resource not in agents:
        entities.append({"uid": resource, "attrs": facts.resource, "parents": []})
    if action != DELEGATE:
        entities.append({"uid": action_uid, "attrs": {}, "parents": [uid("Action", EXECUTE)]})
    context = {
        **converted.context,
        **facts.context,
        "user": {
            "id": well_formed_text(caller.user_id),
            "account": well_formed_text(caller.account_id or caller.user_id),
            "groups": [well_formed_text(group) for group in caller.groups],
        },
        "chain": [{"__entity": agent} for agent in agents],
        WITHHELD: [format_path(path) for path in converted.withheld],
    }
    request = {"action": action_uid, "resource": resource, "context": json.dumps(context)}
    requests = [request | {"principal": agent} for agent in agents]

    decisions = cedarpy.is_authorized_batch(requests, rules.deciding, entities)
    if failure := _failure(rules, decisions, converted, facts):
        return failure
    if refusals := [decision for decision in decisions if not decision.allowed]:
        forbids = rules.matched(refusals)
        reasons = [each.reason or f'Policy "{each.policy}" forbids this.' for each in forbids]
        return _denied((each.policy for each in forbids), reasons)

    asked = cedarpy.is_authorized_batch(requests, rules.asking, entities) if rules.asking else []
    if failure := _failure(rules, asked, converted, facts):
        return failure
    matched = rules.matched(decisions + asked)
    approvals = [
        Approval(
            None if m.approval == DEFAULT_APPROVERS else m.approval, m.policy, m.text, m.reason
        )
        for m in matched
        if m.approval
    ]
    return Ruling(True, list(dict.fromkeys(each.policy for each in matched)), None, approvals)


def _failure(
    rules: _Rules, results: list[cedarpy.AuthzResult], converted: Converted, facts: FactValues
) -> Ruling | None:
    """Denies if a statement failed to evaluate. Cedar would skip it, and so miss a forbid."""
    policies, reasons = [], []
    for error in sorted({error for result in results for error in result.diagnostics.errors}):
        if failed := _FAILED_STATEMENT.match(error):
            statement = rules.statements[int(failed[1])]
            cause = _cause(failed[2], statement, converted, facts)
            policies.append(statement.policy)
            reasons.append(f'Policy "{statement.policy}" could not be checked: {cause}.')
        else:
            reasons.append("Cedar could not read the request.")
    return _denied(policies, reasons) if reasons else None


def _cause(message: str, statement: Statement, converted: Converted, facts: FactValues) -> str:
    gaps = [
        f"{format_path(gap)} {why}"
        for gap, why in sorted(converted.gaps.items())
        if any(path[: len(gap)] == gap for path in statement.usage.paths)
    ]
    gaps += [
        f"the fact {fact} is unknown ({facts.gaps[fact].removesuffix('.')})"
        for fact in sorted(statement.usage.facts & facts.gaps.keys())
    ]
    if gaps and message.startswith("record does not have"):
        return "; ".join(gaps)
    safe = _SAFE_CAUSE.match(message)
    return safe[0] if safe else "its condition does not fit this request"


def _denied(policies: Iterable[str], reasons: Iterable[str]) -> Ruling:
    return Ruling(False, list(dict.fromkeys(policies)), " ".join(dict.fromkeys(reasons)), [])


def _policy_set(policies: JsonObject) -> cedarpy.PolicySet:
    document = {"staticPolicies": policies, "templates": {}, "templateLinks": []}
    return cedarpy.PolicySet.from_json_str(json.dumps(document))
