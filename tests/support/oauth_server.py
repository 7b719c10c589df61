"""An MCP server behind the `oidc-provider` program. Its tools answer with the caller's name."""

import asyncio
import json
from contextlib import contextmanager

import httpx
from mcp.server.mcpserver import Context, MCPServer
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from tests.support.identity_provider import provider_program
from tests.support.serving import serve_in_thread

_METADATA = "/.well-known/oauth-protected-resource/mcp"


def _echo(context: Context) -> str:
    return context.request_context.request.headers["authorization"]


class ProtectedServer:
    """`whoami` needs the scope `read`, and `publish` needs `write`."""

    def __init__(self, http):
        self._http = http
        self.issuer = str(http.base_url).rstrip("/")
        self.origin = None
        self.calls = []
        self.refused = set()
        """Users whose calls get 401, whatever their token."""
        server = MCPServer("protected")
        for name in ("whoami", "publish"):
            server.tool(name, description="Says who called.")(self._tool(name))
        server.tool("echo", description="Repeats the token.")(_echo)
        server.resource("me://{part}")(self._resource)
        self._mcp = server.streamable_http_app()

    @property
    def url(self):
        return f"{self.origin}/mcp"

    @property
    def tokens(self):
        """Every access token and refresh token that the provider has issued."""
        return self._control("tokens")

    def set(self, **settings):
        """`access_seconds` is the life of new tokens. While `down`, the provider says 503."""
        self._control("set", **settings)

    @contextmanager
    def hanging(self):
        """Holds token requests until the end. Yields a function that counts them."""
        self.set(hangs=True)
        try:
            yield lambda: self._control("held")
        finally:
            self._control("release")

    def expire(self, user):
        self._control("expire", user=user)

    def revoke(self, user):
        self._control("revoke", user=user)

    def refreshes(self, user):
        return self._control("refreshes", user=user)

    def client(self, redirect_uri):
        grants = ["authorization_code", "refresh_token"]
        body = {"redirect_uris": [redirect_uri], "grant_types": grants}
        client = self._http.post("/reg", json=body).raise_for_status().json()
        return client["client_id"], client["client_secret"]

    def consent(self, url, login):
        """Answers in a new browser, refusing if `login` is None. Returns the way back."""
        with httpx.Client(base_url=self.issuer, timeout=60) as browser:
            page = browser.get(url).headers["location"]
            answer = {"login": login} if login else {"deny": "yes"}
            resumed = browser.get(page, params=answer).headers["location"]
            return browser.get(resumed).headers["location"]

    def _control(self, name, **body):
        return self._http.post(f"/control/{name}", json=body).raise_for_status().json()

    def _tool(self, name):
        def tool(context: Context) -> str:
            user = context.request_context.request.scope["user"]
            self.calls.append((name, user))
            return user

        return tool

    def _resource(self, part: str, context: Context) -> str:
        return context.request_context.request.scope["user"]

    async def app(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._mcp(scope, receive, send)
        request = Request(scope, receive)
        unread = [{"type": "http.request", "body": await request.body()}]

        async def replay():
            return unread.pop() if unread else await receive()

        return await (await self._guard(request) or self._mcp)(scope, replay, send)

    async def _guard(self, request):
        if request.url.path == _METADATA:
            about = {"resource": self.url, "authorization_servers": [self.issuer]}
            return JSONResponse(about | {"scopes_supported": ["read"]})
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        holder = token and await asyncio.to_thread(self._control, "introspect", token=token)
        if not holder or holder["audience"] != self.url:
            return self._challenge(401, 'error="invalid_token"')
        params = json.loads(await request.body() or "{}").get("params") or {}
        if holder["user"] in self.refused and params.get("name"):
            return self._challenge(401, 'error="invalid_token"')
        needed = "write" if params.get("name") == "publish" else "read"
        if needed not in holder["scope"].split():
            return self._challenge(403, f'error="insufficient_scope", scope="{needed}"')
        request.scope["user"] = holder["user"]
        return None

    def _challenge(self, status, parameters):
        header = f'Bearer {parameters}, resource_metadata="{self.origin}{_METADATA}"'
        return Response(status_code=status, headers={"www-authenticate": header})


@contextmanager
def protected_server():
    with provider_program("oauth_provider.mjs") as (http, _):
        server = ProtectedServer(http)

        async def app(scope, receive, send):  # uvicorn takes a bound method for an ASGI 2 app.
            await server.app(scope, receive, send)

        with serve_in_thread(app) as server.origin:
            yield server
