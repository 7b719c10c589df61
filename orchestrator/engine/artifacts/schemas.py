"""The API's models of artifacts."""

from datetime import datetime

from orchestrator.domain.artifacts import Purpose
from orchestrator.domain.model import Model
from orchestrator.engine.artifacts.tables import Artifact


class ArtifactView(Model):
    id: str
    purpose: Purpose
    media_type: str
    filename: str | None
    size_bytes: int
    sha256: str
    owner_id: str
    user_id: str
    run_id: str | None
    created_at: datetime
    expires_at: datetime | None

    @classmethod
    def of(cls, row: Artifact) -> "ArtifactView":
        same = {name: getattr(row, name) for name in cls.model_fields if name != "expires_at"}
        return cls(**same, expires_at=row.purge_at)


class ArtifactLink(Model):
    url: str
    expires_at: datetime
