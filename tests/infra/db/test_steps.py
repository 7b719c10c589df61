"""A step commits only what it decided on current rows. Each `Database` stands for a process."""

import asyncio
from contextlib import asynccontextmanager
from random import getrandbits
from types import SimpleNamespace

import pytest
from sqlalchemy import bindparam, exists, func, select, text, update
from sqlalchemy.exc import InvalidRequestError

from orchestrator.domain.clock import now
from orchestrator.engine.calls.totals import CallTotals
from orchestrator.engine.runs.tables import Run, Session
from orchestrator.governance.totals.entries import tenant_lock
from orchestrator.infra.db import batched_writes, optimistic
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.notifications import Notifications
from orchestrator.infra.db.prepared import Query
from orchestrator.infra.resources.configuration import config_version
from orchestrator.infra.resources.tables import ConfigVersion
from tests.governance.budgets.test_budgets import database_url
from tests.support.agents import say
from tests.support.stack import WAIT

COUNT = Query(select(func.count(Session.id)).where(Session.tenant_id == bindparam("tenant")))
TOTAL = Query(select(func.sum(Session.runs)).where(Session.tenant_id == bindparam("tenant")))
IS_BLOCKED = text("""
    select exists (select from pg_stat_activity where :pid = any(pg_blocking_pids(pid)))
""")


class Process:
    def __init__(self, database, tenant, key):
        self.database, self.tenant, self.key = database, tenant, key
        self.seen = []
        """For each run of `count`, whether it was optimistic and the number that it found."""

    def new(self, id):
        names = {"owner_id": "o", "user_id": "u", "agent_id": "a", "title": "\0"}
        return Session(
            tenant_id=self.tenant,
            id=id,
            is_private=True,
            runs=0,
            state={"items": []},
            created_at=now(),
            **names,
        )

    async def get(self, tx, id="s"):
        await tx.guard(self.key)
        return await tx.get(Session, (self.tenant, id))

    async def count(self, tx, id="s"):
        if (session := await self.get(tx, id)) is None:
            tx.add(session := self.new(id))
        self.seen.append((tx.is_optimistic, session.runs))
        session.runs += 1
        return session.runs

    async def stored(self, id="s"):
        return await self.database.read(Session, tenant_id=self.tenant, id=id)

    async def set_runs(self, tx, runs):
        await tx.execute(update(Session).filter_by(tenant_id=self.tenant).values(runs=runs))

    @asynccontextmanager
    async def blocking(self):
        """A transaction that commits once another waits for it."""
        async with self.database.transaction() as tx:
            yield tx
            pid = await tx.scalar(select(func.pg_backend_pid()))
            async with asyncio.timeout(WAIT), self.database.reading() as watching:
                while not await watching.scalar(IS_BLOCKED, {"pid": pid}):
                    pass


@pytest.fixture
async def processes(serve, mark):
    key = getrandbits(62)
    ours, theirs = (Process(Database(database_url(serve)), mark, key) for _ in range(2))
    await ours.database.step(ours.count)
    ours.seen.clear()
    yield ours, theirs
    await ours.database.close()
    await theirs.database.close()


async def test_a_step_on_rows_that_it_wrote_is_one_statement(processes, monkeypatch):
    ours, _ = processes
    pool, sent = ours.database._direct, []
    fetch = pool.fetch
    monkeypatch.setattr(pool, "fetch", lambda *given: sent.append(given) or fetch(*given))

    assert [await ours.database.step(ours.count) for _ in range(2)] == [2, 3]

    assert len(sent) == 2
    remembered, stored = await ours.database.step(ours.get), await ours.stored()
    for column in Session.__table__.columns.keys():  # noqa: SIM118
        assert getattr(remembered, column) == getattr(stored, column)


async def test_a_step_sees_a_total_that_is_saved_after_its_statement_began(processes, monkeypatch):
    ours, theirs = processes
    # Waiting for the lock stands for a statement that is held up just before it tries the lock.
    monkeypatch.setattr(optimistic, "_SHARE_LOCK", "pg_advisory_xact_lock_shared($1)::text = ''")

    async def current(tx, tenant):
        return SimpleNamespace(version=await config_version(tx, tenant))

    totals = CallTotals(SimpleNamespace(current=current))

    async def work(tx):
        await ours.count(tx)
        return (await totals.snapshot(tx, SimpleNamespace(tenant_id=ours.tenant))).version

    async with theirs.blocking() as saving:
        await saving.lock(tenant_lock(ours.tenant))
        saving.add(ConfigVersion(tenant_id=ours.tenant, version=1))
        step = asyncio.create_task(ours.database.step(work))

    assert (await step, (await ours.stored()).runs) == (1, 2)


async def test_a_failed_guard_writes_nothing_and_the_step_decides_again(processes):
    ours, theirs = processes
    await theirs.database.step(theirs.count)
    committed = []

    async def work(tx):
        runs = await ours.count(tx)
        tx.add(ours.new(f"after {runs}"))
        tx.after_commit.append(lambda: committed.append(runs))

    await ours.database.step(work)

    assert (ours.seen, committed) == ([(True, 1), (True, 2)], [3])
    assert await ours.stored("after 2") is None
    assert await ours.stored("after 3")


