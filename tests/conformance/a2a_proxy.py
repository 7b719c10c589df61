"""Stands between the A2A TCK and the orchestrator, on loopback.

It adds the token, which the TCK cannot send. It also makes each message's id unique: the TCK gives
one id to many different messages, and the orchestrator takes a known id for a retry. And it
asks for the card as a 1.0 client, where the TCK names no version. Push configurations that
name example.com get the proxy's own address instead, so that nothing leaves the machine.
"""

import json
from contextlib import asynccontextmanager, suppress
from uuid import uuid4

import httpx
from starlette.applications import Starlette
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

_PER_HOP = ("host", "content-length", "transfer-encoding", "connection", "date", "server")


class Proxy(Starlette):
    caller = None
    """Whose requests it makes. Set later, since the orchestrator needs this address to start."""

    def __init__(self):
        sink = Route("/sink/{path:path}", lambda _: Response(status_code=204), methods=["POST"])
        route = Route("/{path:path}", self._forward, methods=["GET", "POST"])
        super().__init__(routes=[sink, route], lifespan=self._connected)

    @asynccontextmanager
    async def _connected(self, _app):
        async with httpx.AsyncClient(timeout=None, trust_env=False) as self._http:
            yield

    async def _forward(self, request):
        version = {"A2A-Version": "1.0"} if request.method == "GET" else {}
        sink = f'"{request.base_url}sink/'.encode()
        body = (await request.body()).replace(b'"https://example.com', sink)
        sent = self._http.build_request(
            request.method,
            self.caller.url + request.url.path,
            headers=_passed_on(request.headers) | self.caller.headers | version,
            content=_with_unique_id(body),
        )
        answer = await self._http.send(sent, stream=True)
        return StreamingResponse(answer.aiter_raw(), answer.status_code, _passed_on(answer.headers))


def _passed_on(headers):
    return {name: value for name, value in headers.items() if name not in _PER_HOP}


def _with_unique_id(content):
    with suppress(ValueError, LookupError, TypeError):
        body = json.loads(content)
        if body["params"]["message"]["messageId"]:
            body["params"]["message"]["messageId"] += f"-{uuid4().hex}"
            return json.dumps(body)
    return content
