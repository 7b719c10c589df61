"""Routes that need no token: health checks, the manifest schema and the public keys."""

from fastapi import APIRouter
from fastapi.responses import JSONResponse

from orchestrator.api.problems import problem, response_to
from orchestrator.api.services import Use
from orchestrator.domain.json import JsonObject
from orchestrator.registry.manifests import json_schema

router = APIRouter(tags=["service"])


@router.get("/healthz")
async def get_health() -> JsonObject:
    return {"status": "ok"}


@router.get("/readyz", response_model=JsonObject)
async def get_readiness(use: Use) -> JSONResponse:
    if not use.notifications.listening.is_set():
        detail = "This process cannot LISTEN to PostgreSQL, and is reconnecting. Its log says why."
        return problem(503, "unavailable", detail)
    try:
        await use.database.require_writable()
    except Exception as error:
        return response_to(error)
    if not await use.workflows.is_reachable():
        return problem(503, "unavailable", "Temporal is not answering.")
    return JSONResponse({"status": "ready"})


@router.get("/manifest.schema.json")
async def get_manifest_schema() -> JsonObject:
    """The format of a declarative agent, for editors."""
    return json_schema.json_schema()


@router.get("/.well-known/jwks.json")
async def get_public_keys(use: Use) -> JsonObject:
    return use.keyring.public_keys()
