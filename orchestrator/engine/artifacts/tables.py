"""The tables of artifacts, of their bytes, and of the runs that name them."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import Identity, Index
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain import artifacts
from orchestrator.domain.artifacts import Purpose
from orchestrator.domain.clock import now
from orchestrator.domain.json import JsonObject
from orchestrator.infra.audit.trail import Scope
from orchestrator.infra.db.tables import Table, belongs_to


class Status(StrEnum):
    WRITING = "writing"
    READY = "ready"
    DELETED = "deleted"


class Artifact(Table):
    """A stored file.

    Its row is added before the first byte is written and deleted after the last is removed, so a
    crash leaves no bytes without a row.
    """

    __tablename__ = "artifacts"
    __table_args__ = (
        Index(None, "tenant_id", "seq"),
        Index(None, "tenant_id", "owner_id", "seq"),
        Index(None, "tenant_id", "user_id", "purpose"),
        Index(None, "root_run_id", postgresql_where="root_run_id is not null"),
        Index(None, "purge_at", postgresql_where="purge_at is not null"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    seq: Mapped[int] = mapped_column(Identity())
    tenant_id: Mapped[str]
    owner_id: Mapped[str]
    user_id: Mapped[str]
    run_id: Mapped[str | None]
    """The run that made it."""
    root_run_id: Mapped[str | None]
    purpose: Mapped[Purpose]
    status: Mapped[Status]
    store: Mapped[str]
    """The name of the store that has its bytes."""
    media_type: Mapped[str]
    filename: Mapped[str | None]
    size_bytes: Mapped[int]
    """While it is being written, how much of the quota it holds."""
    sha256: Mapped[str]
    created_at: Mapped[datetime]
    purge_at: Mapped[datetime | None]
    """When its bytes are due to go. A writer keeps moving this on, so a dead writer's go too."""

    @property
    def is_available(self) -> bool:
        return self.status is Status.READY and (self.purge_at is None or self.purge_at > now())

    @property
    def part(self) -> JsonObject:
        """The content part that names it in a message."""
        return artifacts.part_for(self.id, self.media_type, self.filename, self.size_bytes)

    @property
    def scope(self) -> Scope:
        return Scope(self.tenant_id, self.run_id, self.root_run_id)


class ArtifactBlock(Table):
    __tablename__ = "artifact_blocks"

    artifact_id: Mapped[str] = mapped_column(belongs_to("artifacts.id"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes]


class ArtifactUse(Table):
    """A run whose input names the artifact. It is deleted when the run is erased."""

    __tablename__ = "artifact_uses"

    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"), primary_key=True)
    artifact_id: Mapped[str] = mapped_column(primary_key=True, index=True)
