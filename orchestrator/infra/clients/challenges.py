"""Reads the Bearer challenge in a `WWW-Authenticate` header (RFC 6750 and RFC 9728)."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice

from orchestrator.domain.calls import Challenge

MAX_SCOPES = 500
_MAX_HEADER_LENGTH = 32 * 1024
_SCOPE = re.compile(r"[!#-\[\]-~]{1,512}")
# A word with no value begins the next challenge.
_PART = re.compile(r'([^\s,="]++)(?:\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"?|([^\s,]*+)))?')


def read_challenge(status: int, headers: Mapping[str, str]) -> Challenge | None:
    """Returns one for every 401, and for a 403 that more scope would cure."""
    if status not in (401, 403):
        return None
    parameters = _bearer_parameters(headers.get("www-authenticate", "")[:_MAX_HEADER_LENGTH])
    lacks_scope = parameters.get("error") == "insufficient_scope"
    if status == 403 and not lacks_scope:
        return None
    return Challenge(
        resource_metadata=parameters.get("resource_metadata") or None,
        scopes=valid_scopes(parameters.get("scope", "").split()),
        insufficient_scope=lacks_scope,
    )


def valid_scopes(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(islice(filter(_SCOPE.fullmatch, dict.fromkeys(names)), MAX_SCOPES))


def _bearer_parameters(header: str) -> dict[str, str]:
    parameters: dict[str, str] = {}
    scheme = ""
    for part in _PART.finditer(header):
        name, quoted, plain = part.groups()
        if quoted is None and plain is None:
            scheme = name.lower()
        elif scheme == "bearer":
            parameters.setdefault(name.lower(), plain or re.sub(r"\\(.)", r"\1", quoted or ""))
    return parameters
