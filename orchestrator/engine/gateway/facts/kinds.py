"""The source of the facts about paths, hosts, mail domains, programs and SQL."""

import asyncio

from orchestrator.domain.facts import Facts
from orchestrator.engine.gateway.facts.query import FactQuery
from orchestrator.governance.argument_kinds.facts import facts_of
from orchestrator.infra.db.database import Tx


async def read(tx: Tx, query: FactQuery) -> Facts:
    # Importing a parser, or parsing a long text, would hold up the event loop.
    return await asyncio.to_thread(facts_of, query.tool.spec, query.arguments, query.names)
