"""Replays past calls against a draft policy, to show which decisions would change."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from pydantic import Field
from sqlalchemy import select

from orchestrator.domain.clock import Moment
from orchestrator.domain.errors import Invalid
from orchestrator.domain.facts import NO_FACTS, Facts
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model, Name
from orchestrator.engine.gateway.decide import decide
from orchestrator.engine.gateway.decision import Proposal
from orchestrator.engine.gateway.explain import Verdict, verdict_of
from orchestrator.engine.gateway.facts.history import past_proposal
from orchestrator.governance.policy import cedar
from orchestrator.governance.policy.snapshot import PolicyCache, PolicySnapshot
from orchestrator.governance.policy.validation import validate_new
from orchestrator.infra.audit.tables import AuditArguments, AuditEvent
from orchestrator.infra.audit.trail import EventType
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.paging import cursor_at, position_of

_BATCH = 100


class Draft(Model):
    name: Name = "draft"
    """The draft replaces the policy with this name, if there is one."""
    cedar: str | None
    """Null tests the removal of that policy."""
    since: Moment | None = Field(None, alias="from")
    to: Moment | None = None
    limit: int = Field(1000, ge=1, le=10_000)
    """The number of calls to replay, newest first."""
    cursor: str | None = Field(None, max_length=64)


class ChangedCall(Model):
    event_id: str
    run_id: str | None
    at: datetime
    tool: str | None
    arguments: JsonObject
    facts: Facts | None = None
    """What the policies read, as it was when the call was made."""
    without_draft: Verdict
    with_draft: Verdict


class Replayed(Model):
    examined: int
    items: list[ChangedCall]
    next_cursor: str | None
    warnings: list[str]


class Replayer:
    def __init__(self, database: Database, policy_cache: PolicyCache):
        self._database = database
        self._policy_cache = policy_cache

    async def replay(self, tenant_id: str, draft: Draft) -> Replayed:
        """Decides each call with and without the draft. Both use the current configuration."""
        async with self._database.reading() as tx:
            current = await self._policy_cache.current(tx, tenant_id)
        drafted, warnings = await asyncio.to_thread(_with_draft, current, draft)
        before = position_of(draft.cursor) if draft.cursor else None
        examined, changed = 0, []
        while wanted := min(_BATCH, draft.limit - examined):
            calls = await self._calls(tenant_id, draft, before, wanted, current, drafted)
            changed += await asyncio.to_thread(self._changed, current, drafted, calls)
            examined += len(calls)
            before = calls[-1][0].seq if len(calls) == wanted else None
            if before is None:
                break
        next_cursor = cursor_at(before) if before else None
        return Replayed(
            examined=examined, items=changed, next_cursor=next_cursor, warnings=warnings
        )

    async def _calls(
        self,
        tenant_id: str,
        draft: Draft,
        before: int | None,
        limit: int,
        current: PolicySnapshot,
        drafted: PolicySnapshot,
    ) -> list[tuple[AuditEvent, Proposal]]:
        query = (
            select(AuditEvent, AuditArguments)
            .join(AuditArguments, AuditArguments.event_id == AuditEvent.id)
            .where(AuditEvent.tenant_id == tenant_id, AuditEvent.type == EventType.TOOL_DECISION)
            .where(AuditArguments.is_first)
        )
        if before is not None:
            query = query.where(AuditEvent.seq < before)
        if draft.since:
            query = query.where(AuditEvent.at >= draft.since)
        if draft.to:
            query = query.where(AuditEvent.at < draft.to)
        async with self._database.reading() as tx:
            rows = await tx.execute(query.order_by(AuditEvent.seq.desc()).limit(limit))
            engines = (current.engine, drafted.engine)
            return [
                (event, await past_proposal(tx, current, event, kept, engines))
                for event, kept in rows.all()
            ]

    def _changed(
        self,
        current: PolicySnapshot,
        drafted: PolicySnapshot,
        calls: Sequence[tuple[AuditEvent, Proposal]],
    ) -> list[ChangedCall]:
        changed = []
        for event, proposal in calls:
            old, new = (verdict_of(decide(r, proposal)) for r in (current, drafted))
            if old.effect != new.effect:
                changed.append(
                    ChangedCall(
                        event_id=event.id,
                        run_id=event.run_id,
                        at=event.at,
                        tool=event.tool,
                        arguments=proposal.arguments,
                        facts=None if proposal.facts == NO_FACTS else proposal.facts,
                        without_draft=old,
                        with_draft=new,
                    )
                )
        return changed


def _with_draft(snapshot: PolicySnapshot, draft: Draft) -> tuple[PolicySnapshot, list[str]]:
    policies = {name: policy for name, policy in snapshot.policies.items() if name != draft.name}
    warnings = []
    if draft.cedar is not None:
        policies[draft.name] = cedar.CedarPolicy(draft.name, draft.cedar)
        try:
            tools, agents = snapshot.tools.values(), list(snapshot.agents.values())
            warnings = validate_new([policies[draft.name]], tools, agents, snapshot.totals.values())
        except cedar.PolicyError as error:
            raise Invalid(str(error), code="invalid_policy") from None
    elif draft.name not in snapshot.policies:
        raise Invalid(f"No enforced policy is named {draft.name!r}, so none can be removed.")
    engine = cedar.Engine(list(policies.values()))
    return replace(snapshot, policies=policies, engine=engine), warnings
