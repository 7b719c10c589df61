"""The upgrade removes what release 0.1.0 guessed about a manifest's tools."""

import runpy

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import make_url, text
from sqlalchemy.ext.asyncio import create_async_engine

from orchestrator_cli.embedded import Postgres
from tests.support.manifests import flow, load
from tests.test_docs import ROOT


def upgraded(connection, mark):
    (script,) = (ROOT / "migrations/versions").glob("*_stop_guessing_that_tools_are_safe.py")
    with Operations.context(MigrationContext.configure(connection)):
        runpy.run_path(script)["upgrade"]()
    query = text("""
        select t.id, t.spec->>'category', t.spec->>'idempotent', g.spec->'permissions'
        from tools t join grants g on (g.tenant_id, g.tool_id) = (t.tenant_id, t.id)
        where g.agent_id = :mark
    """)
    return {id: tuple(rest) for id, *rest in connection.execute(query, {"mark": mark})}


@pytest.mark.anyio
async def test_only_what_a_manifest_states_stays_safe_to_repeat(serve, admin, api, mark):
    entries = [
        {"kind": "http", "name": "guessed", "url": f"{api.url}/a"},
        {"kind": "http", "name": "stated", "url": f"{api.url}/b", "category": "read-only"},
        {"kind": "callback", "name": "retried", "url": api.url, "secret": "K", "maxRetries": 2}
        | {"inputSchema": {"query": "string"}},
    ]
    steps = [{"id": entry["name"], "kind": "tool", "tool": entry} for entry in entries]
    load(admin, flow("parallel", *steps, id=mark))
    admin.patch("/api/tools/guessed", {"category": "read-only"})
    admin.patch(f"/api/grants/{mark}.guessed", {"permissions": ["execute", "read"]})
    admin.patch("/api/tools/retried", {"idempotent": True})
    url = make_url(Postgres(serve.data_dir).url_while_another_runs_it())
    engine = create_async_engine(url.set(drivername="postgresql+asyncpg"))

    async with engine.connect() as connection:  # never committed, since the server is shared
        stored = await connection.run_sync(upgraded, mark)
    await engine.dispose()

    assert stored == {
        "guessed": (None, "false", ["execute", "read", "write"]),
        "stated": ("read-only", "false", ["execute", "read"]),
        "retried": (None, "false", ["execute", "read", "write"]),
    }
