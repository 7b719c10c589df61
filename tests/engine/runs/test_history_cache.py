"""A session's parsed messages are kept between segments, but never outlive their rows."""

import asyncio
import gc
import weakref

import pytest
from sqlalchemy import text

from orchestrator.engine.runs.history import HistoryCache
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.notifications import Notifications
from tests.governance.budgets.test_budgets import database_url
from tests.support.agents import say
from tests.support.stack import WAIT

REWRITE = text("""
    update messages set message = jsonb_set(message::jsonb, '{content}', '"Rewritten"')::json
    where run_id = :run and segment = 0
""")


@pytest.fixture
async def database(serve):
    database = Database(database_url(serve))
    yield database
    await database.close()


@pytest.fixture
def read(admin, database):
    tenant = admin.get("/api/me")["tenantId"]

    async def read(cache, session):
        async with database.reading() as tx:
            return await cache.read(tx, tenant, session)

    return read


async def test_the_agent_gets_an_earlier_message_as_it_stands(user, add_agent, database):
    agent = add_agent(lambda body: say("Done"))
    first = user.run("One", sessionId="s")
    user.run("Two", sessionId="s")

    async with database.transaction() as tx:
        await tx.execute(REWRITE, {"run": first["id"]})
    user.run("Three", sessionId="s")

    sent = [message["content"] for message in agent.requests[-1]["messages"]]
    assert sent == ["Rewritten", "Done", "Two", "Done", "Three"]


async def test_only_new_messages_are_parsed_and_a_full_cache_drops_the_oldest(
    user, add_agent, read
):
    add_agent(lambda body: say("Done"))
    cache = HistoryCache(max_characters=1500)
    user.run("a" * 1000, sessionId="a")
    user.run("b" * 1000, sessionId="b")
    before = await read(cache, "a")

    user.run("More", sessionId="a")
    after = await read(cache, "a")
    assert [message.text[:4] for message in after] == ["aaaa", "Done", "More", "Done"]
    assert after[0] is before[0]

    await read(cache, "b")
    assert 1000 < cache.characters < 1500
    assert (await read(cache, "a"))[0] is not before[0]


async def test_an_erasure_in_another_process_leaves_no_copy(admin, add_agent, database, read):
    add_agent(lambda body: say("Done"))
    admin.user("ann", "user").run("A secret", sessionId="s")
    cache, notifications = HistoryCache(), Notifications(database)
    listening = asyncio.create_task(notifications.listen())
    await notifications.listening.wait()
    forgetting = asyncio.create_task(cache.forget_erased(notifications))
    try:
        await asyncio.sleep(0)
        messages, freed = await read(cache, "s"), asyncio.Event()
        assert messages[0].text == "A secret"
        weakref.finalize(messages[0], freed.set)
        del messages
        gc.collect()

        admin.delete("/api/users/ann/content")

        await asyncio.wait_for(freed.wait(), WAIT)
        assert await read(cache, "s") == []
    finally:
        listening.cancel()
        forgetting.cancel()
        await asyncio.wait([listening, forgetting])
