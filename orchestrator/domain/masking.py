"""Masks possible secrets in configuration before it is shown to anyone but its author.

Services put keys in a URL's path, query and user part, and under any header or variable name. So
these values are masked unless they are clearly harmless.
"""

import re

from orchestrator.domain.json import Json, JsonObject

MASK = "********"

_URL = re.compile(
    # An address with too few slashes is accepted and stored as it was written.
    r"(?P<scheme>[a-z][a-z0-9+.-]*://|https?:/?(?=\S))(?P<user>[^/?#\s]*@)?(?P<host>[^/?#\s]*)"
    r"(?P<path>[^?#]*)(?:\?(?P<query>[^#]*))?(?P<fragment>#.*)?",
    re.IGNORECASE | re.DOTALL,
)
_SLOT = r"\{\{[\w.-]+\}\}|\{[\w-]+\}"
# A key can look like any word, so only the words that protocols use are shown.
_PATH_WORDS = "api|mcp|sse|a2a|ag-ui|agui|agents?|tools?|hooks?|webhooks?|oauth2?|token|graphql|rpc"
_PLAIN_SEGMENT = re.compile(rf"{_PATH_WORDS}|v\d{{1,2}}|{_SLOT}|")
_PLAIN_VALUE = re.compile(rf"((Bearer|Basic|Token) )?({_SLOT})|{re.escape(MASK)}|")
_SECRET_NAME = re.compile(
    r"(authorization|cookie|(api|secret|access|private).?key|password|secret|token)$", re.IGNORECASE
)
# Every value in these fields is sent to a server verbatim, so any may be a secret.
_SENT_AS_WRITTEN = ("headers", "env", "params", "body")
# These fields are shown to models and browsers anyway.
_PUBLIC = ("inputSchema", "outputSchema", "description", "issuer", "mcpEndpoint", "cases")
# The keys of these fields are names, and a tool may well be called `get_token`.
_KEYED_BY_NAME = ("grants", "delegates", "tools", "approvalSteps")


def masked(configuration: JsonObject) -> JsonObject:
    return {
        name: _mask_field(name, value, is_secret=False) for name, value in configuration.items()
    }


def masked_at(path: str, value: Json) -> Json:
    """Masks one field of an agent's definition, such as `container.env.REGION`."""
    *parents, name = path.split(".")
    if path.startswith(_KEYED_BY_NAME):
        return value
    return _mask_field(name, value, is_secret=any(each in _SENT_AS_WRITTEN for each in parents))


def _mask_field(name: str, value: Json, *, is_secret: bool) -> Json:
    if name in _PUBLIC and not is_secret:
        return value
    match value:
        case dict():
            is_secret = is_secret or name in _SENT_AS_WRITTEN
            return {key: _mask_field(key, item, is_secret=is_secret) for key, item in value.items()}
        case list():
            return [_mask_field(name, item, is_secret=is_secret) for item in value]
        case str() if is_secret or _SECRET_NAME.search(name):
            return _mask_value(value)
        case str() if url := _URL.fullmatch(value):
            return _mask_url(url)
    return value


def _mask_value(text: str) -> str:
    return text if _PLAIN_VALUE.fullmatch(text) else MASK


def _mask_url(url: re.Match[str]) -> str:
    segments = (part if _PLAIN_SEGMENT.fullmatch(part) else MASK for part in url["path"].split("/"))
    user = f"{MASK}@" if url["user"] else ""
    query = "?" + "&".join(map(_mask_parameter, url["query"].split("&"))) if url["query"] else ""
    fragment = f"#{MASK}" if url["fragment"] else ""
    return f"{url['scheme']}{user}{url['host']}{'/'.join(segments)}{query}{fragment}"


def _mask_parameter(pair: str) -> str:
    # A parameter without a value may itself be a secret, even if it ends in Base64's `=`.
    name, _, value = pair.partition("=")
    return f"{name}={_mask_value(value)}" if value.strip("=") else MASK
