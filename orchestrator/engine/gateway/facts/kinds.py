"""The source of the facts about paths, hosts, mail domains, programs and SQL."""

import asyncio

from orchestrator.domain.facts import Facts
from orchestrator.engine.calls.tables import CallerCall
from orchestrator.engine.gateway.facts.query import FactQuery
from orchestrator.governance.argument_kinds.facts import facts_of
from orchestrator.infra.db.database import Tx


async def read(tx: Tx, query: FactQuery) -> Facts:
    # The caller's folders say nothing about a tool that runs elsewhere.
    run = query.run
    made = await tx.get(CallerCall, run.id) if run and run.runs_in_caller else None
    # Importing a parser, or parsing a long text, would hold up the event loop.
    return await asyncio.to_thread(
        facts_of,
        query.tool.spec,
        query.arguments,
        query.names,
        directory=made.working_directory if made else None,
        workspace=made.workspace if made else None,
    )
