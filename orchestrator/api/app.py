"""Builds the FastAPI applications of the API and of a worker."""

from importlib.metadata import version

from fastapi import FastAPI

from orchestrator.api import errors, mcp, portal
from orchestrator.api.a2a import routes as a2a
from orchestrator.api.agui import routes as agui
from orchestrator.api.cors import AllowedOrigins
from orchestrator.api.middleware import MetricsMiddleware
from orchestrator.api.oauth import routes as oauth
from orchestrator.api.routes import (
    access,
    artifacts,
    audit,
    audit_streams,
    calls,
    channels,
    client_connections,
    connections,
    containers,
    credentials,
    decisions,
    erasure,
    evaluations,
    keys,
    manifests,
    memory,
    overview,
    previews,
    public,
    releases,
    resources,
    runs,
    sessions,
    sign_in,
    skills,
    slack,
    surfaces,
    telemetry,
    tools,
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
    errors.install(app)
    app.add_middleware(MetricsMiddleware)
    app.include_router(public.router)
    app.include_router(telemetry.metrics_router(metrics_token))
    return app


def api_app(services: Services, metrics_token: str | None) -> FastAPI:
    app = health_app(services, metrics_token)
    app.add_middleware(AllowedOrigins, origins=services.allowed_origins)
    # Routes are tried in order, and this one is called most.
    app.add_route("/mcp", mcp.Endpoint(services), include_in_schema=False)  # type: ignore[arg-type]
    app.router.routes.append(mcp.SignInEndpoint(services).route)
    routers = [
        calls.router,
        telemetry.router,
        usage.router,
        overview.router,
        runs.router,
        sessions.router,
        artifacts.upload_router,
        artifacts.router,
        artifacts.public_router,
        surfaces.router,
        previews.router,
        audit.router,
        access.router,
        keys.router,
        client_connections.router,
        oauth.router(services.public_url),
        tools.router,
        decisions.router,
        webhooks.router,
        audit_streams.router,
        slack.router,
        sign_in.public_router,
        sign_in.router,
        a2a.router,
        agui.router,
        erasure.router,
        skills.router,
        memory.router,
        manifests.router,
        evaluations.router,
        releases.router,
        containers.router,
        credentials.router,
        connections.public_router,
        connections.router,
        *channels.routers(services.configuration),
        *resources.routers(services.configuration),
    ]
    for router in routers:
        app.include_router(router)
    portal.install(app)
    return app
