import asyncio
import time
from contextlib import contextmanager

import asyncpg
import pytest

from orchestrator_cli.embedded import Postgres
from tests.support.stack import WAIT


class Tables:
    """The shared server's database, read directly: no route can show that something is gone."""

    def __init__(self, url):
        self._url = url

    def rows(self, query, *values):
        async def fetch():
            connection = await asyncpg.connect(self._url)
            try:
                return [tuple(row) for row in await connection.fetch(query, *values)]
            finally:
                await connection.close()

        return asyncio.run(fetch())

    @contextmanager
    def locking(self, query, *values):
        """Keeps the query's locks meanwhile. Yields a check for whether anyone waits for them."""
        waiters = "select from pg_locks where pg_backend_pid() = any(pg_blocking_pids(pid))"
        with asyncio.Runner() as runner:
            connection = runner.run(asyncpg.connect(self._url))
            try:
                runner.run(connection.execute("begin"))
                assert runner.run(connection.fetch(query, *values))
                yield lambda: runner.run(connection.fetch(waiters))
            finally:
                runner.run(connection.close())

    def names(self):
        query = "select tablename from pg_tables where schemaname = 'public'"
        return {name for (name,) in self.rows(query)}

    def holding(self, text):
        each = (f"select '{n}' from {n} t where strpos(t::text, $1) > 0" for n in self.names())
        return {name for (name,) in self.rows(" union ".join(each), text)}


@pytest.fixture
def tables(serve):
    return Tables(Postgres(serve.data_dir).url_while_another_runs_it())


def until(condition):
    """Nothing announces that a background job has come round."""
    deadline = time.monotonic() + WAIT
    while not (found := condition()):
        assert time.monotonic() < deadline, "It did not happen."
        time.sleep(0.1)
    return found
