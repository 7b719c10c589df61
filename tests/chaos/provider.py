"""An OAuth provider whose refresh tokens work once. Using one again ends its grant."""

import asyncio
import secrets
import time
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode

from starlette.responses import JSONResponse, RedirectResponse
from starlette.routing import Route

PROTECTED_PATH = "/protected/mcp"
ACCESS_SECONDS = 4
# Long enough for another worker to want the same refresh.
REFRESH_SECONDS = 0.3
_METADATA = f"/.well-known/oauth-protected-resource{PROTECTED_PATH}"


@dataclass
class RefreshToken:
    grant: str
    used_at: list = field(default_factory=list)


class Provider:
    def __init__(self):
        self.url = None
        self.refresh_tokens = {}
        self._access_tokens, self._ended = {}, set()
        self.routes = [
            Route(_METADATA, self._describe_resource),
            Route("/.well-known/oauth-authorization-server", self._describe),
            Route("/register", self._register, methods=["POST"]),
            Route("/authorize", self._authorize),
            Route("/token", self._token, methods=["POST"]),
        ]

    def refusal(self, request):
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        grant, expires_at = self._access_tokens.get(token, (None, 0))
        if time.time() < expires_at and grant not in self._ended:
            return None
        challenge = f'Bearer error="invalid_token", resource_metadata="{self.url}{_METADATA}"'
        return JSONResponse({}, 401, {"WWW-Authenticate": challenge})

    async def _describe_resource(self, request):
        about = {"resource": f"{self.url}{PROTECTED_PATH}", "authorization_servers": [self.url]}
        return JSONResponse(about)

    async def _describe(self, request):
        return JSONResponse(
            {
                "issuer": self.url,
                "registration_endpoint": f"{self.url}/register",
                "authorization_endpoint": f"{self.url}/authorize",
                "token_endpoint": f"{self.url}/token",
                "response_types_supported": ["code"],
                "grant_types_supported": ["authorization_code", "refresh_token"],
                "code_challenge_methods_supported": ["S256"],
                "token_endpoint_auth_methods_supported": ["none"],
            }
        )

    async def _register(self, request):
        return JSONResponse(await request.json() | {"client_id": "orchestrator"}, 201)

    async def _authorize(self, request):
        asked = request.query_params
        answer = urlencode({"code": secrets.token_hex(), "state": asked["state"]})
        return RedirectResponse(f"{asked['redirect_uri']}?{answer}")

    async def _token(self, request):
        form = dict(parse_qsl((await request.body()).decode()))
        if form["grant_type"] == "authorization_code":
            return self._issue(form["code"])
        token = self.refresh_tokens[form["refresh_token"]]
        token.used_at.append(time.time())
        if len(token.used_at) > 1:
            self._ended.add(token.grant)
        if token.grant in self._ended:
            return JSONResponse({"error": "invalid_grant"}, 400)
        await asyncio.sleep(REFRESH_SECONDS)
        return self._issue(token.grant)

    def _issue(self, grant):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        self._access_tokens[access] = grant, time.time() + ACCESS_SECONDS
        self.refresh_tokens[refresh] = RefreshToken(grant)
        tokens = {"access_token": access, "refresh_token": refresh}
        return JSONResponse(tokens | {"token_type": "Bearer", "expires_in": ACCESS_SECONDS})
