"""Steps that change one row, as a flow's branches do, take turns instead of running again."""

import asyncio

from orchestrator.infra.db.database import Database
from tests.governance.budgets.test_budgets import database_url
from tests.infra.db.test_steps import Process


async def test_steps_that_share_a_queue_each_run_once(serve, mark):
    database = Database(database_url(serve))
    process, branches = Process(database, mark, 1), [f"branch {n}" for n in range(10)]
    for branch in branches:
        database.share_queue(branch, "flow")
    try:
        await asyncio.gather(*(database.step(process.count, queue=each) for each in branches))
    finally:
        await database.close()

    assert process.seen == [(True, count) for count in range(10)]
