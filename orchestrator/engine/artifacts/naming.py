"""Checks the artifacts that a run's input names."""

from orchestrator.domain import artifacts
from orchestrator.domain.json import JsonObject
from orchestrator.domain.principals import Origin
from orchestrator.engine.artifacts import queries
from orchestrator.engine.artifacts.tables import ArtifactUse
from orchestrator.infra.db.database import Tx


async def attach(tx: Tx, origin: Origin, parts: list[JsonObject]) -> list[JsonObject]:
    """Returns the parts, each with its artifact's real type, name and size."""
    named = {id: await queries.own(tx, origin, id) for id in artifacts.ids_in(parts)}
    for id in named:
        tx.add(ArtifactUse(run_id=origin.run_id, artifact_id=id))

    def completed(part: JsonObject) -> JsonObject:
        if (id := artifacts.id_in(part)) is None:
            return part
        known = named[id].part
        return known | {"metadata": part.get("metadata", {}) | known["metadata"]}

    return [completed(part) for part in parts]
