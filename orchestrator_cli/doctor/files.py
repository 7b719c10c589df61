"""Checks that the bucket answers, and that no file is in a store that we cannot reach."""

import asyncio
from contextlib import closing

from sqlalchemy import select

from orchestrator.engine.artifacts.s3_store import Bucket, S3Store
from orchestrator.engine.artifacts.stores import PostgresStore
from orchestrator.engine.artifacts.tables import Artifact
from orchestrator.infra.db.database import Database
from orchestrator_cli.doctor.findings import Verdict, ok, sentence, some_of, wrong
from orchestrator_cli.settings import Settings
from orchestrator_cli.wiring.artifacts import bucket_of

REMEDY = "Check the ORCHESTRATOR_S3_… settings, that the bucket exists, and the rights of its key."


async def check(database: Database, settings: Settings, seconds: float) -> Verdict:
    name = PostgresStore.name
    if bucket := bucket_of(settings):
        name, fault = await asyncio.to_thread(_ask, bucket, seconds)
        if fault:
            return wrong(f"{name} cannot be listed. {sentence(fault)}", REMEDY)
    elsewhere = select(Artifact.store).where(Artifact.store.not_in([name, PostgresStore.name]))
    async with database.reading() as tx:
        others = sorted(await tx.scalars(elsewhere.distinct()))
    if others:
        return wrong(
            f"Files are in {some_of(others)}, which these settings do not name.",
            "Set ORCHESTRATOR_S3_BUCKET to it. Until then they can be neither read nor erased.",
        )
    return ok(f"They are kept in {f'{name}, which answers' if bucket else 'PostgreSQL'}.")


def _ask(bucket: Bucket, seconds: float) -> tuple[str, str | None]:
    # The command cannot end before this thread does, so it tries only once.
    with closing(S3Store(bucket, seconds=seconds, attempts=1)) as store:
        return store.name, store.fault()
