"""Builds the service of artifacts from the settings."""

import asyncio
from contextlib import AsyncExitStack

from orchestrator.engine.artifacts.s3_store import Bucket, S3Store
from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.artifacts.writing import MIB, ArtifactLimits
from orchestrator.infra.db.database import Database
from orchestrator.infra.keyring import Keyring
from orchestrator_cli.settings import Settings, StartupError


async def artifacts_for(
    stack: AsyncExitStack, database: Database, keyring: Keyring, public_url: str, settings: Settings
) -> Artifacts:
    limits = ArtifactLimits(settings.artifact_max_mib * MIB, settings.artifact_quota_mib * MIB)
    store = None
    if bucket := bucket_of(settings):
        store = await asyncio.to_thread(_open, bucket)
        stack.callback(store.close)
    return Artifacts(database, keyring, public_url, limits, store)


def bucket_of(settings: Settings) -> Bucket | None:
    keys: list[str | None] = [None, None]
    if settings.s3_access_key_id or settings.s3_secret_access_key:
        keys = [
            settings.required("s3_access_key_id", "the id that goes with the secret key"),
            settings.required("s3_secret_access_key", "the secret that goes with the key's id"),
        ]
    if not (settings.s3_bucket or settings.s3_endpoint_url or settings.s3_region or keys[0]):
        return None
    name = settings.required("s3_bucket", "orchestrator-artifacts")
    return Bucket(name, settings.s3_endpoint_url, settings.s3_region, *keys)


def _open(bucket: Bucket) -> S3Store:
    try:
        return S3Store(bucket)
    except ValueError as error:
        raise StartupError(f"The ORCHESTRATOR_S3_… settings are not usable: {error}.") from None
