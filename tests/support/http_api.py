"""Somebody's HTTP API, with its token endpoint and an MCP server that wants those tokens."""

from uuid import uuid4

import mcp_types as types
from mcp.server import Server
from starlette.requests import Request
from starlette.responses import JSONResponse, Response


class Api:
    """Echoes each request, with the `status`, `type` and `text` that its query asks for."""

    def __init__(self):
        self.seen, self.fetches, self.tokens = [], [], []
        self.valid = set()
        """What `/private` and `/mcp` accept."""
        self.honours_new_tokens = True
        server = Server("private", on_list_tools=self._list, on_call_tool=self._call)
        self._mcp = server.streamable_http_app()

    async def app(self, scope, receive, send):
        is_mcp = scope["type"] == "lifespan" or scope["path"] == "/mcp"
        if is_mcp and (scope["type"] == "lifespan" or self._is_signed_in(Request(scope))):
            return await self._mcp(scope, receive, send)
        response = Response(None, 401) if is_mcp else await self._answer(Request(scope, receive))
        return await response(scope, receive, send)

    def _is_signed_in(self, request):
        token = request.headers.get("authorization") or request.query_params.get("ticket", "")
        return token.removeprefix("Bearer ") in self.valid

    async def _answer(self, request):
        query = request.query_params
        echo = {
            "target": (request.scope["raw_path"] + b"?" + request.scope["query_string"]).decode(),
            "headers": dict(request.headers),
            "body": (await request.body()).decode(),
        }
        (self.fetches if request.url.path == "/token" else self.seen).append(echo)
        if request.url.path == "/token" and "status" not in query:
            self.tokens.append(token := uuid4().hex)
            self.valid |= {token} if self.honours_new_tokens else set()
            return JSONResponse({"access_token": token, "expires_in": 600, "all": [{"id": token}]})
        if request.url.path == "/private" and not self._is_signed_in(request):
            return Response(None, 401)
        status, headers = int(query.get("status", 200)), {"location": "/elsewhere"}
        if "text" in query:
            return Response(query["text"], status, headers, query.get("type"))
        return JSONResponse(echo, status, headers)

    async def _list(self, context, params):
        return types.ListToolsResult(tools=[{"name": "me", "inputSchema": {"type": "object"}}])

    async def _call(self, context, params):
        self.seen.append({"headers": dict(context.request.headers)})
        said = context.request.headers["authorization"]
        return types.CallToolResult(content=[{"type": "text", "text": said}])
