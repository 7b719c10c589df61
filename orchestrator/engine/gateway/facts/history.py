"""Records a decision's facts, and rebuilds a past proposal with the facts as they were."""

from collections.abc import Sequence

from orchestrator.domain.facts import NO_FACTS, RESOURCE, Facts, total_fact
from orchestrator.domain.guardrails import ServiceAnswer
from orchestrator.domain.json import JsonObject
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.gateway.decision import Proposal
from orchestrator.engine.gateway.facts.gather import facts_read, with_facts
from orchestrator.engine.runs.tables import Run
from orchestrator.governance.policy.cedar import Caller, Engine
from orchestrator.governance.policy.cedar.json_schema import Shape
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.infra.audit.tables import AuditArguments, AuditEvent
from orchestrator.infra.db.database import Tx


def for_audit_event(snapshot: PolicySnapshot, proposal: Proposal) -> JsonObject:
    """Returns the event's fields about facts. The whole facts are kept beside the arguments."""
    if proposal.facts is NO_FACTS:
        return {}
    # A client writes its own tools' schemas, so their argument names are content.
    tool = snapshot.tool(proposal.tool_name)
    schema = tool.definition.input_schema if tool else None
    return {
        "factsRead": sorted(facts_read(snapshot, proposal)),
        "facts": proposal.facts.without_content(Shape(schema, [schema]).names()).dump(),
    }


async def past_proposal(
    tx: Tx,
    snapshot: PolicySnapshot,
    event: AuditEvent,
    kept: AuditArguments,
    engines: Sequence[Engine] = (),
) -> Proposal:
    """Facts that no statement read at the time are worked out as of the event."""
    data = event.data
    caller = Caller(
        data["userId"],
        data["groups"],
        data["chain"],
        account_id=data.get("accountId"),
        has_namesake=data.get("hasNamesake", False),
    )
    recorded = _still_meant(snapshot, Facts.model_validate(kept.facts or {}))
    proposal = Proposal(
        event.tool or "",
        kept.arguments,
        caller,
        owner_id=caller.user_id,
        facts=recorded,
        service_answers=[ServiceAnswer.model_validate(each) for each in data.get("services", ())],
    )
    if all(map(recorded.answers, facts_read(snapshot, proposal, engines))):
        return proposal
    run, call = await tx.get(Run, event.run_id), await tx.get(Call, data["callId"])
    return await with_facts(tx, snapshot, proposal, run, call, decided_at=event.at, engines=engines)


def _still_meant(snapshot: PolicySnapshot, facts: Facts) -> Facts:
    """A past call is decided again under the current configuration.

    That has its own tags, and may have turned a count into a sum.
    """
    totals = {
        name: value
        for name, value in facts.totals.items()
        if name in snapshot.totals and (snapshot.totals[name].sum is None) == isinstance(value, int)
    }
    dropped = {RESOURCE, *map(total_fact, facts.totals.keys() - totals.keys())}
    notes = [note for note in facts.notes if note.fact not in dropped]
    return facts.model_copy(
        update={"resource": None, "agent_tags": None, "totals": totals, "notes": notes}
    )
