"""Readers get every committed event once and in order, from memory or from the table."""

import asyncio
from contextlib import ExitStack, asynccontextmanager

import pytest

from orchestrator.engine.runs import stream
from orchestrator.engine.runs.stream_reader import StreamReader
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.notifications import Notifications
from orchestrator_cli.embedded import Postgres
from tests.support.agents import Gate, say

pytestmark = pytest.mark.anyio


@asynccontextmanager
async def another_process(serve):
    """Yields a reader, its notifications, and the runs that each of its queries asked about."""
    database, queries = Database(Postgres(serve.data_dir).url_while_another_runs_it()), []
    fetch = database.fetch

    async def counted(query, **values):
        queries.append(values["run_ids"])
        return await fetch(query, **values)

    database.fetch = counted
    notifications = Notifications(database)
    try:
        yield StreamReader(database, notifications), notifications, queries
    finally:
        await database.close()


async def until(cursor, text):
    said = ""
    while text not in said:
        said += "".join(event.get("delta", "") for _, event in await cursor.next())
    return said


async def test_another_process_follows_text_as_it_streams(serve, user, add_agent):
    more, end = Gate(), Gate()
    add_agent([say("One", more, " two", end)])
    run = user.run(wait=0)
    async with another_process(serve) as (reader, notifications, _):
        listening = asyncio.create_task(notifications.listen())
        await notifications.listening.wait()
        with reader.follow(run["id"], 0) as cursor:
            assert await until(cursor, "One") == "One"
            more.open()
            assert await until(cursor, "two") == " two"
        listening.cancel()
        await asyncio.wait([listening])
    end.open()
    assert user.wait(run)["output"] == "One two"


async def test_readers_that_wake_together_share_a_query(serve, user, add_agent):
    add_agent([say("Hello")])
    runs = [user.run(), user.run()]
    wanted = [(run, after) for run in runs for after in (0, 2)] * 30
    async with another_process(serve) as (reader, _, queries):
        with ExitStack() as open:
            cursors = [open.enter_context(reader.follow(run["id"], n)) for run, n in wanted]
            pages = await asyncio.gather(*(cursor.next() for cursor in cursors))
    stored = {run["id"]: [(each.pop("#"), each) for each in user.events(run)] for run in runs}
    assert pages == [stored[run["id"]][after:] for run, after in wanted]
    assert [len(asked) for asked in queries] == [100, 20]


@pytest.mark.parametrize(
    ("handed", "reads", "numbers"),
    [([1, 2, 3], 0, [2, 3]), ([3], 1, [2, 3, 4, 5]), ([2] * 1000, 1, [2, 3, 4, 5])],
    ids=["in order", "with a gap", "far behind"],
)
async def test_a_reader_goes_to_the_table_only_when_memory_falls_short(
    serve, user, add_agent, handed, reads, numbers
):
    add_agent([say("Hello")])
    run = user.run()
    stored = {each.pop("#"): each for each in user.events(run)}
    async with another_process(serve) as (reader, notifications, queries):
        with reader.follow(run["id"], 0) as cursor:
            await cursor.next()
            cursor.after = 1
            for number in handed:
                notifications.hand_over(stream.topic(run["id"]), [(number, stored[number])])
            page = await cursor.next()
    assert page[:4] == [(number, stored[number]) for number in numbers]
    assert len(queries) == 1 + reads
