"""Turns a case into a proposed call, and has the gateway's `decide` decide it."""

import math
from dataclasses import dataclass
from difflib import get_close_matches
from functools import reduce

from orchestrator.domain.approvals import Ballot, Person, Requirement
from orchestrator.domain.calls import CallError
from orchestrator.domain.clock import now
from orchestrator.domain.errors import Invalid
from orchestrator.domain.guardrails import Stage
from orchestrator.domain.principals import FIRST_ADMIN, Role
from orchestrator.engine.gateway.checks import services
from orchestrator.engine.gateway.checks.account import check_allowed_users, check_quorum
from orchestrator.engine.gateway.decide import decide
from orchestrator.engine.gateway.decision import Cleared, Deny, Proposal, TreeSize
from orchestrator.governance.policy.cedar import Caller
from orchestrator.identity.tables import User, UserSpec
from orchestrator.infra.resources.resource import plain_name
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.tools.tables import Tool, ToolKind
from orchestrator.releases.policy_tests import guardrails
from orchestrator.releases.policy_tests.cases import PolicyCase
from orchestrator.releases.policy_tests.facts import with_case_facts
from orchestrator.releases.policy_tests.rules import Rules

ANYBODY = "test-user"


@dataclass(frozen=True)
class Decided:
    tool: Tool
    proposal: Proposal
    decision: Deny | Cleared


async def decide_case(rules: Rules, case: PolicyCase) -> Decided:
    """Raises Invalid if the files and the case do not hold all that the decision depends on."""
    snapshot, tool, user = rules.snapshot, _tool(rules, case), await _user(rules, case)
    agents = [await _agent(rules, name) for name in (*case.delegated_by, case.agent)]
    chain = [agent.id for agent in agents]
    limits = reduce(lambda outer, own: own.capped_by(outer, 0), (a.spec.limits for a in agents))
    if len(set(chain)) < len(chain) or limits.max_delegation_depth < 0:
        message = "No run has this chain: it repeats an agent, or passes `maxDelegationDepth`."
        raise Invalid(message, place=["delegatedBy"])
    arguments, hits = await guardrails.screen(
        snapshot, case, Stage.ARGUMENTS, chain, case.arguments, tool.key
    )
    proposal = Proposal(
        tool.key,
        arguments,
        Caller(user.id, user.spec.groups, chain),
        user.id,
        tree=TreeSize(limits.max_delegation_depth),
        hits=hits,
        service_answers=guardrails.service_answers(snapshot, case),
    )
    proposal = await with_case_facts(rules, case, proposal)
    decision = check_allowed_users(decide(snapshot, proposal), snapshot, proposal, user)
    if isinstance(decision, Cleared):
        decision = _check_quorums(decision, user) or decision
    if isinstance(decision, Cleared):
        guardrails.require_answers(case, services.covering(snapshot, proposal))
    elif decision.code is CallError.TOOL_UNAVAILABLE:
        raise Invalid(_why_unavailable(rules, tool) or decision.message, place=["tool"])
    return Decided(tool, proposal, decision)


def _tool(rules: Rules, case: PolicyCase) -> Tool:
    tool = rules.snapshot.tool(plain_name(case.tool))
    if tool is None or tool.kind is ToolKind.APPROVAL:
        close = get_close_matches(case.tool, rules.snapshot.tools, 1)
        hint = f"Did you mean {close[0]!r}?" if close else "Add the file that has it."
        raise Invalid(f"The files have no tool {case.tool!r}. {hint}", place=["tool"])
    return tool


async def _agent(rules: Rules, name: str) -> Agent:
    for agent in await rules.change.names.rows(Agent, name):
        return agent
    raise Invalid(f"The files have no agent {name!r}. Correct it, or add the file that has it.")


async def _user(rules: Rules, case: PolicyCase) -> User:
    id = case.user or ANYBODY
    listed = await rules.change.names.rows(User, id)
    if not listed and case.groups is None and id not in (ANYBODY, FIRST_ADMIN):
        raise Invalid(
            f"The files have no user {id!r}. Give the case their `groups`, even if that is [].",
            place=["user"],
        )
    role = Role.ADMIN if id == FIRST_ADMIN else Role.USER
    spec = listed[0].spec if listed else UserSpec(id=id, roles=[role])
    if case.groups is not None:
        spec = spec.model_copy(update={"groups": case.groups})
    elif spec.identity_provider:
        message = f"An identity provider decides the groups of {id!r}. Give the case `groups`."
        raise Invalid(message, place=["user"])
    return User(tenant_id=rules.change.tenant_id, id=id, spec=spec)


def _check_quorums(decision: Cleared, user: User) -> Deny | None:
    for requirement in (each for each in decision.requirements if each.policy):
        approvers = _most_approvers(requirement)
        ballot = Ballot([requirement], [user.id], now(), math.inf)
        if denial := check_quorum(decision, requirement, ballot.count(requirement, approvers)):
            return denial
    return None


def _most_approvers(requirement: Requirement) -> list[Person]:
    """Only the server knows who is in a group, so each is taken to have enough members."""
    people = []
    for label in requirement.audience(math.inf):
        kind, _, name = label.partition(":")
        ids = [name] if kind == "user" else [f"{label} {n}" for n in range(requirement.quorum)]
        people += [Person(id, [label], now()) for id in ids]
    return people


def _why_unavailable(rules: Rules, tool: Tool) -> str | None:
    if tool.kind is not ToolKind.MCP:
        return None
    if tool.server_name not in rules.snapshot.servers:
        return (
            f"The files have no MCP server {tool.server_name!r}, which {tool.key!r} needs. "
            "Add the file that has it, or set ORCHESTRATOR_MCP_CONFIG as the server does."
        )
    return (
        f"Only its server knows the schema of {tool.key!r}. Give the tool an `inputSchema`. "
        "`orchestrator export` prints the one in use."
    )
