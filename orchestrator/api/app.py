from importlib.metadata import version

from fastapi import FastAPI

from orchestrator.api import mcp, problems
from orchestrator.api.a2a import routes as a2a
from orchestrator.api.routes import (
    access,
    audit,
    catalogue,
    decisions,
    keys,
    public,
    resources,
    runs,
    sessions,
    surfaces,
    webhooks,
)
from orchestrator.api.services import Services


def health_app(services: Services) -> FastAPI:
    """All that a worker serves."""
    app = FastAPI(
        title="Agentic Orchestrator",
        version=version("agentic-orchestrator"),
        # FastAPI's own pages load their scripts from another host.
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.services = services
    problems.install(app)
    app.include_router(public.router)
    return app


def api_app(services: Services) -> FastAPI:
    app = health_app(services)
    for subject in (runs, sessions, surfaces, audit, access, keys, catalogue, decisions, webhooks):
        app.include_router(subject.router)
    app.include_router(a2a.router)
    for router in resources.routers(services.configuration):
        app.include_router(router)
    app.add_route("/mcp", mcp.Endpoint(services), include_in_schema=False)  # type: ignore[arg-type]
    return app
