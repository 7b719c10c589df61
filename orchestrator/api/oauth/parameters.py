"""Reads the query or form of an OAuth request."""

import base64
from urllib.parse import parse_qsl, unquote_plus

from starlette.requests import Request

from orchestrator.api import bodies
from orchestrator.engine.commands.client_connections import TokenRequester
from orchestrator.identity.oauth import addresses
from orchestrator.identity.oauth.errors import InvalidClient, OAuthProblem

MAX_BYTES = 16 * 1024
_MAX_FIELDS = 50


def parse(encoded: bytes) -> dict[str, str]:
    """An empty parameter counts as absent, and none may have two values (RFC 6749, 3.1)."""
    try:
        pairs = set(parse_qsl(encoded.decode(), errors="strict", max_num_fields=_MAX_FIELDS))
    except ValueError:
        raise OAuthProblem(f"Send at most {_MAX_FIELDS} URL-encoded UTF-8 parameters.") from None
    if len(values := dict(pairs)) < len(pairs):
        raise OAuthProblem("A parameter has two values. Send each once.")
    return values


async def read_form(request: Request) -> dict[str, str]:
    """Returns the form, with the client's id and secret in it even if they came by HTTP Basic."""
    form = parse(await bodies.read(request, MAX_BYTES))
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return form
    try:
        id, secret = map(unquote_plus, base64.b64decode(encoded).decode().rsplit(":", 1))
    except ValueError:
        raise InvalidClient("The `Authorization` header is not valid HTTP Basic.") from None
    if form.get("client_id", id) != id:
        raise InvalidClient("The `Authorization` header and `client_id` name different clients.")
    return form | {"client_id": id, "client_secret": secret}


def require(values: dict[str, str], name: str) -> str:
    if name not in values:
        raise OAuthProblem(f"The URL-encoded parameter `{name}` is missing.")
    return values[name]


def requester_in(form: dict[str, str], public_url: str) -> TokenRequester:
    agent_id = addresses.agent_in(public_url, form["resource"]) if "resource" in form else None
    return TokenRequester(require(form, "client_id"), form.get("client_secret"), agent_id)
