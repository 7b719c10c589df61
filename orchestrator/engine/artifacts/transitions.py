"""Deletes artifacts. Nobody can read one from then on, and `Artifacts.purge` removes its bytes."""

from collections.abc import Sequence

from sqlalchemy import (
    ColumnElement,
    case,
    delete,
    exists,
    select,
    update,
)

from orchestrator.domain.clock import now
from orchestrator.engine.artifacts.tables import Artifact, ArtifactUse, Status
from orchestrator.infra.audit import trail
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.expressions import one_of


def audit(tx: Tx, artifact: Artifact, action: str, actor_id: str) -> None:
    """The event outlives erasure, so it has neither the file's name nor its digest."""
    data = {
        "action": action,
        "artifactId": artifact.id,
        "purpose": artifact.purpose,
        "sizeBytes": artifact.size_bytes,
    }
    trail.record(tx, artifact.scope, trail.EventType.CONFIG_ARTIFACT, actor_id, data)


async def delete_where(tx: Tx, actor_id: str, *which: ColumnElement[bool]) -> int:
    # A writer may still be adding bytes. It removes them itself, or its lease runs out.
    due = case((Artifact.status == Status.WRITING, Artifact.purge_at), else_=now())
    marked = (
        update(Artifact)
        .where(Artifact.status != Status.DELETED, *which)
        .values(status=Status.DELETED, purge_at=due, filename=None, sha256="")
    )
    deleted = list(await tx.scalars(marked.returning(Artifact)))
    for artifact in deleted:
        audit(tx, artifact, "deleted", actor_id)
    return len(deleted)


async def erase_of_runs(
    tx: Tx,
    actor_id: str,
    run_ids: Sequence[str],
    root_ids: Sequence[str],
    kept: ColumnElement[bool],
    kept_uploads: ColumnElement[bool],
) -> None:
    """Deletes what the runs made, and the uploads that no other run names.

    Those that match `kept` or `kept_uploads` stay.
    """
    runs, roots = one_of(run_ids), one_of(root_ids)
    await delete_where(tx, actor_id, Artifact.root_run_id == roots, Artifact.run_id == runs, ~kept)
    uses = delete(ArtifactUse).where(ArtifactUse.run_id == runs).returning(ArtifactUse.artifact_id)
    if named := sorted(set(await tx.scalars(uses))):
        uploads = Artifact.id == one_of(named), Artifact.run_id.is_(None)
        # Of two erasures side by side, the second must see that the first one's uses are gone.
        await tx.execute(
            select(Artifact.id).where(*uploads).order_by(Artifact.id).with_for_update()
        )
        is_used = exists().where(ArtifactUse.artifact_id == Artifact.id)
        await delete_where(tx, actor_id, *uploads, ~is_used, ~kept_uploads)
