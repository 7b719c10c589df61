"""Two workers' leases, on the shared server's database."""

import asyncio
from datetime import timedelta

import pytest

from orchestrator.domain.clock import now
from orchestrator.domain.temporal import ActivityResult, Wait
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.notifications import Notifications
from orchestrator.infra.workflows import leases
from orchestrator.infra.workflows.leases import LeaseHeld, Leases
from orchestrator_cli.embedded.postgres import Postgres

DONE = ActivityResult(calls=7)


@pytest.fixture
async def database(serve):
    database = Database(Postgres(serve.data_dir).url_while_another_runs_it())
    yield database
    await database.close()


@pytest.fixture
async def workers(database):
    notifications = Notifications(database)
    listening = asyncio.create_task(notifications.listen())
    await notifications.listening.wait()
    both = [Leases(database, notifications) for _ in range(2)]
    yield both
    for each in both:
        await each.close(0)
    listening.cancel()
    await asyncio.wait([listening])


class SlowStep:
    """Like a real step, it looks at the stored state first. It began a minute ago."""

    def __init__(self, database, key, result=DONE):
        self._database, self._key, self._result = database, key, result
        self.starts, self.is_done = 0, False
        self.release, self.refused = asyncio.Event(), asyncio.Event()

    async def __call__(self):
        if self.is_done:
            return DONE
        if self.starts:
            async with self._database.reading() as tx:
                try:
                    await leases.require_ended(tx, self._key, now() - timedelta(minutes=1))
                except LeaseHeld:
                    self.refused.set()
                    raise
        self.starts += 1
        await self.release.wait()
        self.is_done = True
        return self._result


async def test_another_worker_waits_for_a_renewed_lease(database, workers, mark):
    (first, second), step = workers, SlowStep(database, mark)
    assert (await first.run(mark, step, leases.RENEWAL_SECONDS / 2)).still_running
    await first.renew()

    waiting = asyncio.create_task(second.run(mark, step))
    await step.refused.wait()
    step.release.set()

    assert (await waiting, step.starts) == (DONE, 1)


async def test_another_worker_takes_over_a_lease_that_is_not_renewed(database, workers, mark):
    (first, second), step = workers, SlowStep(database, mark)
    await first.run(mark, step, 0.1)

    await second.run(mark, step, 0.1)

    assert step.starts == 2


async def test_a_worker_that_stops_hands_over_its_leases_at_once(database, workers, mark):
    (first, second), step = workers, SlowStep(database, mark)
    await first.run(mark, step, leases.RENEWAL_SECONDS / 2)
    await first.renew()

    await first.close(0)
    step.release.set()

    assert (await second.run(mark, step), step.refused.is_set()) == (DONE, False)


@pytest.mark.parametrize(
    ("result", "collected"),
    [
        (ActivityResult(Wait(seconds=3)), ActivityResult(Wait(seconds=3))),
        (ActivityResult(Wait()), DONE),
        (ActivityResult(Wait("surface", 3)), DONE),
    ],
)
async def test_the_same_worker_joins_its_attempt_and_reads_a_wait_for_a_signal_again(
    database, workers, mark, result, collected
):
    (worker, _), step = workers, SlowStep(database, mark, result)
    await worker.run(mark, step, 0.1)

    step.release.set()

    assert (await worker.run(mark, step), step.starts) == (collected, 1)
