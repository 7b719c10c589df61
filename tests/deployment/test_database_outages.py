"""Connections to PostgreSQL that go silent or read-only, with short timeouts."""

import asyncio
import errno
from contextlib import asynccontextmanager
from random import getrandbits

import pytest
from sqlalchemy import exc, text

from orchestrator.api.errors import error_response
from orchestrator.infra.db import stalled_sessions
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.errors import DatabaseUnavailable, is_outage
from orchestrator.infra.db.notifications import Notifications
from orchestrator_cli.embedded.postgres import Postgres
from tests.support.tcp_relay import TcpRelay

TIMEOUT = 1
WRITE = text("delete from outbox where false")


@pytest.fixture
def url(serve):
    return Postgres(serve.data_dir).url_while_another_runs_it()


@pytest.fixture
def relay(url):
    with TcpRelay(url) as relay:
        yield relay


@pytest.fixture
async def database(relay):
    database = Database(relay.url, timeout_seconds=TIMEOUT)
    yield database
    await database.close()


async def execute(database, statement):
    async with database.transaction() as tx:
        await tx.execute(statement)


async def on_three_connections(database, statement):
    async with database.reading() as a, database.reading() as b, database.reading() as c:
        for tx in (a, b, c):
            await tx.execute(statement)


@asynccontextmanager
async def listening(database):
    notifications = Notifications(database)
    task = asyncio.create_task(notifications.listen())
    try:
        await notifications.listening.wait()
        yield notifications
    finally:
        task.cancel()
        await asyncio.wait([task])


@pytest.mark.parametrize(
    "error", [OSError(errno.EMFILE, "Too many open files"), ConnectionResetError(), TimeoutError()]
)
def test_an_error_from_elsewhere_is_no_outage_and_is_logged_with_its_traceback(error, caplog):
    assert error_response(error).status_code == 500
    assert caplog.records[-1].exc_info[1] is error


async def test_a_statement_that_the_driver_cannot_send_is_no_outage(database):
    values = {f"v{n}": n for n in range(2**15)}
    too_many = text(f"select array[{', '.join(f'cast(:{name} as int)' for name in values)}]")

    with pytest.raises(exc.InterfaceError) as raised:
        async with database.long_running.reading() as tx:
            await tx.execute(too_many, values)

    assert not is_outage(raised.value)


async def test_one_refused_write_replaces_every_connection_to_a_demoted_server(database):
    await on_three_connections(database, text("set default_transaction_read_only = on"))
    with pytest.raises(DatabaseUnavailable, match="read-only"):
        await database.require_writable()

    with pytest.raises(exc.DBAPIError) as raised:
        await execute(database, WRITE)

    assert error_response(raised.value).status_code == 503
    await on_three_connections(database, WRITE)


async def test_one_timeout_replaces_every_silent_connection(database, relay, caplog):
    await on_three_connections(database, WRITE)
    relay.silence()

    with pytest.raises(DatabaseUnavailable, match="did not answer within 1 s"):
        await execute(database, WRITE)

    assert "ORCHESTRATOR_DATABASE_TIMEOUT_SECONDS" in caplog.text
    await on_three_connections(database, WRITE)


async def test_only_long_running_work_may_outlast_the_timeout(database):
    slow = text(f"select pg_sleep({TIMEOUT * 1.5})")

    ordinary, long = await asyncio.gather(
        execute(database, slow), execute(database.long_running, slow), return_exceptions=True
    )

    assert (type(ordinary), long) == (DatabaseUnavailable, None)


async def test_a_cancellation_is_not_lost_when_its_rollback_times_out(database, relay):
    with pytest.raises(asyncio.CancelledError):  # noqa: PT012
        async with database.transaction() as tx:
            await tx.execute(WRITE)
            relay.silence()
            raise asyncio.CancelledError


async def test_a_silent_listener_is_logged_and_replaced_and_ends_long_statements(
    database, relay, caplog
):
    await execute(database.long_running, WRITE)
    async with listening(database) as notifications:
        with notifications.subscribe("topic") as subscription:
            relay.silence()

            with pytest.raises(exc.DBAPIError) as raised:
                await execute(database.long_running, WRITE)

            assert is_outage(raised.value)
            assert not notifications.listening.is_set()
            assert "Cannot LISTEN to PostgreSQL (it did not answer in 1 s)" in caplog.text
            await subscription.wait()
            await notifications.listening.wait()


async def test_subscribers_are_woken_while_only_listening_fails(url):
    with TcpRelay(url) as direct:
        database = Database(url, direct.url, TIMEOUT)
        async with listening(database) as notifications:
            with notifications.subscribe("topic") as subscription:
                direct.__exit__()

                await subscription.wait()

                assert not notifications.listening.is_set()
    await database.close()


async def test_a_lock_is_freed_when_its_holder_goes_silent_within_a_statement(url, relay):
    # Under a name of their own, so that the shared server's sessions are left alone.
    silent, other = (Database(f"{each}?application_name=stalling") for each in (relay.url, url))
    key, locked = getrandbits(62), asyncio.Event()

    async def hold():
        async with silent.transaction() as tx:
            await tx.lock(key)
            locked.set()
            relay.silence_after(b"never executed")
            await tx.execute(text("select 'never executed'"))

    async def is_free():
        async with other.reading() as tx:
            return await tx.scalar(text(f"select pg_try_advisory_xact_lock({key})"))

    holding = asyncio.create_task(hold())
    await locked.wait()
    await stalled_sessions.terminate(other)
    assert not await is_free()

    async with asyncio.timeout(8):  # sooner than PostgreSQL's own limit between statements
        while not await is_free():
            await stalled_sessions.terminate(other, after_seconds=0.2)

    await silent.close()
    await asyncio.gather(holding, other.close(), return_exceptions=True)
