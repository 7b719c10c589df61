"""Builds the service of artifacts from the settings."""

from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.artifacts.writing import MIB, ArtifactLimits
from orchestrator.infra.db.database import Database
from orchestrator.infra.keyring import Keyring
from orchestrator_cli.settings import Settings


async def artifacts_for(
    database: Database, keyring: Keyring, public_url: str, settings: Settings
) -> Artifacts:
    limits = ArtifactLimits(settings.artifact_max_mib * MIB, settings.artifact_quota_mib * MIB)
    return Artifacts(database, keyring, public_url, limits)
