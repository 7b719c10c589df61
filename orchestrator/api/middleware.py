"""Counts and times requests. The label is the route's template, never the requested path."""

import time
from http import HTTPMethod

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orchestrator.operations.telemetry import metrics


class MetricsMiddleware:
    def __init__(self, app: ASGIApp):
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, answered = time.monotonic(), False

        def observe(status: int) -> None:
            method = (
                scope.get("method") if scope.get("method") in HTTPMethod.__members__ else "other"
            )
            metrics.HTTP.labels(method, _template(scope), status).observe(
                time.monotonic() - started
            )

        async def sending(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                observe(message["status"])
            await send(message)

        try:
            await self._app(scope, receive, sending)
        except Exception:
            if not answered:
                observe(500)
            raise


def _template(scope: Scope) -> str:
    if route := scope.get("route"):
        return str(route.path)
    # FastAPI sets `route` only for its own routes, and `/mcp` is a plain Starlette route.
    is_served = any(getattr(each, "path", None) == scope["path"] for each in scope["app"].routes)
    return scope["path"] if is_served else "other"
