"""Routes that need no token: health checks, schemas for editors and the public keys."""

from fastapi import APIRouter
from fastapi.responses import JSONResponse

from orchestrator.api import configuration_schema
from orchestrator.api.errors import error_response, problem_response
from orchestrator.api.services import ServicesDep
from orchestrator.domain.json import JsonObject
from orchestrator.registry.manifests import json_schema

router = APIRouter(tags=["service"])


@router.get("/healthz")
async def get_health() -> JsonObject:
    return {"status": "ok"}


@router.get("/readyz", response_model=JsonObject)
async def get_readiness(services: ServicesDep) -> JSONResponse:
    if not services.notifications.listening.is_set():
        detail = "This process cannot LISTEN to PostgreSQL, and is reconnecting. Its log says why."
        return problem_response(503, "unavailable", detail)
    try:
        await services.database.require_writable()
    except Exception as error:
        return error_response(error)
    if not await services.workflows.is_reachable():
        return problem_response(503, "unavailable", "Temporal is not answering.")
    return JSONResponse({"status": "ready"})


@router.get("/manifest.schema.json")
async def get_manifest_schema() -> JsonObject:
    """The format of a declarative agent, for editors."""
    return json_schema.json_schema()


@router.get("/orchestrator.schema.json")
async def get_configuration_schema(services: ServicesDep) -> JsonObject:
    """The format of the files that `apply` takes, for editors."""
    stores = services.configuration.stores.values()
    return configuration_schema.json_schema(*(store.resource for store in stores))


@router.get("/.well-known/jwks.json")
async def get_public_keys(services: ServicesDep) -> JsonObject:
    return services.keyring.public_keys()
