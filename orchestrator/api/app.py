"""Builds the FastAPI applications of the API and of a worker."""

from importlib.metadata import version

from fastapi import FastAPI

from orchestrator.api import mcp, portal, problems
from orchestrator.api.a2a import routes as a2a
from orchestrator.api.agui import route as agui
from orchestrator.api.measured import Measured
from orchestrator.api.routes import (
    access,
    audit,
    catalogue,
    company_sign_in,
    containers,
    credentials,
    decisions,
    erasure,
    evaluations,
    keys,
    manifests,
    memory,
    overview,
    public,
    releases,
    resources,
    runs,
    sessions,
    sign_in,
    skills,
    surfaces,
    telemetry,
    usage,
    webhooks,
)
from orchestrator.api.services import Services


def health_app(services: Services, metrics_token: str | None) -> FastAPI:
    """Builds the app that a worker serves: the public routes and `/metrics`."""
    app = FastAPI(
        title="Agentic Orchestrator",
        version=version("agentic-orchestrator"),
        # FastAPI's documentation pages would load scripts from another host.
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.services = services
    problems.install(app)
    app.add_middleware(Measured)
    app.include_router(public.router)
    app.include_router(telemetry.metrics_router(metrics_token))
    return app


def api_app(services: Services, metrics_token: str | None) -> FastAPI:
    app = health_app(services, metrics_token)
    app.include_router(telemetry.router)
    app.include_router(usage.router)
    app.include_router(overview.router)
    for subject in (runs, sessions, surfaces, audit, access, keys, catalogue, decisions, webhooks):
        app.include_router(subject.router)
    for router in (sign_in.open_router, sign_in.router, company_sign_in.router, a2a.router):
        app.include_router(router)
    app.include_router(agui.router)
    app.include_router(erasure.router)
    app.include_router(skills.router)
    app.include_router(memory.router)
    for subject in (manifests, evaluations, releases, containers):
        app.include_router(subject.router)
    app.include_router(credentials.router)
    for router in resources.routers(services.configuration):
        app.include_router(router)
    app.add_route("/mcp", mcp.Endpoint(services), include_in_schema=False)  # type: ignore[arg-type]
    portal.install(app)
    return app
