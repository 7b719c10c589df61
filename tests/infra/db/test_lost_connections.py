"""PostgreSQL is not told when a connection goes silent, so it must give up by itself."""

import asyncio
import secrets

from orchestrator.infra.db.database import Database
from tests.governance.budgets.test_budgets import database_url
from tests.support.tcp_relay import TcpRelay

WAITERS = "select count(*) from pg_locks where locktype = 'advisory' and objid = $1 and not granted"


async def test_a_lost_connection_leaves_the_queue_for_a_lock(serve):
    key, direct = secrets.randbits(31), Database(database_url(serve))
    holder = await direct.connect()

    async def until_waiters_are(count):
        async with asyncio.timeout(30):
            while await holder.fetchval(WAITERS, key) != count:  # noqa: ASYNC110
                await asyncio.sleep(0.05)

    with TcpRelay(database_url(serve)) as relay:
        lost = await Database(relay.url).pools.connect(timeout_seconds=2)
        try:
            await holder.execute("select pg_advisory_lock($1)", key)
            waiting = asyncio.create_task(lost.execute("select pg_advisory_xact_lock($1)", key))
            await until_waiters_are(1)
            relay.silences_new_connections = True
            relay.silence()
            lost.terminate()
            await asyncio.gather(waiting, return_exceptions=True)

            await until_waiters_are(0)
        finally:
            lost.terminate()
            await holder.close()
