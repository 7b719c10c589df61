"""Reports which rules ask people most, and what people answer.

It reads the audit trail, which erasure leaves whole, and only the period's requests in it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Row, select

from orchestrator.domain.clock import now
from orchestrator.domain.model import Model
from orchestrator.domain.principals import SYSTEM
from orchestrator.engine.surfaces.tables import Choice, Kind, Surface, SurfaceStatus
from orchestrator.governance.guardrails.tables import Guardrail
from orchestrator.governance.policy.tables import Grant, Policy
from orchestrator.infra.audit.tables import AuditEvent
from orchestrator.infra.audit.trail import EventType
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.expressions import one_of
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.tools.tables import Tool

MAX_RULES = 200
MAX_TOOLS = 20
ENOUGH_APPROVALS = 5
_BATCH = 1000
_ANSWERS = (Choice.APPROVED, Choice.EDITED, Choice.REJECTED)
_ENDINGS = {
    EventType.SURFACE_RESOLVE: None,
    EventType.SURFACE_EXPIRE: "expired",
    EventType.SURFACE_CANCEL: "withdrawn",
}


class RequestFigures(Model):
    requests: int
    approved: int
    edited: int
    rejected: int
    expired: int
    withdrawn: int
    pending: int
    median_seconds: float | None
    """From asking to the deciding vote, over the requests that people answered."""
    p90_seconds: float | None
    always_approved: bool
    """At least five were approved as they were, and none was edited, rejected or left to expire."""


class ToolRequests(RequestFigures):
    tool: str | None
    """Null for a review of a run's input or output."""


class RuleRequests(RequestFigures):
    rule: str
    """As in a surface's reasons. It is `unrecorded` where the audit trail does not name one."""
    name: str | None
    """The policy or guardrail, or else the agent whose grant, risk class or step asked."""
    rule_id: str | None
    """The id of that policy, guardrail, grant or agent. Null if it has been deleted."""
    tool_id: str | None
    """The id of a grant's tool."""
    alone: int
    """The requests that no other rule asked for too."""
    tools: list[ToolRequests]


class ApprovalReport(Model):
    since: datetime
    total: RequestFigures
    rules: list[RuleRequests]
    """Those that ask most come first. A request counts for each rule that asked for it."""
    truncated: bool


class _Rule(NamedTuple):
    kind: str
    name: str | None
    granted_tool: str | None


@dataclass
class Request:
    tool: str | None
    rules: set[_Rule]
    asked_at: datetime
    outcome: str = SurfaceStatus.PENDING
    seconds: float = 0


async def report(tx: Tx, tenant_id: str, hours: int) -> ApprovalReport:
    since = now() - timedelta(hours=hours)
    requests = await _requests(tx, tenant_id, since)
    by_rule: dict[_Rule, list[Request]] = defaultdict(list)
    for request in requests:
        for rule in request.rules:
            by_rule[rule].append(request)
    busiest = sorted(by_rule, key=lambda rule: (-len(by_rule[rule]), str(rule)))[:MAX_RULES]
    ids = await _ids(tx, tenant_id, busiest)
    return ApprovalReport(
        since=since,
        total=figures(requests),
        rules=[_of_rule(rule, by_rule[rule], *ids.get(rule, (None, None))) for rule in busiest],
        truncated=len(by_rule) > MAX_RULES,
    )


def figures(requests: Sequence[Request]) -> RequestFigures:
    counts = Counter(request.outcome for request in requests)
    waits = sorted(request.seconds for request in requests if request.outcome in _ANSWERS)
    objections = counts["edited"] + counts["rejected"] + counts["expired"]
    outcomes = (*_ANSWERS, "expired", "withdrawn", "pending")
    return RequestFigures(
        requests=len(requests),
        median_seconds=waits[math.ceil(len(waits) * 0.5) - 1] if waits else None,
        p90_seconds=waits[math.ceil(len(waits) * 0.9) - 1] if waits else None,
        always_approved=counts["approved"] >= ENOUGH_APPROVALS and not objections,
        **{str(outcome): counts[outcome] for outcome in outcomes},
    )


