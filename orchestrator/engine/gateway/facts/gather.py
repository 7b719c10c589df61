"""Asks each source for the facts that a call's statements read, and for no others.

To add a source, write a `Source` function in this folder and add it to `SOURCES`.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from orchestrator.domain import facts
from orchestrator.domain.clock import now
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.gateway.decide import reaches_policies, tool_of
from orchestrator.engine.gateway.decision import Proposal
from orchestrator.engine.gateway.facts import attributes, clock, kinds, origins, totals
from orchestrator.engine.gateway.facts.query import FactQuery, Source
from orchestrator.engine.runs.tables import Run
from orchestrator.governance.policy.cedar import Engine
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.infra.db.database import Tx

# Each source, with the facts that it works out.
SOURCES: list[tuple[Source, set[str]]] = [
    (clock.read, {facts.NOW, facts.TIME}),
    (attributes.read, {facts.RESOURCE, facts.AGENT_TAGS}),
    (totals.read, {facts.TOTALS}),
    (kinds.read, {facts.PATHS, facts.HOSTS, facts.EMAIL_DOMAINS, facts.PROGRAMS, facts.SQL}),
    (kinds.read, {facts.FILES, facts.COMMANDS}),
    (origins.read, {facts.UNTRUSTED_ARGS}),
]


def facts_read(
    snapshot: PolicySnapshot, proposal: Proposal, engines: Sequence[Engine] = ()
) -> set[str]:
    """Returns the facts that `engines` read, by default the enforced and log-only policies."""
    if (tool := tool_of(snapshot, proposal)) is None:
        return set()
    reading = filter(None, engines or (snapshot.engine, snapshot.log_only))
    return {name for engine in reading for name in proposal.facts_read(engine, tool)}


async def with_facts(
    tx: Tx,
    snapshot: PolicySnapshot,
    proposal: Proposal,
    run: Run | None = None,
    call: Call | None = None,
    *,
    decided_at: datetime | None = None,
    engines: Sequence[Engine] = (),
) -> Proposal:
    """Adds the facts that the proposal lacks. `decided_at` is given for a past call."""
    known = proposal.facts
    missing = {name for name in facts_read(snapshot, proposal, engines) if not known.answers(name)}
    if not missing or (tool := reaches_policies(snapshot, proposal)) is None:
        return proposal
    at, is_past = decided_at or now(), decided_at is not None
    for source, families in SOURCES:
        if names := frozenset(name for name in missing if facts.family_of(name) in families):
            query = FactQuery(
                snapshot, tool, proposal.arguments, proposal.caller, names, at, run, call, is_past
            )
            # What was given or recorded wins over anything else that the source returns.
            known = (await source(tx, query)).merged(known)
    return replace(proposal, facts=known)
