"""What 0.1.0 stored of developers' addresses, and of cases made from runs, is recognised."""

import json
from types import SimpleNamespace
from urllib.parse import urlsplit
from uuid import uuid4

import asyncpg
import pytest
from alembic import command
from sqlalchemy.ext.asyncio import create_async_engine

from orchestrator.infra.db import schema
from orchestrator_cli.embedded import Postgres
from tests.compatibility import stored

_ADD_AGENT = """
    insert into agents (tenant_id, id, key, owner_id, status, created_at, updated_at, spec,
        version, history)
    values ('default', $1, $1, $2, 'active', now(), now(), $3, 1, '[]')"""
_ADD_VERSION = """
    insert into agent_versions (tenant_id, agent_id, version, spec, created_by, created_at)
    values ('default', $1, 1, $3, $2, now())"""


@pytest.fixture
async def old(serve):
    """The stored release, in a database of its own on the shared server."""
    shared, name = Postgres(serve.data_dir).url_while_another_runs_it(), f"old_{uuid4().hex}"
    server = await asyncpg.connect(shared)
    await server.execute(f"create database {name}")
    url = urlsplit(shared)._replace(path=f"/{name}").geturl()
    dump = stored.read(stored.FOLDER / "0.1.0/postgres.sql.gz")
    stored._run("psql", SimpleNamespace(database_url=url), "--set=ON_ERROR_STOP=1", given=dump)
    database = await asyncpg.connect(url)
    await database.set_type_codec(
        "json", encoder=json.dumps, decoder=json.loads, schema="pg_catalog"
    )
    yield url, database
    await database.close()
    await server.execute(f"drop database {name} with (force)")
    await server.close()


async def upgrade(url, to="head"):
    engine = create_async_engine(
        "postgresql+asyncpg://", async_creator=lambda: asyncpg.connect(url)
    )
    async with engine.begin() as connection:
        await connection.run_sync(lambda each: command.upgrade(schema.config(each), to))
    await engine.dispose()


async def test_developers_addresses_are_marked_and_cases_are_linked_to_their_runs(old):
    url, database = old
    address = "http://127.0.0.1:1/agent"
    for id, author in (("reviewed", "admin"), ("unreviewed", "a developer")):
        for statement in (_ADD_AGENT, _ADD_VERSION):
            await database.execute(statement, id, author, {"name": id, "agUiUrl": address})
    source = await database.fetchval("select id from runs where reports_to is null")
    cases = [{"id": source, "input": "Mine"}, {"id": "typed", "input": "Other"}]
    await database.execute("update datasets set spec = $1", {"name": "suite", "cases": cases})
    await database.execute(
        """update evaluation_cases set "case" = case when dataset_id is null then $1::json else $2
        end from evaluations where id = evaluation_id""",
        cases[0] | {"id": "contract"},
        cases[0],
    )

    await upgrade(url)

    rows = await database.fetch("select id, spec, requested_change from agents")
    marked = {id: (spec["unreviewedAddresses"], asked) for id, spec, asked in rows if asked}
    assert marked == {"unreviewed": ([address], {"unreviewedAddresses": []})}
    spec = await database.fetchval("select spec from datasets")
    assert [case.get("fromRun") for case in spec["cases"]] == [source, None]
    copies = await database.fetch("""
        select "case" ->> 'id', from_run, input_id
        from evaluation_cases join runs on runs.id = run_id""")
    assert set(map(tuple, copies)) == {(id, source, source) for id in (source, "contract")}
