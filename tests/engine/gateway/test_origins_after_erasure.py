"""A decision that was reading a session while it was erased leaves no copy for the next one."""

import asyncio
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from orchestrator.engine.calls.tables import Call
from orchestrator.engine.gateway.provenance.sessions import TimelineCache
from orchestrator.engine.runs.history import ERASED_TOPIC
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.notifications import Notifications
from tests.engine.runs.test_history_cache import database
from tests.support.agents import call, say
from tests.support.stack import WAIT

__all__ = ["database"]


class SlowReads:
    """Holds a transaction's first read back until an erasure has been announced."""

    def __init__(self, tx, meanwhile):
        self._tx, self._meanwhile = tx, meanwhile

    async def get_one(self, *key):
        await self._meanwhile()
        return await self._tx.get_one(*key)

    def __getattr__(self, name):
        return getattr(self._tx, name)


NO_TOOLS = SimpleNamespace(tools={})


@pytest.mark.parametrize("is_erased", [False, True])
async def test_a_timeline_is_kept_unless_something_was_erased_meanwhile(
    admin, user, add_agent, database, is_erased
):
    add_agent(lambda body: call("missing", {}) if len(body["messages"]) == 1 else say("Done"))
    run_id = user.run("Pay DE89")["id"]
    admin.user("ann", "user").run("A secret")
    cache, notifications = TimelineCache(), Notifications(database)
    listening = asyncio.create_task(notifications.listen())
    await notifications.listening.wait()
    forgetting = asyncio.create_task(cache.forget_erased(notifications))

    async def meanwhile():
        if is_erased:
            with notifications.subscribe(ERASED_TOPIC) as erasures:
                admin.delete("/api/users/ann/content")
                await erasures.wait(WAIT)
            await asyncio.sleep(0)

    try:
        async with database.transaction() as tx:
            run = await tx.get_one(Run, run_id)
            made = await tx.scalar(select(Call).where(Call.run_id == run_id))
            first, _ = await cache.read(SlowReads(tx, meanwhile), NO_TOOLS, run, made)
            second, _ = await cache.read(tx, NO_TOOLS, run, made)
        assert (second is first) != is_erased
    finally:
        listening.cancel()
        forgetting.cancel()
        await asyncio.wait([listening, forgetting])
