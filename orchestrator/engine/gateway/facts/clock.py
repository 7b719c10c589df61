"""The time of a decision, for `context.now` and `context.time`."""

from zoneinfo import ZoneInfo

from orchestrator.domain.facts import TIME, Facts, Note, members_of, time_fact
from orchestrator.engine.gateway.facts.query import FactQuery
from orchestrator.infra.db.database import Tx


async def read(tx: Tx, query: FactQuery) -> Facts:
    notes = [
        Note(
            fact=time_fact(zone),
            text=f"Asked on {query.at.astimezone(ZoneInfo(zone)):%A at %H:%M} ({zone}).",
        )
        for zone in members_of(TIME, query.names)
    ]
    return Facts(now=query.at, notes=notes)
