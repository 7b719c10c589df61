"""Routes for a run's trace and for Prometheus metrics."""

from hmac import compare_digest

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from orchestrator.api import routing
from orchestrator.api.errors import error_response
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.errors import Unauthenticated
from orchestrator.engine.runs import access
from orchestrator.operations.telemetry import metrics, traces

router = routing.router("runs")


@router.get("/runs/{id}/trace")
async def get_trace(services: ServicesDep, actor: Actor, id: str) -> traces.Trace:
    """The spans of the run and of all beneath it. Those under way have no `endedAt`."""
    async with services.database.reading() as tx:
        sight = await access.of(tx, actor)
        return await traces.trace_of(tx, sight, await sight.get(tx, id))


def metrics_router(token: str | None) -> APIRouter:
    """Serves `/metrics` with a token of its own, since the metrics cover all tenants."""
    metrics_routes = APIRouter(include_in_schema=False)

    @metrics_routes.get("/metrics")
    async def get_metrics(services: ServicesDep, request: Request) -> Response:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if token and scheme.lower() == "bearer" and compare_digest(given.encode(), token.encode()):
            body = await metrics.exposition(services.database)
            return Response(body, media_type=CONTENT_TYPE_PLAIN_0_0_4)
        remedy = "Set ORCHESTRATOR_METRICS_TOKEN, and send it as `Authorization: Bearer TOKEN`."
        return error_response(Unauthenticated(remedy))

    return metrics_routes
