"""Hiding what may be a key in configuration, for readers who did not write it.

Services put keys in a URL's path, query and user part, and under any header or variable name.
So these are hidden unless they are plainly harmless.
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
# All their values are sent to a server as they are written.
_SENT_AS_WRITTEN = ("headers", "env", "params", "body")
# Models and browsers are shown these anyway.
_PUBLIC = ("inputSchema", "outputSchema", "description", "issuer", "mcpEndpoint", "cases")
# A tool may well be called `get_token`.
_KEYED_BY_NAME = ("grants", "delegates", "tools", "approvalSteps")


def masked(configuration: JsonObject) -> JsonObject:
    return {name: _field(name, value, is_secret=False) for name, value in configuration.items()}


def masked_at(path: str, value: Json) -> Json:
    """One part of an agent's definition, such as `container.env.REGION`."""
    *parents, name = path.split(".")
    if path.startswith(_KEYED_BY_NAME):
        return value
    return _field(name, value, is_secret=any(each in _SENT_AS_WRITTEN for each in parents))


def _field(name: str, value: Json, *, is_secret: bool) -> Json:
    if name in _PUBLIC and not is_secret:
        return value
    match value:
        case dict():
            is_secret = is_secret or name in _SENT_AS_WRITTEN
            return {key: _field(key, item, is_secret=is_secret) for key, item in value.items()}
        case list():
            return [_field(name, item, is_secret=is_secret) for item in value]
        case str() if is_secret or _SECRET_NAME.search(name):
            return _value(value)
        case str() if url := _URL.fullmatch(value):
            return _url(url)
    return value


def _value(text: str) -> str:
    return text if _PLAIN_VALUE.fullmatch(text) else MASK


def _url(url: re.Match[str]) -> str:
    segments = (part if _PLAIN_SEGMENT.fullmatch(part) else MASK for part in url["path"].split("/"))
    user = f"{MASK}@" if url["user"] else ""
    query = "?" + "&".join(map(_parameter, url["query"].split("&"))) if url["query"] else ""
    fragment = f"#{MASK}" if url["fragment"] else ""
    return f"{url['scheme']}{user}{url['host']}{'/'.join(segments)}{query}{fragment}"


def _parameter(pair: str) -> str:
    # A bare key has no name, even if it ends in base64's `=`.
    name, _, value = pair.partition("=")
    return f"{name}={_value(value)}" if value.strip("=") else MASK
