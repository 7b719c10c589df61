"""`VACUUM FULL` and `CLUSTER` move rows into each other's places, and keep their `xmin`.

Each test hides the real table behind a temporary copy, so that it can choose where rows move.
"""

import pytest
from sqlalchemy import text

from orchestrator.engine.runs.history import HistoryCache
from orchestrator.governance.policy.tables import Stop
from orchestrator.infra.db.database import Database
from orchestrator.infra.resources.row_cache import RowCache
from tests.governance.budgets.test_budgets import database_url

STOPS = text("""
    insert into stops (tenant_id, id, seq, key, owner_id, status, spec, created_at, updated_at)
    select 't', n, n, n, 'o', 'active', '{"reason": "Testing"}', now(), now()
    from generate_series(1, 3) n
""")
MESSAGES = text("""
    insert into messages
        (run_id, id, seq, tenant_id, session_id, run_number, segment, part, position, message)
    select 'r', n, n, 't', 's', 1, 1, 0, n, json_build_object('id', n::text, 'role', 'assistant')
    from generate_series(1, 3) n
""")


@pytest.fixture
async def tx(serve):
    database = Database(database_url(serve))
    async with database.transaction() as tx:
        for table in ("stops", "messages"):
            await tx.execute(text(f"create temp table {table} (like {table}) on commit drop"))
        yield tx
    await database.close()


async def delete_the_last_and_rewrite(tx, table):
    await tx.execute(text(f"delete from {table} where seq = 3"))
    await tx.execute(text(f"create index backwards on {table} (seq desc)"))
    await tx.execute(text(f"cluster {table} using backwards"))


async def test_a_moved_resource_is_not_taken_for_another(tx):
    cache = RowCache()
    await tx.execute(STOPS)
    await cache.read(tx, "t", Stop)

    await delete_the_last_and_rewrite(tx, "stops")

    (stops,) = await cache.read(tx, "t", Stop)
    assert [stop.id for stop in stops] == ["1", "2"]


async def test_a_moved_message_is_not_taken_for_another(tx):
    cache = HistoryCache()
    await tx.execute(MESSAGES)
    await cache.read(tx, "t", "s")

    await delete_the_last_and_rewrite(tx, "messages")

    assert [message.id for message in await cache.read(tx, "t", "s")] == ["1", "2"]
