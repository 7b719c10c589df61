"""Explains the gateway's decision about a hypothetical call or a past one."""

from typing import Literal

from pydantic import Field
from sqlalchemy import select

from orchestrator.domain.approvals import Reason
from orchestrator.domain.errors import NotFound
from orchestrator.domain.facts import NO_FACTS, Facts
from orchestrator.domain.guardrails import ServiceVerdict
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model, Name
from orchestrator.domain.principals import Principal
from orchestrator.engine.gateway.checks import services
from orchestrator.engine.gateway.checks.account import check_allowed_users
from orchestrator.engine.gateway.decide import decide
from orchestrator.engine.gateway.decision import Cleared, Deny, Proposal
from orchestrator.engine.gateway.facts.assumed import assumed_facts
from orchestrator.engine.gateway.facts.gather import with_facts
from orchestrator.engine.gateway.facts.history import past_proposal
from orchestrator.governance.policy.cedar import Caller
from orchestrator.governance.policy.snapshot import PolicyCache, PolicySnapshot
from orchestrator.identity.tables import User
from orchestrator.infra.audit.tables import AuditArguments, AuditEvent
from orchestrator.infra.audit.trail import EventType
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.resource import find, plain_name
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.tools.tables import ToolKind


class Hypothesis(Model):
    agent_id: Name
    tool: Name
    arguments: JsonObject = {}
    user_id: Name | None = None
    """Defaults to the user who makes the request."""
    delegated_by: list[Name] = Field([], max_length=10)
    """The agents that delegated to this one, root first."""
    facts: Facts | None = None
    """Facts to assume. The others are worked out as for the first call of a new session."""


class Verdict(Model):
    verdict: Literal["allow", "ask", "deny"]
    error: str | None = None
    reason: str | None = None
    policies: list[str] = []
    approval_policies: list[str] = []

    @property
    def effect(self) -> tuple[str, list[str]]:
        return self.verdict, self.approval_policies


class Explanation(Verdict):
    rules: list[Reason] = []
    """Each rule that asked for approval, and each policy that denied, with its text."""
    services: list[ServiceVerdict] | None = None
    """The verdict of each outside service that covers the call."""
    log_only: Verdict | None = None
    """The verdict that the log-only policies would have added."""
    facts: Facts | None = None
    """What the policies read. Once the arguments are erased, so is every fact that quotes them."""


class PastDecision(Model):
    event_id: str
    run_id: str | None
    tool: str | None
    chain: list[str]
    user_id: str
    arguments: JsonObject | None
    """Null once the arguments have been erased."""
    then: Explanation
    now: Explanation | None


def verdict_of(decision: Deny | Cleared) -> Verdict:
    policies = list(decision.policies)
    if isinstance(decision, Deny):
        return Verdict(
            verdict="deny", error=decision.code, reason=decision.message, policies=policies
        )
    return Verdict(
        verdict="ask" if decision.requirements else "allow",
        reason=" ".join(reason.message for reason in decision.reasons) or None,
        policies=policies,
        approval_policies=[r.policy for r in decision.requirements if r.policy],
    )


class Explainer:
    def __init__(self, policy_cache: PolicyCache):
        self._policy_cache = policy_cache

    async def hypothetical(self, tx: Tx, actor: Principal, asked: Hypothesis) -> Explanation:
        chain = []
        for reference in (*asked.delegated_by, asked.agent_id):
            if (agent := await find(tx, Agent, actor.tenant_id, reference)) is None:
                raise NotFound(f"There is no agent {reference!r}.")
            chain.append(agent.id)
        user_id = asked.user_id or actor.id
        user = await tx.get(User, (actor.tenant_id, user_id))
        caller = Caller(user_id, user.spec.groups if user else [], chain)
        snapshot = await self._policy_cache.current(tx, actor.tenant_id)
        facts = assumed_facts(snapshot, asked.facts) if asked.facts else NO_FACTS
        proposal = Proposal(plain_name(asked.tool), asked.arguments, caller, user_id, facts=facts)
        proposal = await with_facts(tx, snapshot, proposal)
        decision = decide(snapshot, proposal)
        if user:
            decision = check_allowed_users(decision, snapshot, proposal, user)
        return _with_content(snapshot, proposal, decision)

    async def past(self, tx: Tx, actor: Principal, event_id: str) -> PastDecision:
        event = await tx.scalar(
            select(AuditEvent).filter_by(
                tenant_id=actor.tenant_id, id=event_id, type=EventType.TOOL_DECISION
            )
        )
        if event is None:
            raise NotFound(f"There is no `tool:decision` event with the id {event_id!r}.")
        kept = await tx.get(AuditArguments, event_id)
        snapshot = await self._policy_cache.current(tx, actor.tenant_id)
        fields = {info.alias for info in Explanation.model_fields.values()}
        then = {key: value for key, value in event.data.items() if key in fields}
        if kept and kept.facts:
            then["facts"] = kept.facts
        again = None
        # A client's tool is known only to its own run, so it cannot be decided again.
        if kept and not event.data.get("clientTool"):
            proposal = await past_proposal(tx, snapshot, event, kept)
            again = _with_content(snapshot, proposal, decide(snapshot, proposal))
        return PastDecision(
            event_id=event.id,
            run_id=event.run_id,
            tool=event.tool,
            chain=event.data["chain"],
            user_id=event.data["userId"],
            arguments=kept.arguments if kept else None,
            then=Explanation.model_validate(then),
            now=again,
        )


def _with_content(
    snapshot: PolicySnapshot, proposal: Proposal, decision: Deny | Cleared
) -> Explanation:
    facts = None if proposal.facts == NO_FACTS else proposal.facts
    return explanation_of(snapshot, proposal, decision).model_copy(update={"facts": facts})


def explanation_of(
    snapshot: PolicySnapshot, proposal: Proposal, decision: Deny | Cleared
) -> Explanation:
    """The audit trail stores this explanation too, so it must hold no argument values."""
    asked = [answer.without_reason() for _, answer in services.answers(snapshot, proposal)]
    common = dict(verdict_of(decision), services=asked or None)
    if isinstance(decision, Deny):
        rules = [
            Reason(
                rule="policy",
                message=decision.message,
                policy=name,
                cedar=snapshot.policies[name].text,
            )
            for name in decision.policies
        ]
        return Explanation(**common, rules=rules)
    log_only = _log_only(snapshot, proposal, decision)
    return Explanation(**common, rules=decision.reasons, log_only=log_only)


def _log_only(snapshot: PolicySnapshot, proposal: Proposal, decision: Cleared) -> Verdict | None:
    if snapshot.log_only is None or decision.tool.kind is ToolKind.APPROVAL:
        return None
    ruling = proposal.evaluate_cedar(snapshot.log_only, decision.tool)
    if not ruling.allowed:
        return Verdict(verdict="deny", reason=ruling.reason, policies=ruling.policies)
    asked = sorted({each.approval_policy for each in ruling.approvals if each.approval_policy})
    return (
        Verdict(verdict="ask", policies=ruling.policies, approval_policies=asked)
        if ruling.approvals
        else None
    )
