"""Checks PostgreSQL: connections, migrations, pgvector, and our clock against its own."""

import time
from collections.abc import Awaitable, Callable

import asyncpg
from sqlalchemy import select, text

from orchestrator.infra.db import schema
from orchestrator.infra.db.database import IS_READ_ONLY, Database
from orchestrator.registry.memory_settings.tables import MemorySetting
from orchestrator_cli.doctor.findings import Verdict, ok, sentence, wrong, wrong_from_message

MAX_SKEW_SECONDS = 1
"""The guarantee against a repeated write assumes clocks that agree this closely."""


def remedy_for(setting: str) -> str:
    return f"Check that PostgreSQL runs and can be reached from here, and check {setting}."


async def reachable(connect: Callable[[], Awaitable[asyncpg.Connection]], setting: str) -> Verdict:
    try:
        connection = await connect()
    except Exception as error:
        return wrong(sentence(f"PostgreSQL cannot be used: {error}"), remedy_for(setting))
    try:
        version = await connection.fetchval("show server_version")
        return ok(f"PostgreSQL {version.split()[0]} answers.")
    finally:
        connection.terminate()


async def writable(database: Database) -> Verdict:
    for connect in (database.connect, database.connect_directly):
        connection = await connect()
        try:
            if await connection.fetchval(IS_READ_ONLY):
                return wrong(
                    "PostgreSQL is read-only, so runs wait.",
                    "Finish the failover, or point the database's URLs at the primary.",
                )
        finally:
            connection.terminate()
    return ok("PostgreSQL takes writes.")


async def migrated(database: Database) -> Verdict:
    try:
        await schema.require_current(database)
    except schema.SchemaMismatch as mismatch:
        return wrong_from_message(mismatch, "Run `orchestrator migrate`.")
    return ok("The schema is this version's.")


async def pgvector(database: Database) -> Verdict:
    async with database.reading() as tx:
        if await tx.scalar(text("select to_regtype('vector') is not null")):
            return ok("It is installed.")
        specs = await tx.scalars(select(MemorySetting.spec))
    if any(spec.embedding_model for spec in specs):
        return wrong(
            "It is missing, and memory has an `embeddingModel`, so its searches fail.",
            "Install pgvector, and run `create extension vector` in this database.",
        )
    return ok("It is not needed, since memory has no `embeddingModel`.")


async def clock(database: Database) -> Verdict:
    async with database.reading() as tx:
        await tx.connection()
        before = time.time()
        theirs = float(await tx.scalar(text("select extract(epoch from clock_timestamp())")))
        after = time.time()
    # PostgreSQL read its clock at some moment between our two readings.
    skew = max(before - theirs, theirs - after)
    if skew <= MAX_SKEW_SECONDS:
        return ok(f"It is within {MAX_SKEW_SECONDS} s of PostgreSQL's.")
    side = "ahead of" if before > theirs else "behind"
    return wrong(
        f"This machine's clock is {skew:.0f} s {side} PostgreSQL's.",
        "Synchronise both with NTP. The deadlines that keep a write from repeating rely on them.",
    )
