"""Cancels the task of a remote A2A agent."""

import asyncio
import logging

from orchestrator.domain.segments import AgentFault
from orchestrator.engine.delegation import sends
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.turns.drivers.a2a.cards import AgentCards
from orchestrator.engine.turns.requests import AgentHeaders, RequestBuilder
from orchestrator.infra import tracing
from orchestrator.infra.clients.address_guard import public_only
from orchestrator.infra.db.database import Database
from orchestrator.registry.agents import address_review

logger = logging.getLogger(__name__)

_RETRY_DELAY_SECONDS = (0, 1, 4)


class RemoteCanceller:
    def __init__(
        self, database: Database, requests: RequestBuilder, cards: AgentCards, headers: AgentHeaders
    ):
        self._database = database
        self._requests = requests
        self._cards = cards
        self._headers = headers

    async def cancel(self, run_id: str) -> None:
        """Asks the agent to cancel the run's task, with a few retries.

        Giving up is safe: the run's token is no longer valid, so the agent can do nothing here.
        """
        async with self._database.reading() as tx:
            if (task_id := await sends.task_of(tx, run_id)) is None:
                return
            run = await tx.get_one(Run, run_id)
            url, templates = await self._requests.address(tx, run, tools=())
            unreviewed = await address_review.unreviewed(
                tx, run.tenant_id, run.agent_id, run.agent_version
            )
        for delay in _RETRY_DELAY_SECONDS:
            await asyncio.sleep(delay)
            try:
                async with self._headers.with_credentials(run_id, templates) as headers:
                    traced = headers | tracing.headers(run.traceparent)
                    with public_only(unreviewed):
                        client = await self._cards.client_for(run, url, traced)
                        await client.cancel(task_id)
                return
            except AgentFault as fault:
                if fault.code != "agent_unreachable":
                    return  # Usually this means that the task has already ended.
        logger.warning("The agent of the run %s could not be reached to cancel its task", run_id)
