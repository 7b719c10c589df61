"""Routes that upload, list, download and delete artifacts."""

from datetime import timedelta
from typing import Annotated, Any

from fastapi import Query, Request, Response
from pydantic import Field

from orchestrator.api import downloads, routing
from orchestrator.api.pagination import Listing
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.artifacts import Purpose
from orchestrator.domain.errors import Invalid
from orchestrator.domain.model import Model, Name
from orchestrator.engine.artifacts import queries, transitions
from orchestrator.engine.artifacts.schemas import ArtifactLink, ArtifactView
from orchestrator.engine.artifacts.tables import Artifact
from orchestrator.engine.runs import queries as runs
from orchestrator.infra.db.paging import Paging, page


class _UploadRoute(routing.AuthenticatedRoute):
    has_json_body = False


router = routing.router("artifacts")
upload_router = routing.router("artifacts", _UploadRoute)
public_router = routing.router("artifacts", routing.PublicRoute)

_BYTES = {"content": {"*/*": {"schema": {"type": "string", "format": "binary"}}}}
_FILE: dict[int | str, dict[str, Any]] = {200: _BYTES, 206: _BYTES}
_LINK_HOLDER = "system:link"

OnBehalfOf = Annotated[Name | None, Query(alias="onBehalfOf")]


class UploadQuery(Model):
    filename: str | None = Field(None, max_length=1024)
    on_behalf_of: Name | None = None
    ttl_seconds: float | None = Field(
        None, gt=0, le=3653 * 86_400, description="Deletes the file after this long."
    )


class PlannedUpload(Model):
    size_bytes: int = Field(ge=0)
    on_behalf_of: Name | None = None


class ArtifactQuery(Paging):
    run_id: str | None = Field(None, description="What this run and its descendants made.")
    purpose: Purpose | None = None
    on_behalf_of: Name | None = None


@upload_router.post("/artifacts", status_code=201, openapi_extra={"requestBody": _BYTES})
async def upload_artifact(
    services: ServicesDep, actor: Actor, request: Request, params: Annotated[UploadQuery, Query()]
) -> ArtifactView:
    """The body is the file, and `Content-Type` is its media type."""
    media_type = request.state.sent_as
    if media_type.lower().startswith("multipart/form-data"):
        raise Invalid("Send the file itself as the body, not a form: `curl --data-binary @FILE`.")
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise Invalid("Send the file as it is, without a `Content-Encoding`.")
    artifact = await services.artifacts.upload(
        actor,
        request.stream(),
        media_type,
        params.filename,
        on_behalf_of=params.on_behalf_of,
        declared_bytes=int(request.headers.get("content-length", 0)),
        lifetime=timedelta(seconds=params.ttl_seconds) if params.ttl_seconds else None,
    )
    return ArtifactView.of(artifact)


@router.post("/artifacts/check", status_code=204)
async def check_upload(services: ServicesDep, actor: Actor, body: PlannedUpload) -> None:
    """Refuses as an upload of this size would, for a client that hears no answer while it sends."""
    await services.artifacts.require_room(actor, body.size_bytes, body.on_behalf_of)


@router.get("/artifacts")
async def list_artifacts(
    services: ServicesDep, actor: Actor, params: Annotated[ArtifactQuery, Query()]
) -> Listing[ArtifactView]:
    """Newest first."""
    query = queries.readable(actor, params.on_behalf_of, params.run_id)
    if params.purpose:
        query = query.where(Artifact.purpose == params.purpose)
    async with services.database.reading() as tx:
        if params.run_id:
            await runs.get(tx, actor, params.run_id)
        found = await page(tx, query, Artifact.seq, params, newest_first=True)
    return Listing(items=list(map(ArtifactView.of, found.items)), next_cursor=found.next_cursor)


@router.get("/artifacts/{id}")
async def get_artifact(
    services: ServicesDep, actor: Actor, id: str, user_id: OnBehalfOf = None
) -> ArtifactView:
    async with services.database.reading() as tx:
        return ArtifactView.of(await queries.get(tx, actor, id, user_id))


@router.get("/artifacts/{id}/content", response_class=Response, responses=_FILE)
async def download_artifact(
    services: ServicesDep, actor: Actor, request: Request, id: str, user_id: OnBehalfOf = None
) -> Response:
    """`Range` asks for a part of it."""
    async with services.database.reading() as tx:
        artifact = await queries.get(tx, actor, id, user_id)
    return await downloads.download(services, request, artifact, actor.id)


@router.post("/artifacts/{id}/link")
async def link_artifact(
    services: ServicesDep, actor: Actor, id: str, user_id: OnBehalfOf = None
) -> ArtifactLink:
    """Returns an address from which anyone can download it for an hour."""
    async with services.database.transaction() as tx:
        artifact = await queries.get(tx, actor, id, user_id)
        transitions.audit(tx, artifact, "linked", actor.id)
    return services.artifacts.expiring_link(artifact)


@public_router.get("/artifact-downloads/{token}", response_class=Response, responses=_FILE)
async def download_linked_artifact(services: ServicesDep, request: Request, token: str) -> Response:
    artifact = await services.artifacts.linked(token)
    return await downloads.download(services, request, artifact, _LINK_HOLDER)


@router.delete("/artifacts/{id}", status_code=204)
async def delete_artifact(
    services: ServicesDep, actor: Actor, id: str, user_id: OnBehalfOf = None
) -> None:
    await services.artifacts.delete(actor, id, user_id)
