"""Routes for a run's trace and for Prometheus metrics."""

from hmac import compare_digest

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from orchestrator.api import entry
from orchestrator.api.entry import Actor
from orchestrator.api.problems import response_to
from orchestrator.api.services import Use
from orchestrator.domain.errors import Unauthenticated
from orchestrator.engine.runs import records
from orchestrator.operations.telemetry import metrics, tree

router = entry.router("runs")


@router.get("/runs/{id}/trace")
async def get_trace(use: Use, actor: Actor, id: str) -> tree.Trace:
    """The spans of the run and of all beneath it. Those under way have no `endedAt`."""
    async with use.database.reading() as tx:
        return await tree.trace_of(tx, await records.get(tx, actor, id))


def metrics_router(token: str | None) -> APIRouter:
    """Serves `/metrics` with a token of its own, since the metrics cover all tenants."""
    scraped = APIRouter(include_in_schema=False)

    @scraped.get("/metrics")
    async def get_metrics(use: Use, request: Request) -> Response:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if token and scheme.lower() == "bearer" and compare_digest(given.encode(), token.encode()):
            body = await metrics.exposition(use.database)
            return Response(body, media_type=CONTENT_TYPE_PLAIN_0_0_4)
        remedy = "Set ORCHESTRATOR_METRICS_TOKEN, and send it as `Authorization: Bearer TOKEN`."
        return response_to(Unauthenticated(remedy))

    return scraped