@pytest.mark.parametrize("raises", [False, True])
async def test_no_answer_or_error_comes_from_a_stale_row(processes, raises):
    ours, theirs = processes
    await theirs.database.step(theirs.count)

    async def work(tx):
        runs = (await ours.get(tx)).runs
        if raises and runs == 1:
            raise LookupError
        return runs

    assert await ours.database.step(work) == 2


@pytest.mark.parametrize("holds", ["the session's lock", "the row"])
async def test_a_step_sees_what_committed_while_it_waited(processes, holds):
    ours, theirs = processes

    async with theirs.blocking() as tx:
        await (theirs.set_runs(tx, 10) if holds == "the row" else tx.lock(theirs.key))

        async def work(tx):
            await tx.guard(ours.key)
            if not tx.is_optimistic:
                await tx.get(Session, (ours.tenant, "s"), with_for_update=True)
            return await ours.count(tx)

        step = asyncio.create_task(ours.database.step(work))

    assert await step == (11 if holds == "the row" else 2)
    assert [is_optimistic for is_optimistic, _ in ours.seen] == [True, True, False]


async def test_a_guard_sees_a_change_that_is_newer_than_its_statement(processes, monkeypatch):
    """As when a run is cancelled while PostgreSQL stalls on the statement that admits its call."""
    ours, theirs = processes
    monkeypatch.setattr(optimistic, "_SHARE_LOCK", "pg_advisory_xact_lock_shared($1) is not null")

    async def admit(tx):
        if (await ours.get(tx)).runs == 1:
            tx.add(ours.new("admitted"))

    async with theirs.blocking() as tx:
        await tx.lock(theirs.key)
        await theirs.set_runs(tx, 10)
        step = asyncio.create_task(ours.database.step(admit))
    await step

    assert await ours.stored("admitted") is None


async def test_an_assumed_value_is_checked_again(processes):
    ours, theirs = processes

    async def work(tx):
        sessions = await tx.assume(COUNT, tenant=ours.tenant)
        session = await ours.get(tx)
        session.title = f"{session.title} {sessions}"

    await ours.database.step(work)
    await theirs.database.step(lambda tx: theirs.count(tx, "other"))
    await ours.database.step(work)

    assert (await ours.stored()).title == "\0 1 2"


@pytest.mark.parametrize("usually", [False, True])
async def test_a_usual_answer_is_only_a_guess(processes, usually):
    ours, _ = processes
    has_any = Query(select(exists().where(Session.tenant_id == ours.tenant)), usually=usually)

    assert await ours.database.step(lambda tx: tx.assume(has_any)) is True


async def test_a_deferred_column_is_never_read_as_null(processes, user, add_agent):
    ours, _ = processes
    add_agent(say("Done"))
    id = user.run("Hello")["id"]

    run = await ours.database.step(lambda tx: tx.get(Run, id))

    with pytest.raises(InvalidRequestError, match="deferred"):
        run.input  # noqa: B018
    assert (await ours.database.read(Run, id=id)).input == "Hello"


@pytest.mark.parametrize("id", ["s", "new"])
async def test_steps_that_race_lose_no_update(processes, id):
    steps = (it.database.step(lambda tx, it=it: it.count(tx, id)) for it in processes * 15)

    first = 2 if id == "s" else 1
    assert sorted(await asyncio.gather(*steps)) == list(range(first, first + 30))


async def test_steps_in_one_queue_do_not_fail_each_other(processes):
    ours, _ = processes

    await asyncio.gather(*(ours.database.step(ours.count, queue="s") for _ in range(5)))

    assert ours.seen == [(True, runs) for runs in range(1, 6)]


@pytest.mark.parametrize(
    "read",
    [
        lambda tx, tenant: tx.assume(TOTAL, tenant=tenant),
        lambda tx, tenant: tx.scalar(TOTAL.statement, {"tenant": tenant}),
    ],
    ids=["prepared", "any SQL"],
)
async def test_a_query_sees_the_writes_of_its_step(processes, read):
    ours, _ = processes

    async def work(tx):
        await ours.count(tx)
        return await read(tx, ours.tenant)

    assert await ours.database.step(work) == (await ours.stored()).runs == 2


async def test_a_step_may_write_more_rows_than_fit_in_a_statement(processes):
    ours, _ = processes
    ids = [str(number) for number in range(batched_writes.MAX_ROWS + 1)]

    async def work(tx):
        tx.add_all(map(ours.new, ids))

    await ours.database.step(work)

    assert (await ours.database.fetch(COUNT, tenant=ours.tenant))[0][0] == len(ids) + 1


async def test_changing_a_row_after_its_step_changes_no_later_step(processes):
    ours, _ = processes

    (await ours.database.step(ours.get)).state["items"].append(1)

    assert (await ours.database.step(ours.get)).state == {"items": []}


@pytest.mark.parametrize("notify", ["notify", "notify_progress"])
async def test_a_step_wakes_its_own_process_at_once_and_then_the_others(processes, notify, mark):
    ours, theirs = processes
    near, far = Notifications(ours.database), Notifications(theirs.database)
    listening = asyncio.create_task(far.listen())
    await far.listening.wait()

    async def work(tx):
        await ours.count(tx)
        getattr(tx, notify)(mark)

    with near.subscribe(mark) as here, far.subscribe(mark) as there:
        await ours.database.step(work)
        assert here.changed.is_set()
        await asyncio.wait_for(there.changed.wait(), WAIT)
    listening.cancel()
    await asyncio.wait([listening])
