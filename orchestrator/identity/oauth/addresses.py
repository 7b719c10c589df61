"""The rules for a client's redirect URIs, and for the resource that it asks for."""

import re
from urllib.parse import SplitResult, unquote, urlencode, urlsplit

from orchestrator.domain.model import ID_PATTERN
from orchestrator.identity.oauth.errors import OAuthProblem

MAX_URI_CHARACTERS = 500

# No backslash, space or fragment, which browsers and Python would read differently.
_URI = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:/[\w.~:/?\[\]@!$&'()*+,;=%-]+", re.ASCII)
_HOST = re.compile(r"[a-z0-9_.-]+|[0-9a-f:]+")
_LOOPBACK = re.compile(
    r"(http://(?:localhost|127\.0\.0\.1|\[::1\]))(?::\d{1,5})?/?((?<=/).*|\?.*|)"
)
# A browser handles these itself, or passes the address on to another site.
_NOT_AN_APP = re.compile(
    r"javascript|vbscript|data|blob|file|filesystem|about|view-source|jar|intent|mailto|smb"
    r"|s?ftps?|wss?|web\+.*|ms-.*|search-ms|.*-https?|(microsoft-edge|googlechrome|firefox).*"
)
_AGENT_ID = re.compile(ID_PATTERN)


def parse_uri(uri: str) -> SplitResult | None:
    """Returns None unless every reader of the URI would find the same host in it."""
    if len(uri) > MAX_URI_CHARACTERS or not _URI.fullmatch(uri):
        return None
    try:
        parts = urlsplit(uri)
        if parts.port == 0 or "@" in parts.netloc:
            return None
    except ValueError:
        return None
    return parts if parts.scheme != "https" or _HOST.fullmatch(parts.hostname or "") else None


def is_safe_redirect(uri: str) -> bool:
    if (parts := parse_uri(uri)) is None:
        return False
    return is_loopback(uri) if parts.scheme == "http" else not _NOT_AN_APP.fullmatch(parts.scheme)


def is_loopback(uri: str) -> bool:
    return bool(_LOOPBACK.fullmatch(uri))


def is_local(uri: str) -> bool:
    """Whether a program on the user's own computer receives the redirect."""
    return urlsplit(uri).scheme != "https"


def redirect_matches(registered: str, requested: str) -> bool:
    """Matches exactly, except for a loopback port, which is chosen at each start (RFC 8252)."""
    ours, theirs = _LOOPBACK.fullmatch(registered), _LOOPBACK.fullmatch(requested)
    if ours and theirs:
        return ours.groups() == theirs.groups() and is_safe_redirect(requested)
    return registered == requested


def redirect_target(uri: str) -> str:
    """Returns the part of a redirect URI that tells a person who gets the code."""
    parts = urlsplit(uri)
    if parts.scheme in ("http", "https"):
        return parts.netloc.lower()
    return f"{parts.scheme}://{parts.netloc}"


def with_query(uri: str, values: dict[str, str | None]) -> str:
    query = urlencode({name: value for name, value in values.items() if value is not None})
    return f"{uri}{'&' if '?' in uri else '?'}{query}"


def is_agent_id(text: str) -> bool:
    return len(text) <= 128 and bool(_AGENT_ID.fullmatch(text))


def resource_of(public_url: str, agent_id: str) -> str:
    return f"{public_url}/mcp/{agent_id}"


def agent_in(public_url: str, resource: str) -> str:
    """Returns the id of the agent that an RFC 8707 `resource` names. It need not exist."""
    ours, theirs = urlsplit(resource_of(public_url, "")), parse_uri(resource)
    if theirs and _origin(theirs) == _origin(ours) and theirs.path.startswith(ours.path):
        agent_id = unquote(theirs.path.removeprefix(ours.path).removesuffix("/"))
        if is_agent_id(agent_id):
            return agent_id
    raise OAuthProblem(
        f"Send the address of one agent as `resource`: {resource_of(public_url, 'AGENT')}.",
        code="invalid_target",
    )


def _origin(url: SplitResult) -> tuple[str, str | None, int]:
    return url.scheme, url.hostname, url.port or (443 if url.scheme == "https" else 80)