def _of_rule(
    rule: _Rule, requests: list[Request], rule_id: str | None, tool_id: str | None
) -> RuleRequests:
    by_tool: dict[str | None, list[Request]] = defaultdict(list)
    for request in requests:
        by_tool[request.tool].append(request)
    busiest = sorted(by_tool, key=lambda tool: (-len(by_tool[tool]), tool or ""))[:MAX_TOOLS]
    return RuleRequests(
        rule=rule.kind,
        name=rule.name,
        rule_id=rule_id,
        tool_id=tool_id,
        alone=sum(len(request.rules) == 1 for request in requests),
        tools=[ToolRequests(tool=tool, **dict(figures(by_tool[tool]))) for tool in busiest],
        **dict(figures(requests)),
    )


async def _requests(tx: Tx, tenant_id: str, since: datetime) -> list[Request]:
    requests = {
        event.data["surfaceId"]: Request(event.tool, rules, event.at)
        async for event in _events(tx, tenant_id, EventType.SURFACE_EMIT, since)
        if event.data.get("kind") in (Kind.TOOL_APPROVAL, Kind.REVIEW) and (rules := _rules(event))
    }
    # A vote's event does not say whether it decided. Erasure never takes a pending surface.
    waiting = select(Surface.id).filter_by(status=SurfaceStatus.PENDING)
    pending = set(await tx.scalars(waiting.where(Surface.id == one_of(list(requests)))))
    latest: dict[str, int] = {}
    for type, ending in _ENDINGS.items():
        async for event in _events(tx, tenant_id, type, since):
            id, decision = event.data.get("surfaceId"), event.data.get("decision")
            if id in requests and id not in pending and event.seq > latest.get(id, 0):
                latest[id], request = event.seq, requests[id]
                is_answer = decision in _ANSWERS and event.actor != SYSTEM
                request.outcome = ending or (decision if is_answer else "withdrawn")
                request.seconds = max(0, (event.at - request.asked_at).total_seconds())
    return list(requests.values())


def _rules(event: Row[Any]) -> set[_Rule]:
    return {
        _Rule(each["rule"], each.get("name"), event.tool if each["rule"] == "grant" else None)
        for each in event.data.get("rules", [{"rule": "unrecorded"}])
    }


async def _events(
    tx: Tx, tenant_id: str, type: EventType, since: datetime
) -> AsyncIterator[Row[Any]]:
    """Walks back along the type's index. A filter on the time would read events of every type."""
    event = AuditEvent
    newest = select(event.seq, event.at, event.actor, event.tool, event.data)
    query = newest = (
        newest.filter_by(tenant_id=tenant_id, type=type).order_by(event.seq.desc()).limit(_BATCH)
    )
    while True:
        rows: list[Row[Any]] = list(await tx.execute(query))
        within = [row for row in rows if row.at >= since]
        for row in within:
            yield row
        # Times are only nearly in the order of `seq`, so go on until a whole batch is too old.
        if not within or len(rows) < _BATCH:
            return
        query = newest.where(event.seq < rows[-1].seq)


async def _ids(
    tx: Tx, tenant_id: str, rules: list[_Rule]
) -> dict[_Rule, tuple[str | None, str | None]]:
    """Returns the id of each rule that still exists, and that of a grant's tool."""
    names = one_of([rule.name for rule in rules if rule.name])
    ids: dict[_Rule, tuple[str | None, str | None]] = {}
    for kind, table, name in (
        ("policy", Policy, Policy.key),
        ("guardrail", Guardrail, Guardrail.key),
        ("risk_class", Agent, Agent.id),
        ("step", Agent, Agent.id),
    ):
        named = select(table.id, name).where(table.tenant_id == tenant_id, name == names)
        ids |= {_Rule(kind, key, None): (id, None) for id, key in await tx.execute(named)}
    grants = (
        select(Grant.id, Grant.agent_id, Tool.id, Tool.key)
        .join(Tool, (Tool.tenant_id == Grant.tenant_id) & (Tool.id == Grant.tool_id))
        .where(Grant.tenant_id == tenant_id, Grant.agent_id == names)
        .where(Tool.key == one_of([rule.granted_tool for rule in rules if rule.granted_tool]))
    )
    for id, agent_id, tool_id, tool in await tx.execute(grants):
        ids[_Rule("grant", agent_id, tool)] = id, tool_id
    return ids
