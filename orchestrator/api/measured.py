"""Counts and times requests, by their route's template and never by the path that was asked for."""

import time
from http import HTTPMethod

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orchestrator.telemetry import metrics


class Measured:
    def __init__(self, app: ASGIApp):
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, answered = time.monotonic(), False

        def observe(status: int) -> None:
            method = (
                scope.get("method") if scope.get("method") in HTTPMethod.__members__ else "other"
            )
            route = getattr(scope.get("route"), "path", "other")
            metrics.HTTP.labels(method, route, status).observe(time.monotonic() - started)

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
