"""Checks the artifacts that a run's input names."""

from sqlalchemy import select

from orchestrator.domain import artifacts
from orchestrator.domain.json import JsonObject
from orchestrator.domain.principals import Origin
from orchestrator.engine.artifacts import queries
from orchestrator.engine.artifacts.tables import Artifact, ArtifactUse
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.expressions import one_of


async def attach(tx: Tx, origin: Origin, parts: list[JsonObject]) -> list[JsonObject]:
    """Returns the parts, each with its artifact's real type, name and size."""
    named = {id: await queries.own(tx, origin, id) for id in artifacts.ids_in(parts)}
    for id, artifact in named.items():
        tx.add(ArtifactUse(run_id=origin.run_id, artifact_id=id))
        if artifact.run_id == origin.run_id and artifact.purpose is artifacts.Purpose.INPUT:
            artifact.purge_at = None  # It was saved ahead of this run, which now exists.

    def completed(part: JsonObject) -> JsonObject:
        if (id := artifacts.id_in(part)) is None:
            return part
        known = named[id].part
        return known | {"metadata": part.get("metadata", {}) | known["metadata"]}

    return [completed(part) for part in parts]


async def note_uses(tx: Tx, origin: Origin, value: JsonObject) -> None:
    """Records the uploads that a JSON input names, so that the run's retention applies to them.

    An `artifactId` that is not one of the user's is no error, because it may mean something else to
    the agent.
    """
    if ids := [id for id in dict(artifacts.named_in_json(value)) if artifacts.is_id(id)]:
        own = select(Artifact.id).filter_by(
            tenant_id=origin.tenant_id, owner_id=origin.owner_id, user_id=origin.user_id
        )
        for id in await tx.scalars(own.where(Artifact.id == one_of(ids))):
            tx.add(ArtifactUse(run_id=origin.run_id, artifact_id=id))
